"""Reads text files as people save them, replaces one in a single step, and escapes text."""

import codecs
import os
import re
from pathlib import Path

from ._errors import CodegenError

CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")  # all but tab and line feed
# UTF-32 comes first: its little-endian mark starts with UTF-16's.
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF8, "utf-8-sig"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def decode(data: bytes) -> str:
    """The text of `data`, with `\\n` line ends. What is not Unicode is read as Latin-1."""
    marked = next((name for mark, name in _BYTE_ORDER_MARKS if data.startswith(mark)), None)
    if encoding := marked or _unmarked_utf16(data):
        text = data.decode(encoding, errors="replace")
    else:
        try:
            text = data.decode("utf-8")
        except UnicodeDecodeError:
            text = data.decode("latin-1")
    return text.replace("\r\n", "\n").replace("\r", "\n")


def _unmarked_utf16(data: bytes) -> str | None:
    """Mostly ASCII text in UTF-16 has a zero in every other byte, and in those alone."""
    even, odd = data[0:4096:2], data[1:4096:2]
    for encoding, high, low in (("utf-16-le", odd, even), ("utf-16-be", even, odd)):
        if high.count(0) > len(high) / 2 and low.count(0) < len(low) / 20:
            return encoding
    return None


def read_text(path: Path, *, max_bytes: int) -> str:
    """The decoded text of a file of at most `max_bytes`."""
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise CodegenError(f"cannot read {path}: {error.strerror}") from error
    if len(data) > max_bytes:
        raise CodegenError(
            f"{path} is larger than the limit of {max_bytes // 2**20} MiB. Is it the right file?"
        )
    return decode(data)


def write_atomically(path: Path, text: str) -> None:
    """The file gets all of `text`, or stays as it was."""
    draft = path.with_name(f".{path.name}.{os.getpid()}.partial")
    try:
        with draft.open("wb") as file:
            file.write(text.encode())
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        raise CodegenError(f"cannot write {path}: {error.strerror}. It is unchanged.") from error
    finally:
        draft.unlink(missing_ok=True)


def printable(text: str) -> str:
    """A file's name or a header's comment may hold a line end, or a terminal's escape sequence."""
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
