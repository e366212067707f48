"""The whole of `generate`: sources and overlays in, a package's files out."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from . import __version__, _history
from ._bind import Bindings, bind
from ._errors import CodegenError, Location, Problems
from ._load import api_of
from ._model import Api
from ._output.manifest import NAME, UNFINISHED, Manifest, Origin, read_manifest
from ._overlay import Overlay, read_overlays, report_stale_entries
from ._render import render_major, render_shared
from ._sources import resolve

INSTALLED = "installed"


@dataclass(frozen=True, slots=True)
class Job:
    """One major to generate."""

    api: Api
    overlays: tuple[Path, ...]
    origin: Origin


@dataclass(frozen=True, slots=True)
class Package:
    files: dict[str, str]
    manifest: Manifest
    summaries: tuple[str, ...]
    is_complete: bool  # every declaration has a wrapper


def job_for(source: str, overlays: Sequence[Path] | None, out: Path) -> Job:
    """With None for `overlays`, the major keeps those that it has in `out`."""
    resolved = resolve(source)
    api = api_of(resolved)
    if overlays is None:
        earlier = read_manifest(out).majors.get(api.version.major)
        overlays = _recorded_overlays(earlier, out) if earlier else ()
    recorded = resolved.release or (source if source == INSTALLED else _relative(source, out))
    origin = Origin(recorded, tuple(_relative(each, out) for each in overlays), __version__)
    return Job(api, tuple(overlays), origin)


def recorded_job(origin: Origin, out: Path) -> Job:
    """The job that a manifest describes."""
    source = _beside(origin.source, out) if origin.source.startswith((".", "/")) else origin.source
    return job_for(source, _recorded_overlays(origin, out), out)


def _recorded_overlays(origin: Origin, out: Path) -> list[Path]:
    paths = [Path(_beside(each, out)) for each in origin.overlays]
    for path in paths:
        if not path.exists():
            raise CodegenError(
                f"{out / NAME} records the overlay {path}, which is missing. Restore it, name its "
                "new place with --overlay, or drop it with --no-overlays."
            )
    return paths


def overlay_notes(jobs: Sequence[Job], before: Manifest, out: Path) -> Iterator[str]:
    """Says which overlays each major has, and which of the folder's it goes without."""
    for job in jobs:
        major = job.api.version.major
        if job.overlays:
            yield f"v{major} uses the overlays: {', '.join(map(str, job.overlays))}"
        earlier = [before.majors[major]] if major in before.majors else before.majors.values()
        left = {each for origin in earlier for each in origin.overlays} - {*job.origin.overlays}
        if left:
            paths = ", ".join(_beside(each, out) for each in sorted(left))
            yield f"v{major} does not use these overlays, which --overlay would add: {paths}"


def bind_jobs(jobs: Sequence[Job]) -> list[Bindings]:
    """Raises one error with every mistake in the overlays."""
    problems, history = Problems(), _history.all_apis()
    overlays = {files: read_overlays(files, problems) for files in {job.overlays for job in jobs}}
    bound = [bind(job.api, overlays[job.overlays], history, problems) for job in jobs]
    # Entries go by the locked names of parameters, which is what the bound models have.
    for overlay in overlays.values():
        report_stale_entries(overlay, [*history, *(each.api for each in bound)], problems)
    problems.raise_if_any()
    for job, bindings in zip(jobs, bound, strict=True):
        if job.overlays and bindings.gaps:
            _report_lost_wrappers(bindings, overlays[job.overlays], problems)
    problems.raise_if_any()
    return bound


def _report_lost_wrappers(bindings: Bindings, overlay: Overlay, problems: Problems) -> None:
    """An entry that fits its own parameter can still break a built-in one that builds on it."""
    plain = bind(bindings.declared, read_overlays((), problems), _history.all_apis(), problems)
    gaps_anyway = {gap.c_name for gap in plain.gaps}
    for gap in bindings.gaps:
        if gap.c_name not in gaps_anyway:
            patterns = [rule.pattern for rule in (*overlay.functions, *overlay.structs)]
            own = [e.where for e in patterns if overlay.is_users(e.where) and e.matches(gap.c_name)]
            where = own[-1] if own else Location(min(overlay.user_files), 1)
            problems.add(where, f"your overlay costs {gap.c_name} its wrapper: {gap.reason}")


def build_package(jobs: Sequence[Job], before: Manifest, out: Path) -> Package:
    """Render the jobs' majors, and keep the other majors that `before` lists."""
    by_major: dict[int, Job] = {}
    for job in jobs:
        major = job.api.version.major
        if major in by_major:
            raise CodegenError(
                f"{by_major[major].origin.source} and {job.origin.source} are both cuDNN {major}, "
                f"and a package has one v{major}. Name one, or use two --out folders."
            )
        by_major[major] = job
    others = {}
    for major, origin in before.majors.items():
        on_disk = [(out / name).is_file() for name in before.files_of(major)]
        if major in by_major or not any(on_disk):  # deleting a major's folder drops it
            continue
        # All majors share one runtime, which only fits those of the same cudnn-gen.
        if origin.generator == __version__ and all(on_disk):
            others[major] = origin
        else:
            by_major[major] = _job_to_mend(major, origin, out)

    bound = bind_jobs([job for _, job in sorted(by_major.items())])
    rendered = [render_major(each) for each in bound]
    origins = others | {major: job.origin for major, job in by_major.items()}
    files = render_shared(origins)
    for each in rendered:
        files |= each.files
    owned = frozenset(files).union(*map(before.files_of, others))
    return Package(
        files,
        Manifest(origins, owned),
        tuple(each.summary for each in rendered),
        is_complete=not any(each.gaps for each in bound),
    )


def _job_to_mend(major: int, origin: Origin, out: Path) -> Job:
    is_older = origin.generator not in (__version__, UNFINISHED)
    state = f"from cudnn-gen {origin.generator}" if is_older else "incomplete"
    try:
        job = recorded_job(origin, out)
        if job.api.version.major != major:
            raise CodegenError(f"{origin.source} is now cuDNN {job.api.version}.")
    except CodegenError as error:
        raise CodegenError(
            f"v{major} in {out} is {state} and must be regenerated too, but its source in {NAME} "
            f"fails: {error}\nName a source for cuDNN {major} as well, or delete v{major} there."
        ) from error
    return job


def _relative(path: str | Path, out: Path) -> str:
    """Starts with a dot or a slash, which tells it from a release."""
    absolute = Path(path).expanduser().resolve()
    try:
        relative = Path(os.path.relpath(absolute, out.resolve())).as_posix()
    except ValueError:  # on another Windows drive
        return absolute.as_posix()
    return relative if relative.startswith(".") else f"./{relative}"


def _beside(recorded: str, out: Path) -> str:
    return os.path.normpath(out.resolve() / recorded)
