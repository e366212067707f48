"""What cuDNN's files are called on each platform."""

from __future__ import annotations

import re
import sys
from typing import NamedTuple

WINDOWS = sys.platform == "win32"

_LINUX_NAME = r"libcudnn(?:_([a-z0-9_]+))?\.so\.(\d+)(?:\.\d+)*"
_WINDOWS_NAME = r"cudnn(?:_([a-z0-9_]+))?64_(\d+)\.dll"


class FileName(NamedTuple):
    """`part` is "ops" for libcudnn_ops.so.9, and empty for the main library."""

    part: str
    major: int


def file_name(major: int, part: str = "", windows: bool = WINDOWS) -> str:
    """The name by which the system's linker knows a part."""
    stem = f"cudnn_{part}" if part else "cudnn"
    return f"{stem}64_{major}.dll" if windows else f"lib{stem}.so.{major}"


def parse_name(name: str, windows: bool = WINDOWS) -> FileName | None:
    match = (
        re.fullmatch(_WINDOWS_NAME, name.lower()) if windows else re.fullmatch(_LINUX_NAME, name)
    )
    return FileName(match[1] or "", int(match[2])) if match else None


def part_named(text: bytes, windows: bool = WINDOWS) -> str | None:
    """The sub-library that a string in a binary names. cuDNN may append the version at run time."""
    pattern = rb"cudnn_([a-z0-9_]+?)64_(?:\d+\.dll|%|\0)" if windows else rb"cudnn_([a-z0-9_]+)\.so"
    match = re.match(pattern, text)
    return match[1].decode() if match else None
