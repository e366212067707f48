"""What the files of cuDNN and CUDA are called on each platform."""

from __future__ import annotations

import re
import sys
from dataclasses import dataclass

from .versions import Version

WINDOWS = sys.platform == "win32"
DRIVER = "nvcuda.dll" if WINDOWS else "libcuda.so.1"


@dataclass(frozen=True)
class FileName:
    """`part` is "ops" for libcudnn_ops.so.9, and empty for the main library."""

    part: str
    major: int
    version: Version | None = None


def file_name(major: int, part: str = "", windows: bool = WINDOWS) -> str:
    """The name by which the system's linker knows a part."""
    stem = f"cudnn_{part}" if part else "cudnn"
    return f"{stem}64_{major}.dll" if windows else f"lib{stem}.so.{major}"


def requested_names(version: Version, part: str, windows: bool = WINDOWS) -> list[str]:
    """The names by which cuDNN 9 asks for a part, in its order."""
    major, minor, patch = version
    name = file_name(major, part, windows)
    if windows:
        return [name]
    return [f"{name}.{minor}.{patch}", f"{name}.{minor}", name, name.removesuffix(f".{major}")]


def parse_name(name: str, windows: bool = WINDOWS) -> FileName | None:
    """What a file's name says, or None if it is not one of cuDNN's."""
    if windows:
        match = re.fullmatch(r"cudnn(?:_(\w+))?64_(\d+)\.dll", name.lower())
        return FileName(match[1] or "", int(match[2])) if match else None
    match = re.fullmatch(r"libcudnn(?:_(\w+))?\.so\.(\d+)(?:\.(\d+)(?:\.(\d+))?)?", name)
    if match is None:
        return None
    major = int(match[2])
    version = (major, int(match[3]), int(match[4])) if match[4] else None
    return FileName(match[1] or "", major, version)


def part_reference(windows: bool = WINDOWS) -> re.Pattern[bytes]:
    """Matches a sub-library's name inside a binary. On Linux, cuDNN 9 appends the version later."""
    return re.compile(rb"cudnn_(\w+)64_\d+\.dll\0" if windows else rb"cudnn_(\w+)\.so(?:\.\d+)?\0")


def version_check_name(part: str) -> str:
    """The function in which a part compares its release with that of the others."""
    return f"cudnn{part.title().replace('_', '')}VersionCheck"


def cuda_pattern(stem: str, cuda_major: int, windows: bool = WINDOWS) -> str:
    """A glob for a CUDA library, whose name may carry a minor version too."""
    return f"{stem}64_{cuda_major}*.dll" if windows else f"lib{stem}.so.{cuda_major}*"
