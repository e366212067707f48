"""How C names are spelled in Python."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping

from .._errors import Location
from .._overlay.names import is_reserved, words_of


def usable(name: str) -> str:
    """`name`, made legal as a public Python name."""
    name = name.lstrip("_") or "value"
    if name[0].isdigit():
        name = f"n{name}"
    return f"{name}_" if is_reserved(name) else name


def class_name(c_name: str) -> str:
    """`cudnnRNNMode_t` is `RNNMode`."""
    return capitalized(c_name.split()[-1].removeprefix("cudnn").removesuffix("_t"))


def capitalized(name: str) -> str:
    """A usable name that no parameter can hide, and that hides nothing of `int` or `Enum`."""
    name = name.lstrip("_") or "Value"
    return usable(f"N{name}" if name[0].isdigit() else name[0].upper() + name[1:])


def member_name(c_name: str, prefixes: Iterable[str]) -> str:
    """The C name less its longest prefix, whose last word stays in front of a digit."""
    fitting = [p for p in (*prefixes, "CUDNN_", "") if c_name.startswith(p) and c_name != p]
    prefix = max(fitting, key=len)
    rest = c_name[len(prefix) :]
    if rest[0].isdigit():
        rest = f"{prefix.rstrip('_').rpartition('_')[2]}_{rest}"
    return capitalized(rest.upper() if rest.islower() else rest)


class Speller:
    """Snake case, mended by the overlay's `words`."""

    def __init__(self, words: Mapping[str, str]) -> None:
        self._words = words

    def snake(self, c_name: str) -> str:
        return self.mended(words_of(c_name))

    def mended(self, name: str) -> str:
        """`name` is in the form that `words_of` gives."""
        for wrong, right in self._words.items():
            name = name.replace(f"_{wrong}_", f"_{right}_")
        return usable(name[1:-1])

    def function(self, c_name: str) -> str:
        return self.snake(c_name.removeprefix("cudnn"))


class Namespace:
    """Hands out each name once. Ask for the oldest symbols first, and none is ever renamed."""

    def __init__(
        self, blame: Callable[[Location | None, str], None], taken: Iterable[str] = ()
    ) -> None:
        self._blame = blame
        self._taken: dict[str, Location | None] = dict.fromkeys(taken)

    def __contains__(self, name: str) -> bool:
        return name in self._taken

    def claim(self, name: str, fallback: str | None = None, where: Location | None = None) -> str:
        """A public name. `where` is the overlay entry that states it, if one does."""
        if name in self._taken:
            self.report_clash(name, where)
            name = usable(fallback or name)
        name = self.fresh(name)
        self._taken[name] = where
        return name

    def fresh(self, name: str) -> str:
        """A name for which any spelling will do."""
        while name in self._taken:
            name += "_"
        self._taken[name] = None
        return name

    def report_clash(self, name: str, where: Location | None) -> None:
        for entry in (where, self._taken.get(name)):
            self._blame(entry, f"the name {name} would stand for two things; pick another")
