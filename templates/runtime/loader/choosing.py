"""Which of the installs found is the one to use."""

from __future__ import annotations

import os
from collections.abc import Callable, Container, Iterable, Sequence

from ..errors import LibraryError
from .candidates import (
    VARIABLE,
    Candidate,
    Origin,
    ask_pathfinder,
    at_path,
    discover,
    from_variable,
    pathfinder_advice,
    searched_folders,
)
from .names import file_name


def choose(major: int, path: str | os.PathLike[str] | None) -> Candidate:
    """The install for one major. An entry of the variable speaks only for its own major."""
    named = from_variable() if path is None else at_path(path, Origin.ARGUMENT)
    if chosen := next((each for each in named if each.major == major), None):
        return chosen
    if path is not None:
        raise LibraryError(
            f"cuDNN {major} is needed, but the path given has only {_listed(named)}. "
            f"Name a cuDNN {major}, or use the bindings of the major that is there."
        )
    if chosen := next(discover(major), None):
        return chosen
    # Asking cuda-pathfinder would load a library of another major just to name it.
    raise LibraryError(not_found(major, [*named, *discover(pathfinder=lambda: None)]))


def choose_major(supported: Sequence[int], path: str | os.PathLike[str] | None = None) -> int:
    """The major of the most preferred install that `supported` covers."""
    chosen, passed_over = search(supported, path)
    if chosen:
        return chosen.major
    if passed_over:
        raise LibraryError(unsupported(supported, passed_over))
    raise LibraryError(not_found(max(supported, default=9), []))


def search(
    supported: Container[int],
    path: str | os.PathLike[str] | None = None,
    pathfinder: Callable[[], str | None] = ask_pathfinder,
) -> tuple[Candidate | None, list[Candidate]]:
    """The most preferred install that `supported` covers, and those before it that it does not.

    The generator runs this too, for its source `installed`.
    """
    named = from_variable() if path is None else at_path(path, Origin.ARGUMENT)
    passed_over: list[Candidate] = []
    for candidate in named or discover(pathfinder=pathfinder):
        if candidate.major in supported:
            return candidate, passed_over
        passed_over.append(candidate)
    return None, passed_over


def unsupported(supported: Sequence[int], found: Sequence[Candidate]) -> str:
    return (
        f"These bindings cover cuDNN {', '.join(map(str, supported))}, but only "
        f"{_listed(found)} was found. Install or name a release that they cover, or generate "
        f"bindings for this one: cudnn-gen generate {found[0].major} --out DIR"
    )


def not_found(major: int, others: Sequence[Candidate]) -> str:
    lines = [
        f"cuDNN {major} ({file_name(major)}) was not found. {install_advice(major)} "
        f"If it is installed, set {VARIABLE} to its file or folder."
    ]
    if others:
        lines.append(f"Other majors are here: {_listed(others)}.")
    if advice := pathfinder_advice(major):
        lines.append(advice)
    lines.append(f"Looked at {VARIABLE}, this process, Python's wheels, conda and the system:")
    return "\n".join(lines + [f"  {folder}" for folder in searched_folders()])


def install_advice(major: int) -> str:
    if major < 8:  # There are no wheels before 8.5.
        return f"Install it with `conda install -c conda-forge cudnn={major}`."
    advice = f'Install it with `pip install "nvidia-cudnn-cu12=={major}.*"`'
    return advice + ("." if major == 8 else " (nvidia-cudnn-cu13 for CUDA 13).")


def _listed(found: Iterable[Candidate]) -> str:
    return ", ".join(dict.fromkeys(f"cuDNN {each.major} ({each.path})" for each in found))
