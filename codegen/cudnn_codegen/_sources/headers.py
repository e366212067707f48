"""The headers that were found in an archive."""

import posixpath
import re
from collections import defaultdict
from pathlib import Path

from .._errors import CodegenError
from . import limits
from .layouts import top_header_name

_HEADER_NAME = re.compile(r"cudnn[A-Za-z0-9_.-]{0,100}\.h")
_MOST_LINK_HOPS = 8


def member_path(name: str) -> str:
    """One spelling for a member's name. Some Windows tools write backslashes."""
    return posixpath.normpath(name.replace("\\", "/")).lstrip("/")


def is_header(path: str) -> bool:
    return _HEADER_NAME.fullmatch(posixpath.basename(path)) is not None


class Headers:
    """Held in memory and written by base name alone, so no member can leave the folder."""

    def __init__(self, archive_name: str) -> None:
        self._archive_name = archive_name
        self._files: dict[str, bytes] = {}
        self._links: dict[str, str] = {}
        self._count = 0
        self._size = 0

    def __contains__(self, path: str) -> bool:
        return path in self._files or path in self._links

    def admit(self, path: str, size: int) -> None:
        """Checks a member's stated size against the limits, before it is read."""
        self._count += 1
        self._size += size
        limits.HEADER_SIZE.check(size, f"{posixpath.basename(path)} in {self._archive_name}")
        limits.HEADERS_SIZE.check(self._size, self._archive_name)
        limits.HEADER_COUNT.check(self._count, self._archive_name)

    def add_file(self, path: str, data: bytes) -> None:
        self._files[path] = data

    def add_link(self, path: str, target: str) -> None:
        """`target` is relative to the link. It is looked up in the archive, never on disk."""
        self._links[path] = member_path(posixpath.join(posixpath.dirname(path), target))

    def write(self, folder: Path) -> None:
        for name, data in self._include_folder().items():
            (folder / name).write_bytes(data)

    def _include_folder(self) -> dict[str, bytes]:
        folders: dict[str, dict[str, bytes]] = defaultdict(dict)
        for path in sorted({*self._files, *self._links}):
            if (data := self._content(path)) is not None:
                folder, name = posixpath.split(path)
                folders[folder][name] = data
        found = {folder: files for folder, files in folders.items() if top_header_name(files)}
        if not found:
            raise CodegenError(
                f"{self._archive_name} holds no cudnn.h. Give a cuDNN package that has the "
                "headers (often named dev or devel), or a release such as 9.19."
            )
        # A folder with suffixed copies alone is the second choice.
        found = {name: files for name, files in found.items() if "cudnn.h" in files} or found
        first, *others = found.values()
        if any(other != first for other in others):
            raise CodegenError(
                f"{self._archive_name} holds different cuDNN headers, in "
                f"{' and '.join(map(repr, found))}. Unpack it, and give one of these folders."
            )
        return first

    def _content(self, path: str) -> bytes | None:
        for _ in range(_MOST_LINK_HOPS):
            path = self._links.get(path, path)
        return self._files.get(path)
