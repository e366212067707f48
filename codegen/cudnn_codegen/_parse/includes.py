"""Finds the file that an `#include` names."""

import os
import re
from pathlib import Path

from .._errors import CodegenError, Location
from .stubs import CUDA_HEADER

_MAJOR_SUFFIX = re.compile(r"_v\d+$")


def find_include(name: str, *, quoted: bool, including: Path, where: Location) -> Path | None:
    """The header to read, or None for one of CUDA's or the system's."""
    if Path(name).name.lower().startswith("cudnn"):
        # A distribution's cudnn.h can be a link into the folder that holds the rest.
        for beside in (including, including.resolve()):
            for candidate in _candidates(beside.parent / name, beside):
                if _is_file(candidate):
                    return candidate
        raise CodegenError(
            f"{where}: cannot find {name} in {including.parent}. "
            "Give a folder that holds all the headers of one cuDNN release."
        )
    local = including.parent / name
    return local if quoted and not CUDA_HEADER.match(name) and _is_file(local) else None


def _candidates(wanted: Path, including: Path) -> list[Path]:
    """Linux packages name each header `*_v9.h`, with or without a link from the plain name."""
    if suffix := _MAJOR_SUFFIX.search(including.stem):
        return [wanted.with_name(f"{wanted.stem}{suffix[0]}{wanted.suffix}"), wanted]
    if _is_file(wanted):
        return [wanted]
    copies = [
        each
        for each in including.parent.glob("*_v*.h")
        if _MAJOR_SUFFIX.sub("", each.stem) == wanted.stem
    ]
    return copies if len(copies) == 1 else []


def _is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113 - `Path.is_file` raises on a name that is too long
