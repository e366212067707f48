"""What kind of file a name, or the start of a file, stands for."""

import os
import re
from enum import Enum, auto
from pathlib import Path

from .reading.languages import Language, language_of


class FileKind(Enum):
    BINARY = auto()
    WHEEL = auto()
    UNREAD = auto()  # it can call cuDNN, but scan does not read its language or format


_BINARY = re.compile(r"\.(?:so(?:\.[0-9]+)*|dll|pyd|exe|node|mex\w+)\Z", re.IGNORECASE)
_UNREAD = re.compile(
    r"\.(?:a|lib|cs|fs|vb|java|kt|scala|clj|lua|f|f90|f95|f03|f08|cuf|zig|nim|d|hsc?|chs|ml|swift"
    r"|rb|cr|ex|pas|mojo|r|i|swg|ipynb|def|impl|cuda)\Z",
    re.IGNORECASE,
)
_PYTHON_SCRIPT = re.compile(rb"#![^\n]*python")
HEAD_BYTES = 128


def kind_by_name(path: Path) -> Language | FileKind | None:
    if language := language_of(path):
        return language
    if _BINARY.search(path.name):
        return FileKind.BINARY
    if path.suffix.lower() == ".whl":
        return FileKind.WHEEL
    return FileKind.UNREAD if _UNREAD.search(path.name) else None


def kind_by_head(head: bytes) -> Language | FileKind | None:
    """For programs, which may have any name."""
    if head.startswith((b"\x7fELF", b"MZ\x90\0", b"MZx\0")):
        return FileKind.BINARY
    return Language.PYTHON if _PYTHON_SCRIPT.match(head) else None


def may_be_a_program(path: Path) -> bool:
    """Only these are opened to find out, since a folder may hold a million images."""
    is_runnable = os.name == "posix" and os.access(path, os.X_OK)
    is_library = ".so." in path.name  # with a version such as `1.2-rc1`
    return (is_runnable or is_library or not path.suffix) and os.path.isfile(path)  # noqa: PTH113 - never raises
