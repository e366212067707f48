"""Reads text files as people save them, replaces one in a single step, and escapes text."""

import json
import os
import re
from pathlib import Path

from ._errors import CodegenError

CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")  # all but tab and line feed


def decode(data: bytes) -> str:
    """The text of `data`, with `\\n` line ends. What is not Unicode is read as Latin-1."""
    # JSON's rule fits any text that has a byte order mark or starts with an ASCII character.
    encoding = json.detect_encoding(data)
    try:
        text = data.decode(encoding, "strict" if encoding == "utf-8" else "replace")
    except UnicodeDecodeError:
        text = data.decode("latin-1")
    return text.replace("\r\n", "\n").replace("\r", "\n")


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
