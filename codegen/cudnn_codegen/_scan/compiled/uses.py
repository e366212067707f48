"""How a binary depends on cuDNN."""

from collections.abc import Iterator

from ..catalogue import EVERY, catalogue
from ..uses import Kind, Use
from .model import Binary, Binding

_KINDS = {Binding.NORMAL: Kind.NAME, Binding.WEAK: Kind.WEAK, Binding.DELAYED: Kind.DELAYED}


def uses_of(binary: Binary) -> Iterator[Use]:
    for library in binary.libraries:
        yield Use(Kind.LINK, library, binary, 0, EVERY, 0)
    for name, _, binding in binary.imports:
        if name in catalogue().functions:
            yield Use(_KINDS[binding], name, binary, 0, EVERY, 0)
        else:
            yield Use(Kind.UNKNOWN, name, binary, 0, EVERY, EVERY)
    for name in binary.looked_up:
        yield Use(Kind.STRING, name, binary, 0, EVERY, 0)
    if binary.hidden:
        yield Use(Kind.HIDDEN, "cuDNN", binary, 0, EVERY, EVERY)
