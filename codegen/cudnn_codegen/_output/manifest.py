"""The manifest of an output folder: where each major came from, and which files are ours."""

from __future__ import annotations

import json
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from .._errors import CodegenError
from .._text import read_text

NAME = "cudnn-gen.json"
FORMAT = 1
_MAX_BYTES = 2**20
# Only paths of the shape that the generator writes, so that no manifest can reach other files.
_OWNED_PATH = re.compile(r"(v\d+|_runtime)/(\w+/)*\w[\w.]*|__init__\.py|py\.typed", re.ASCII)
UNFINISHED = "unfinished"  # stands for the generator's version while a major is being written


@dataclass(frozen=True, slots=True)
class Origin:
    """Paths are relative to the output folder, so that the two can move together."""

    source: str
    overlays: tuple[str, ...]
    generator: str


@dataclass(frozen=True, slots=True)
class Manifest:
    majors: dict[int, Origin] = field(default_factory=dict)
    files: frozenset[str] = frozenset()

    def files_of(self, major: int) -> frozenset[str]:
        return frozenset(name for name in self.files if name.startswith(f"v{major}/"))

    def text(self) -> str:
        majors = {f"v{major}": asdict(origin) for major, origin in sorted(self.majors.items())}
        data = {"format": FORMAT, "majors": majors, "files": sorted(self.files)}
        return json.dumps(data, indent=2) + "\n"


def read_manifest(folder: Path) -> Manifest:
    """The folder's manifest, or an empty one where nothing has been generated."""
    path = folder / NAME
    if not path.exists():
        return Manifest()
    try:
        data = json.loads(read_text(path, max_bytes=_MAX_BYTES))
        if data["format"] != FORMAT:
            raise CodegenError(
                f"{path} has format {data['format']}, but this cudnn-gen reads {FORMAT}: upgrade."
            )
        majors = {_major(name): _origin(entry) for name, entry in data["majors"].items()}
        files = frozenset(_strings(data["files"]))
        if strays := [name for name in files if not _OWNED_PATH.fullmatch(name)]:
            raise ValueError(f"{strays[0]!r} is no generated file")
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
        raise CodegenError(
            f"{path} is damaged ({error}). Restore it, or generate into an empty folder."
        ) from error
    return Manifest(majors, files)


def _major(name: str) -> int:
    if not re.fullmatch(r"v\d+", name, re.ASCII):
        raise ValueError(f"{name!r} is no major")
    return int(name[1:])


def _origin(entry: Any) -> Origin:
    source, generator = _strings([entry["source"], entry["generator"]])
    return Origin(source, _strings(entry["overlays"]), generator)


def _strings(values: Any) -> tuple[str, ...]:
    if not isinstance(values, list) or not all(isinstance(each, str) for each in values):
        raise TypeError(f"expected strings, not {values!r}")
    return tuple(values)
