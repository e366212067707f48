"""Reads cuDNN's headers from wheels and from tar, zip and conda archives."""

import bz2
import gzip
import io
import lzma
import re
import stat
import struct
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, cast

import zstandard

from .._errors import CodegenError
from . import limits
from .headers import Headers, is_header, member_path

SIGNATURE_SIZE = 512

_ZIP_SIGNATURE = b"PK"
_DECOMPRESSORS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ\0": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda file: zstandard.ZstdDecompressor().stream_reader(
        file, read_across_frames=True
    ),
}
_DAMAGE = (
    EOFError,
    OSError,
    OverflowError,
    RuntimeError,  # zipfile's word for encryption and unknown features
    ValueError,
    IndexError,
    lzma.LZMAError,
    struct.error,
    tarfile.TarError,
    zipfile.BadZipFile,
    zlib.error,
    zstandard.ZstdError,
)
_CONDA_PAYLOAD = re.compile(r"pkg-[^/]*\.tar\.zst")
_CONDA_FILE_LIST = "info/files"
_CHUNK = 2**16


def is_archive(start: bytes) -> bool:
    """Judges by a file's first `SIGNATURE_SIZE` bytes, since downloads get renamed."""
    return start.startswith((_ZIP_SIGNATURE, *_DECOMPRESSORS)) or start[257:262] == b"ustar"


@contextmanager
def reading(name: str, *other_damage: type[Exception]) -> Iterator[None]:
    """Turns the many ways in which an archive can be unreadable into one error."""
    try:
        yield
    except _DAMAGE + other_damage as error:
        raise CodegenError(
            f"cannot read {name}: it is damaged, cut short or not a supported archive ({error}). "
            "Download it again, or unpack it and give its include folder."
        ) from error


def headers_of_file(path: Path) -> Headers:
    with reading(str(path)), path.open("rb") as file:
        if file.peek().startswith(_ZIP_SIGNATURE):
            return headers_of_zip(file, str(path))
        return headers_of_tar(file, str(path))


def headers_of_zip(file: IO[bytes], name: str) -> Headers:
    with reading(name), zipfile.ZipFile(file) as archive:
        return headers_of_open_zip(archive, name)


def headers_of_open_zip(archive: zipfile.ZipFile, name: str) -> Headers:
    limits.MEMBER_COUNT.check(len(archive.infolist()), name)
    members = {member_path(item.filename): item for item in archive.infolist() if not item.is_dir()}
    for path, member in members.items():
        if _CONDA_PAYLOAD.fullmatch(path):
            with _open_member(archive, member) as payload:
                return headers_of_tar(payload, name)
    headers = Headers(name)
    for path, member in members.items():
        # Each member of a remote wheel costs a request, so copies are left out.
        plain = members.get(re.sub(r"_v[0-9]+\.h$", ".h", path), member)
        if not is_header(path) or (plain is not member and plain.CRC == member.CRC):
            continue
        headers.admit(path, member.file_size)
        with _open_member(archive, member) as content:
            data = content.read(member.file_size + 1)
        if stat.S_ISLNK(member.external_attr >> 16):
            headers.add_link(path, data.decode())
        else:
            headers.add_file(path, data)
    return headers


def _open_member(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> zipfile.ZipExtFile:
    # zipfile puts no bound on the memory that the other methods take.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise NotImplementedError("a zip member must be stored or deflated")
    return cast(zipfile.ZipExtFile, archive.open(member))


def headers_of_tar(file: io.BufferedReader | zipfile.ZipExtFile, name: str) -> Headers:
    """Reads `file` once. A conda package lists its files, so reading stops at its last header."""
    headers = Headers(name)
    awaited: set[str] = set()
    with reading(name):
        stream = _Metered(_decompressed(file), name)
        with tarfile.open(fileobj=cast(IO[bytes], stream), mode="r|", bufsize=_CHUNK) as archive:
            for count, member in enumerate(archive, 1):
                limits.MEMBER_COUNT.check(count, name)
                path = member_path(member.name)
                if path == _CONDA_FILE_LIST and member.isfile():
                    listed = _read(archive, member, path, headers).decode(errors="replace")
                    awaited = set(filter(is_header, map(member_path, listed.splitlines())))
                elif is_header(path):
                    _take(archive, member, path, headers)
                else:
                    limits.UNPACKED_SIZE.check(archive.offset, name)
                    stream.skipped += archive.offset - member.offset_data
                    continue
                if awaited and all(header in headers for header in awaited):
                    return headers
            # `tarfile` stops quietly at a cut or a damaged member, and before the checksums.
            rest = cast(IO[bytes], archive.fileobj)
            if rest.tell() < archive.offset + tarfile.BLOCKSIZE:
                raise EOFError("it ends too early")
            while data := rest.read(_CHUNK):
                stream.skipped += len(data)
                if data.strip(b"\0"):
                    raise ValueError("a member is unreadable")
    return headers


def _take(archive: tarfile.TarFile, member: tarfile.TarInfo, path: str, headers: Headers) -> None:
    if member.isfile():
        headers.add_file(path, _read(archive, member, path, headers))
    elif member.issym() or member.islnk():
        headers.admit(path, 0)
        headers.add_link(path, member.linkname if member.issym() else f"/{member.linkname}")


def _read(archive: tarfile.TarFile, member: tarfile.TarInfo, path: str, headers: Headers) -> bytes:
    headers.admit(path, member.size)
    return cast(IO[bytes], archive.extractfile(member)).read()


def _decompressed(file: io.BufferedReader | zipfile.ZipExtFile) -> io.BufferedIOBase:
    """`tarfile` can do this too, but it stops after one stream, and checks no gzip checksum."""
    start = file.peek(SIGNATURE_SIZE)
    for signature, decompressor in _DECOMPRESSORS.items():
        if start.startswith(signature):
            return cast(io.BufferedIOBase, decompressor(file))
    return file


@dataclass(slots=True)
class _Metered:
    """Enforces the limits on a tar stream, since `tarfile` reads a name of any size into memory."""

    source: io.BufferedIOBase
    name: str
    position: int = 0
    skipped: int = 0

    def read(self, size: int) -> bytes:
        data = self.source.read1(size)  # `read` would wait for bytes that may never be needed
        self.position += len(data)
        limits.UNPACKED_SIZE.check(self.position, self.name)
        limits.TAR_READ_SIZE.check(self.position - self.skipped, self.name)
        return data
