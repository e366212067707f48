"""Tells a release's own header files from the others in their folder."""

import re
from collections.abc import Iterable
from pathlib import Path

from .._errors import CodegenError
from .._model import Header
from .._model.headers import UMBRELLA, plain_name, versioned_name
from .._text import read_text
from . import limits
from .tokens import strip_comments

_INCLUDE = re.compile(r'#\s*include\s*["<](.*)[">]')
_GUARD = re.compile(r"#\s*(if|ifndef|define|endif|pragma)\b.*")


def own_headers(top: Path, read: Iterable[Path], major: int) -> tuple[Header, ...]:
    """Those that were `read` from `top`, and those beside them that only forward to one.

    A shared include folder also holds cudnn-frontend's headers and what an older cuDNN left
    behind, so a file's name is not enough.
    """
    if plain_name(top.name) != UMBRELLA:
        return ()  # an excerpt or a renamed copy says nothing of the release's files
    names = {name for each in read if (name := plain_name(each.name))}
    parts = names - {UMBRELLA}
    for folder in {top.parent, top.resolve().parent}:
        for file in folder.glob("cudnn*.h"):
            name = plain_name(file.name)
            if name is None or name in names:
                continue
            if file.name in (name, versioned_name(name, major)) and _forwards(file, parts):
                names.add(name)
    return tuple(Header(name=name) for name in sorted(names))


def _forwards(file: Path, parts: set[str]) -> bool:
    """As cuDNN 9's `cudnn_backend.h` does, which most releases' `cudnn.h` leaves out."""
    if not file.is_file():
        return False
    try:
        code = strip_comments(read_text(file, max_bytes=limits.HEADER_BYTES), file.name)
    except CodegenError:  # someone else's file need not be readable C
        return False
    lines = [line for each in code.split("\n") if (line := each.strip())]
    includes = [_INCLUDE.fullmatch(line) for line in lines if not _GUARD.fullmatch(line)]
    return bool(includes) and all(each and plain_name(each[1]) in parts for each in includes)
