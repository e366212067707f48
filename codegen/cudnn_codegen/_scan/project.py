"""The files of a project. Only those that bear on cuDNN are read closely."""

import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from .files import Warn, read_source
from .reading.directives import MacroDefinition
from .reading.languages import Language, is_header, language_of
from .reading.source import Source
from .reading.unit import Unit, units_in

_DEFINE = re.compile(r"#[ \t]*(?:define|undef|cmakedefine(?:01)?|mesondefine)[ \t]+(\w+)")
_NVIDIA_HEADER = re.compile(r"cudnn\w*\.h")


class Project:
    def __init__(self, paths: Iterable[Path], warn: Warn) -> None:
        self.units: list[Unit] = []  # those that mention cuDNN
        self.files_read = 0
        self._warn = warn
        self._by_source: dict[Source, Unit] = {}
        self._headers: dict[Path, Unit | None] = {}
        self._definers: dict[str, list[Path]] = defaultdict(list)
        self._definitions: dict[str, list[list[MacroDefinition]]] = {}
        for path in paths:
            self._add(path)

    def macros_in(self, source: Source) -> dict[str, list[MacroDefinition]]:
        directives = self._by_source[source].directives
        return directives.macros if directives else {}

    def headers_defining(self, name: str) -> list[list[MacroDefinition]]:
        """For each header that defines the macro, its definitions there."""
        if name not in self._definitions:
            headers = filter(None, map(self._header, self._definers.get(name, ())))
            found = (self.macros_in(header.source).get(name) for header in headers)
            self._definitions[name] = [macros for macros in found if macros]
        return self._definitions[name]

    def _add(self, path: Path) -> None:
        language, text = language_of(path), read_source(path, self._warn)
        if language is None or text is None:
            return
        if _NVIDIA_HEADER.fullmatch(path.name) and _is_nvidias(text):
            self._warn(f"skipped {path}: it is a copy of one of cuDNN's own headers")
            return
        self.files_read += 1
        if is_header(path):
            for name in set(_DEFINE.findall(text)):
                self._definers[name].append(path)
        if "cudnn" in text or "CUDNN" in text:
            units = self._read(path, language, text)
            self.units += units
            self._headers[path] = units[0]

    def _header(self, path: Path) -> Unit | None:
        if path not in self._headers:
            text = read_source(path, self._warn)
            self._headers[path] = None if text is None else self._read(path, Language.C, text)[0]
        return self._headers[path]

    def _read(self, path: Path, language: Language, text: str) -> list[Unit]:
        units = list(units_in(path, language, text))
        self._by_source.update((unit.source, unit) for unit in units)
        return units


def _is_nvidias(text: str) -> bool:
    marks = ("CUDNNWINAPI", "#define CUDNN_PATCHLEVEL")
    return "NVIDIA" in text[:4096] and any(mark in text for mark in marks)
