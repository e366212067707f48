"""NVIDIA's description of a symbol, from headers that are already on this machine."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from .. import _history
from .._errors import CodegenError
from .._model.headers import UMBRELLA, plain_name, versioned_name
from .._model.symbols import Symbol
from .._sources.installed import installed_header
from .._sources.layouts import stated_version
from .._sources.releases import cached_folders
from .._sources.versions import Release, format_release
from .._text import read_text
from .comments import description_in

_MAX_BYTES = 16 * 2**20


class Description(NamedTuple):
    origin: str  # such as `9.29.0, cudnn_adv.h`
    paragraphs: list[str]


def describe_from_headers(symbol: Symbol, major: int | None) -> Description | None:
    """From the newest release here that has a comment on it, of `major` if that is given."""
    for release, top in sorted(_local_headers(), reverse=True):
        if major not in (None, release[0]):
            continue
        for name, file in _files(top, release[0]).items():
            if symbol.kind == "header" and name != plain_name(symbol.declaration.name):
                continue
            with suppress(CodegenError):  # the rest of the page needs no header
                if paragraphs := description_in(read_text(file, max_bytes=_MAX_BYTES), symbol):
                    return Description(f"{format_release(release)}, {name}", paragraphs)
    return None


def _local_headers() -> Iterator[tuple[Release, Path]]:
    for release, folder in cached_folders().items():
        yield release[:3], folder / UMBRELLA
    with suppress(CodegenError, OSError):
        top = installed_header()
        if release := stated_version(top):
            yield release, top


def _files(top: Path, major: int) -> dict[str, Path]:
    """A release's own headers by plain name. A shared folder holds other releases' too."""
    known = (api for api in _history.all_apis() if api.version.major == major)
    files = {}
    for name in sorted({each.name for api in known for each in api.headers}):
        choices = (
            folder / each
            for each in (versioned_name(name, major), name)
            for folder in (top.parent, top.resolve().parent)
        )
        if file := next(filter(Path.is_file, choices), None):
            files[name] = file
    return files
