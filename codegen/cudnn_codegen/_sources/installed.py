"""Finds the headers of the cuDNN that the bindings would load. Their loader does the search."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from .. import _history
from .._errors import CodegenError
from .._model.headers import UMBRELLA, plain_name
from . import runtime
from .layouts import find_header, stated_version
from .versions import Release, format_release

# Folders between an install's root and its library, as in lib/x86_64-linux-gnu and bin/12.6/x64.
_LIBRARY_FOLDERS = {"lib", "lib64", "bin"}
_MOST_FOLDERS_UP = 3


def installed_header() -> Path:
    majors = {api.version.major for api in _history.all_apis()}
    try:
        chosen, passed_over = runtime.choosing.search(
            majors, pathfinder=runtime.candidates.ask_pathfinder_apart
        )
    except runtime.LibraryError as error:
        # Generating needs no library, so the variable may name an install that has none to load.
        if header := _header_named_by_variable():
            return header
        raise CodegenError(str(error)) from error
    if chosen or passed_over:  # a major with no bindings yet is the one to generate them for
        return _header_of(chosen or passed_over[0])
    if header := next(_headers_in_order(), None):
        return header
    advice = runtime.candidates.pathfinder_advice(max(majors))
    raise CodegenError(
        "no installed cuDNN headers were found. Give a release instead, such as `9` or `latest`, "
        "or install cuDNN (`pip install nvidia-cudnn-cu12`, or your system's cuDNN development "
        f"package), or set CUDNN_GEN_LIBRARY to its library. {advice or ''}".rstrip()
    )


def _header_of(library: Any) -> Path:
    """The headers of a loader's `Candidate`. Those of another release would mislead."""
    try:
        version = runtime.install.inspect(library).version
    except runtime.LibraryError:  # a broken install still has its headers
        version = None
    release = version or (library.major,)
    header = _of_release(_headers_near(library.path), release)
    if version and not header:
        # A package of libraries alone may have its headers in another install.
        header = _of_release(_headers_in_order(), release)
    if header:
        return header
    number = format_release(release)
    raise CodegenError(
        f"the cuDNN to be loaded is {library.path}, but its install has no headers of that "
        f"release, {number}. Give the release instead, as `{number}`, or its include folder."
    )


def _header_named_by_variable() -> Path | None:
    path = runtime.candidates.named_places()[0]
    if not path.exists():
        return None
    name = runtime.names.parse_name(path.name, windows=path.suffix == ".dll")
    return _of_release(_headers_near(path), (name.major,) if name else ())


def _headers_near(path: Path) -> Iterator[Path]:
    """Of the install that a library or folder is in. A link's target comes first."""
    for place in (path.resolve(), path):
        folder = place if place.is_dir() else place.parent
        yield from filter(None, map(find_header, (folder, *_include_beside(folder))))


def _headers_in_order() -> Iterator[Path]:
    """Of each install that the loader would look in, whether or not it has a library."""
    places = (each for folder in runtime.folders.every_folder() for each in _include_beside(folder))
    return filter(None, (find_header(place.absolute()) for place in dict.fromkeys(places)))


def _include_beside(folder: Path) -> list[Path]:
    steps = [folder, *folder.parents][:_MOST_FOLDERS_UP]
    return [step.parent / "include" for step in steps if step.name.lower() in _LIBRARY_FOLDERS][:1]


def _of_release(headers: Iterable[Path], release: Release) -> Path | None:
    """The first that fits, or its versioned copy: Linux packages keep majors side by side."""
    for header in headers:
        patterns = (f"{below}cudnn_v*.h" for below in ("", "*/"))
        copies = (copy for each in patterns for copy in sorted(header.parent.glob(each)))
        for each in (header, *(copy for copy in copies if plain_name(copy.name) == UMBRELLA)):
            if stated_version(each)[: len(release)] == release:
                return each
    return None
