"""Finds what a cuDNN release breaks in a project's sources, from the packaged history.

The stages: `files` and `project` gather the sources, `reading` finds the names and branches in
each, `guards` works out which releases reach a branch, `uses` joins the two, and `judge` holds
each use against the target.
"""

from collections.abc import Sequence
from pathlib import Path

from .files import Warn, find_sources
from .findings import Scan
from .guards.reach import Guards
from .judge import judge
from .options import read_defines, release_index
from .project import Project
from .uses import uses_in

__all__ = ["scan_paths"]


def scan_paths(
    paths: Sequence[Path],
    target: str,
    *,
    start: str | None = None,
    defines: Sequence[str] = (),
    excludes: Sequence[str] = (),
    warn: Warn,
) -> Scan:
    target_index = release_index(target, "--to")
    start_index = None if start is None else release_index(start, "--from")
    meanings = read_defines(defines)
    project = Project(find_sources(paths, excludes, warn), warn)
    if not project.files_read:
        warn("found no C, C++, CUDA, Go, Rust, Julia, Cython or Python sources")
    uses = list(uses_in(project, Guards(project, meanings)))
    return judge(uses, start_index, target_index, project.files_read)
