"""Where the top header lies in an include folder or an install."""

import re
from collections.abc import Iterable
from pathlib import Path

from .._errors import CodegenError
from .._text import read_text
from .versions import Release

_SUFFIXED_TOP = re.compile(r"cudnn_v([0-9]{1,9})\.h")
_VERSION_PART = re.compile(r"#\s*define\s+CUDNN_(MAJOR|MINOR|PATCHLEVEL)\s+([0-9]{1,9})")
_MAX_BYTES = 16 * 2**20

# Below an install's root, in order of preference.
_INCLUDE_FOLDERS = (
    ".",
    "include",  # a wheel's nvidia/cudnn, conda, NVIDIA's archives, /usr
    "include/*",  # Debian's multiarch folders; on Windows, one for each CUDA version
    "usr/include",  # an unpacked .deb or .rpm
    "usr/include/*",
    "Library/include",  # conda on Windows
    "targets/*/include",  # the CUDA toolkit
    "nvidia/cudnn/include",  # site-packages, or an unpacked wheel
    "lib/python*/site-packages/nvidia/cudnn/include",  # a virtual environment
    "Lib/site-packages/nvidia/cudnn/include",
    "*",  # the parent of a multiarch folder
    "*/include",  # the parent of an unpacked archive; NVIDIA/CUDNN on Windows
    "*/include/*",
)


def top_header_name(names: Iterable[str]) -> str | None:
    """`cudnn.h` if it is among `names`, else the newest of `cudnn_v8.h`, `cudnn_v9.h`, ..."""
    names = set(names)
    if "cudnn.h" in names:
        return "cudnn.h"
    majors = {int(found[1]): name for name in names if (found := _SUFFIXED_TOP.fullmatch(name))}
    return majors[max(majors)] if majors else None


def top_header(folder: Path) -> Path | None:
    name = top_header_name(file.name for file in _headers(folder))
    return folder / name if name else None


def find_header(root: Path) -> Path | None:
    """The top header of the install at `root`. Copies that differ are an error."""
    for pattern in _INCLUDE_FOLDERS:
        folders = [root] if pattern == "." else sorted(root.glob(pattern))
        found = [header for folder in folders if (header := top_header(folder))]
        if not all(_same_headers(found[0].parent, other.parent) for other in found[1:]):
            choices = "".join(f"\n  {header.parent}" for header in found)
            raise CodegenError(f"{root} holds different cuDNN headers. Give one of:{choices}")
        if found:
            return found[0]
    return None


def stated_version(top: Path) -> Release:
    """The release of a top header, told without parsing it. Empty if it states none."""
    for header in (top, top.resolve()):  # a link may stand apart from the other headers
        for file in (header.with_name(header.name.replace("cudnn", "cudnn_version", 1)), header):
            text = read_text(file, max_bytes=_MAX_BYTES) if file.is_file() else ""
            if "MAJOR" in (parts := dict(_VERSION_PART.findall(text))):
                return tuple(int(parts.get(each, 0)) for each in ("MAJOR", "MINOR", "PATCHLEVEL"))
    return ()


def _headers(folder: Path) -> list[Path]:
    try:
        return sorted(file for file in folder.glob("cudnn*.h") if file.is_file())
    except OSError:
        return []


def _same_headers(one: Path, other: Path) -> bool:
    from filecmp import cmpfiles

    names = [file.name for file in _headers(one) + _headers(other)]
    _, different, missing = cmpfiles(one, other, names, shallow=False)
    return not different and not missing
