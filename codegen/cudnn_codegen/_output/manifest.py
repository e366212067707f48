"""The manifest of an output folder: where each major came from, and which files are ours."""

from __future__ import annotations

import json
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path

from voluptuous import REMOVE_EXTRA, Invalid, Match, Schema

from .._errors import CodegenError
from .._shapes import describe, require_format, scalar
from .._text import read_text

NAME = "cudnn-gen.json"
FORMAT = 1
_MAX_BYTES = 2**20
# Only paths of the shape that the generator writes, so that no manifest can reach other files.
_OWNED_PATH = re.compile(r"(v\d+|_runtime)/(\w+/)*\w[\w.]*|__init__\.py|py\.typed", re.ASCII)
UNFINISHED = "unfinished"  # stands for the generator's version while a major is being written
_MAJOR = Match(r"v[0-9]+\Z", "must be a major, such as v9")
_ORIGIN = {"source": str, "overlays": [str], "generator": str}
_SCHEMA = Schema(
    {
        "majors": Schema({_MAJOR: Schema(_ORIGIN, required=True, extra=REMOVE_EXTRA)}),
        "files": [scalar(str, "a generated file", _OWNED_PATH.fullmatch)],
    },
    required=True,
    extra=REMOVE_EXTRA,
)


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
        require_format(data, FORMAT, path)
        data = _SCHEMA(data)
        majors = {
            int(name[1:]): Origin(**each | {"overlays": tuple(each["overlays"])})
            for name, each in data["majors"].items()
        }
    except (Invalid, ValueError, RecursionError) as error:
        raise CodegenError(
            f"{path} is damaged ({describe(error)}). Restore it, or generate into an empty folder."
        ) from error
    return Manifest(majors, frozenset(data["files"]))
