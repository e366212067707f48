"""Reads the releases and the `-D` definitions of the command line."""

import re
from collections.abc import Iterable

from .. import _history
from .._errors import CodegenError
from .._sources.versions import format_release, nearest, parse_release
from .catalogue import catalogue
from .guards.expansion import Meaning

_DEFINE = re.compile(r"([A-Za-z_]\w*)(?:\(([^()]*)\))?(?:=(.*))?", re.DOTALL)


def release_index(text: str, option: str) -> int:
    """The place in the history of the newest release that `text` names."""
    releases = _history.releases()
    wanted = parse_release(text)
    if wanted is None:
        raise CodegenError(f"{option} takes a release, such as 9, 9.1 or latest, not {text!r}.")
    # Builds of one release have the same headers, so any build number will do.
    if found := _history.find(wanted) or _history.find(wanted[:3]):
        return releases.index(found)
    near = nearest(wanted, (tuple(api.version) for api in catalogue().apis))
    raise CodegenError(
        f"{option} {text}: the packaged history has no such release. The nearest are "
        f"{', '.join(map(format_release, near))}. Name one of them, or upgrade cudnn-gen."
    )


def read_defines(texts: Iterable[str]) -> dict[str, Meaning]:
    defines = {}
    for text in texts:
        if not (found := _DEFINE.fullmatch(text)):
            raise CodegenError(f"-D takes NAME or NAME=VALUE, not {text!r}.")
        name, listed, body = found.groups()
        if catalogue().having_macro.get(name) == catalogue().all:
            raise CodegenError(f"-D {text}: cuDNN defines {name}. Choose the release with --to.")
        parameters = None if listed is None else tuple(listed.replace(",", " ").split())
        defines[name] = Meaning("1" if body is None else body, parameters)
    return defines
