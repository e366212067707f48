"""Reads compiled code: which cuDNN it is linked to, and what it imports from there."""

import mmap
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from ..catalogue import catalogue
from .libraries import is_cudnn_file
from .model import Binary, Import, Tables, UnreadableError

__all__ = ["Binary", "UnreadableError", "mentions_cudnn", "read_binary"]

_FUNCTION = re.compile(rb"cudnn[A-Z]\w{0,100}")
_WHOLE_STRING = re.compile(rb"cudnn(?<![ -~]cudnn)\w{1,100}(?=\0)")
# Go and Rust do not end their strings, so a loader is also told by what it cannot do without.
_LOADS = re.compile(rb"cudnn(?:(?<=libcudnn)\.so|64_|Create(?![A-Z]\w{0,30}Descriptor))")
_MACH_O = (b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe", b"\xca\xfe\xba\xbe")


def read_binary(path: Path, file: IO[bytes]) -> Binary:
    if not os.fstat(file.fileno()).st_size:
        raise UnreadableError("it is empty")
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        if data[:4] in _MACH_O and data.find(b"cudnn") < 0:
            return Binary(path)  # npm packages, among others, ship a binary for every system
        tables = _tables(file, data)
        imports = tuple(sorted(filter(_is_from_cudnn, tables.imports), key=lambda each: each.name))
        named = [*tables.needed, *(each.library for each in imports if each.library)]
        libraries = tuple(dict.fromkeys(filter(is_cudnn_file, named)))
        if "cudnnCreate" in tables.defined:
            hidden = "is linked statically, or replaced by a stand-in"
            return Binary(path, libraries, imports, hidden=hidden)
        strings = set(_strings(data, tables)) & catalogue().functions
        looked_up = tuple(sorted(strings - tables.defined - {e.name for e in tables.imports}))
        if not imports and (looked_up or any(_LOADS.search(data, *e) for e in tables.data)):
            hidden = "seems to be loaded at run time, or linked statically"
            return Binary(path, libraries, imports, looked_up, hidden)
        return Binary(path, libraries, imports, looked_up)


def mentions_cudnn(path: Path) -> bool:
    """Whether a file of any format holds the name of one of cuDNN's functions."""
    if not path.stat().st_size:
        return False
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        return not catalogue().functions.isdisjoint(map(bytes.decode, _FUNCTION.findall(data)))


def _tables(file: IO[bytes], data: mmap.mmap) -> Tables:
    # Imported here, since most scans meet no binary.
    from .elf import read_elf
    from .pe import read_pe

    is_elf = data[:4] == b"\x7fELF"
    if not is_elf and data[:2] != b"MZ":
        raise UnreadableError("it is neither an ELF nor a PE file")
    try:
        return read_elf(file) if is_elf else read_pe(data)
    except UnreadableError:
        raise
    except Exception as error:  # both libraries let errors of many types out on damaged input
        raise UnreadableError(
            f"it is a damaged {'ELF' if is_elf else 'PE'} file ({error})"
        ) from None


def _is_from_cudnn(symbol: Import) -> bool:
    if symbol.library:
        return is_cudnn_file(symbol.library)
    return symbol.name in catalogue().functions


def _strings(data: mmap.mmap, tables: Tables) -> Iterator[str]:
    for start, end in tables.data:
        yield from map(bytes.decode, _WHOLE_STRING.findall(data, start, end))
