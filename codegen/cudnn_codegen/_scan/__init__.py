"""Finds what a cuDNN release breaks in a project's sources and binaries, from the packaged history.

The stages: `files` and `inputs` gather the files, `reading` finds the names and branches in each
source, `guards` works out which releases reach a branch, and `uses` joins the two. `compiled`
finds the uses in a binary. `judge` holds each use against the target, and `support` against every
release.
"""

from collections.abc import Sequence
from pathlib import Path

from .._errors import CodegenError
from .catalogue import catalogue, oldest
from .compiled.uses import uses_of
from .coverage import Coverage, Warn
from .findings import Scan
from .guards.reach import Guards
from .inputs import Inputs
from .judge import judge, note_gaps
from .options import read_defines, release_index
from .support import runs_of, support_of
from .uses import uses_in

__all__ = ["scan_paths"]


def scan_paths(
    paths: Sequence[Path],
    target: str,
    *,
    start: str | None = None,
    defines: Sequence[str] = (),
    excludes: Sequence[str] = (),
    tracked: bool = False,
    warn: Warn,
) -> Scan:
    target_index = release_index(target, "--to")
    start_index = None if start is None else release_index(start, "--from")
    meanings = read_defines(defines)
    coverage = Coverage(warn)
    inputs = Inputs(paths, excludes, coverage, tracked=tracked)
    project = inputs.project
    if not (files := project.files_read + len(inputs.binaries)):
        raise CodegenError(
            f"found no sources or binaries to check in {', '.join(map(str, paths))}. scan reads "
            "C, C++, CUDA, HIP, Go, Rust, Julia, Cython and Python, ELF and PE files, and wheels. "
            f"Check the path{' and --exclude' if excludes else ''}."
        )
    binaries = tuple(e for e in inputs.binaries if e.libraries or e.imports or e.hidden)
    uses = list(uses_in(project, Guards(project, meanings), coverage))
    uses += (use for binary in binaries for use in uses_of(binary))
    possible, sure = support_of(uses)
    if start_index is None:
        start_index = min(oldest(possible), target_index) if possible else 0
    note_gaps(uses, target_index, coverage)
    return Scan(
        start=catalogue().apis[start_index].version,
        target=catalogue().apis[target_index].version,
        files=files,
        findings=tuple(judge(uses, start_index, target_index, is_start_given=start is not None)),
        uses_cudnn=bool(uses),
        supported=runs_of(sure) if uses else (),
        undecided=runs_of(possible & ~sure),
        binaries=binaries,
        coverage=coverage,
    )
