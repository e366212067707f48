"""Which of a project's C files include which. The build's search path is not known."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from .reading.includes import included_paths
from .reading.languages import is_header, without_template_suffix


class IncludeGraph:
    def __init__(self, texts: Iterable[tuple[Path, str]]) -> None:
        spellings = {path: included_paths(text) for path, text in texts}
        self._by_name: dict[str, list[tuple[Path, str]]] = defaultdict(list)
        for path in spellings:
            becomes = without_template_suffix(_whole(path))
            self._by_name[posixpath.basename(becomes)].append((path, becomes))
        self._includers: dict[Path, list[Path]] = defaultdict(list)
        for includer, listed in spellings.items():
            folder = posixpath.dirname(_whole(includer))
            for spelled in listed:
                for header in self._candidates(spelled, folder):
                    self._includers[header].append(includer)
        self._above: dict[Path, set[Path]] = {}

    def sees(self, file: Path, header: Path) -> bool:
        """Whether `file` includes `header`, or is only included by sources that do."""
        reaching = self._files_above(header)
        if file in reaching:
            return True
        sources = {each for each in self._files_above(file) if not is_header(each)}
        return bool(sources) and sources <= reaching

    def _candidates(self, spelled: str, folder: str) -> list[Path]:
        """The file in the includer's folder, or else each whose path ends that way."""
        parts = [each for each in spelled.split("/") if each not in ("", ".", "..")]
        if not parts or not (namesakes := self._by_name.get(parts[-1])):
            return []
        beside, ending = posixpath.normpath(f"{folder}/{spelled}"), f"/{'/'.join(parts)}"
        return [path for path, whole in namesakes if whole == beside] or [
            path for path, whole in namesakes if whole.endswith(ending)
        ]

    def _files_above(self, header: Path) -> set[Path]:
        """Those that include it, directly or not."""
        if header not in self._above:
            found: set[Path] = set()
            pending = [header]
            while pending:
                new = set(self._includers.get(pending.pop(), ())) - found
                found |= new
                pending += new
            self._above[header] = found
        return self._above[header]


def _whole(path: Path) -> str:
    """As a string, since a large project has 100,000 includes and `Path` is slow."""
    return os.path.abspath(path).replace(os.sep, "/")  # noqa: PTH100
