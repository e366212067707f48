"""What a shared library says about itself, read without running any of its code."""

from __future__ import annotations

import mmap
import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from .names import part_reference
from .versions import Version

_ELF64_LITTLE_ENDIAN = b"\x7fELF\x02\x01"
_DT_NEEDED, _DT_RPATH, _DT_RUNPATH = 1, 15, 29
_SHT_NOBITS = 8
_VERSION_SYMBOL = re.compile(rb"cudnn_\w+_version\0")


@dataclass(frozen=True)
class Binary:
    """`needed` is linked at load time; `parts` are the sub-libraries that its code can open."""

    path: Path
    parts: tuple[str, ...] = ()
    needed: tuple[str, ...] = ()
    rpath: tuple[Path, ...] = ()
    runpath: tuple[Path, ...] = ()
    version: Version | None = None


@dataclass(frozen=True)
class _Section:
    address: int
    start: int
    end: int


def read_binary(path: Path, *, find_parts: bool) -> Binary:
    """Raises OSError if the file is unreadable, and ValueError if it is damaged."""
    with path.open("rb") as file:
        magic = file.read(len(_ELF64_LITTLE_ENDIAN))
        if magic != _ELF64_LITTLE_ENDIAN and not magic.startswith(b"MZ"):
            raise ValueError("it is not a 64-bit shared library")
        with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            if magic != _ELF64_LITTLE_ENDIAN:
                return Binary(path, _parts(data, 0, len(data), windows=True) if find_parts else ())
            try:
                return _read_elf(path, data, find_parts)
            except (struct.error, LookupError, OverflowError):
                # The linker would map the missing bytes, and the process die of SIGBUS.
                raise ValueError("it is cut short or damaged") from None


def _read_elf(path: Path, data: mmap.mmap, find_parts: bool) -> Binary:
    ordered, sections = _sections(data)
    strings = data[sections[".dynstr"].start : sections[".dynstr"].end]
    dynamic = list(_records("<qQ", data, sections[".dynamic"]))

    def texts(wanted: int) -> tuple[str, ...]:
        return tuple(_text(strings, offset) for tag, offset in dynamic if tag == wanted)

    def folders(wanted: int) -> tuple[Path, ...]:
        joined = ":".join(texts(wanted)).replace("${ORIGIN}", "$ORIGIN")
        return tuple(Path(f.replace("$ORIGIN", str(path.parent))) for f in joined.split(":") if f)

    constants = sections.get(".rodata") if find_parts else None
    return Binary(
        path,
        _parts(data, constants.start, constants.end, windows=False) if constants else (),
        texts(_DT_NEEDED),
        folders(_DT_RPATH),
        folders(_DT_RUNPATH),
        _exported_version(data, strings, sections[".dynsym"], ordered),
    )


def _sections(data: mmap.mmap) -> tuple[list[_Section], dict[str, _Section]]:
    """The sections by number, and by name."""
    table, size, count, names_index = struct.unpack_from("<Q10xHHH", data, 0x28)
    headers = [struct.unpack_from("<II8xQQQ", data, table + i * size) for i in range(count)]
    ordered = [
        _Section(address, start, start if kind == _SHT_NOBITS else start + length)
        for _, kind, address, start, length in headers
    ]
    if any(section.end > max(len(data), section.start) for section in ordered):
        raise IndexError
    names = data[ordered[names_index].start : ordered[names_index].end]
    return ordered, {_text(names, h[0]): s for h, s in zip(headers, ordered, strict=True)}


def _exported_version(
    data: mmap.mmap, strings: bytes, symbols: _Section, sections: list[_Section]
) -> Version | None:
    """Several parts export their release, a byte for each number: `cudnn_graph_version`."""
    names = {match.start() for match in _VERSION_SYMBOL.finditer(strings)}
    if names:
        for name, index, address, size in _records("<I2xHQQ", data, symbols):
            if name in names and index and size == 4:
                section = sections[index]
                offset = section.start + address - section.address
                patch, minor, major = struct.unpack_from("<BBH", data, offset)
                return major, minor, patch
    return None


def _parts(data: mmap.mmap, start: int, end: int, windows: bool) -> tuple[str, ...]:
    pattern = part_reference(windows)
    found = set()
    # `find` crosses tens of megabytes several times faster than a regular expression.
    while (start := data.find(b"cudnn_", start, end)) >= 0:
        if match := pattern.match(data[start : start + 100]):
            found.add(match[1].decode())
        start += 1
    return tuple(sorted(found))


def _records(layout: str, data: mmap.mmap, section: _Section) -> Iterator[tuple[int, ...]]:
    return struct.iter_unpack(layout, data[section.start : section.end])


def _text(strings: bytes, offset: int) -> str:
    return strings[offset : strings.find(b"\0", offset)].decode(errors="surrogateescape")
