"""`cudnn-gen generate`"""

from pathlib import Path
from typing import Annotated

import typer

from .._errors import CodegenError


def generate(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The package to write.")],
    sources: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[SOURCE]...",
            help="One for each major: a release, `installed` (the default), a header, a folder, "
            "an archive or a model JSON.",
            show_default=False,
        ),
    ] = None,
    overlay: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE",
            help="An overlay of your own, on top of the built-in ones. By default, a major keeps "
            "the overlays that it was last generated with.",
        ),
    ] = None,
    no_overlays: Annotated[
        bool, typer.Option("--no-overlays", help="Drop the overlays that DIR was generated with.")
    ] = False,
    check: Annotated[
        bool,
        typer.Option(
            "--check",
            help="Write nothing, and exit 1 if DIR is out of date. With no SOURCE, check "
            "against those that DIR was generated from.",
        ),
    ] = False,
    strict: Annotated[
        bool, typer.Option("--strict", help="Exit 1 if any function or struct has no wrapper.")
    ] = False,
) -> None:
    """Write DIR as a package of bindings, with one v<major> for each SOURCE."""
    from .._generate import INSTALLED, build_package, job_for, overlay_notes, recorded_job
    from .._output import folder
    from .._output.manifest import NAME, read_manifest

    if out.exists() and not out.is_dir():
        raise CodegenError(f"--out {out} is a file. Name a folder.")
    if overlay and no_overlays:
        raise CodegenError("--overlay and --no-overlays contradict each other. Give one of them.")
    overlays = [] if no_overlays else overlay or None
    with folder.exclusive(out):
        before = read_manifest(out)
        if check and not sources:
            if not before.majors:
                raise CodegenError(f"{out} has no {NAME} to check against. Name a SOURCE.")
            if overlays is not None:
                raise CodegenError(f"{NAME} lists the overlays. To try others, name a SOURCE too.")
            jobs = [recorded_job(origin, out) for origin in before.majors.values()]
        else:
            jobs = [job_for(source, overlays, out) for source in sources or [INSTALLED]]
        package = build_package(jobs, before, out)
        if check:
            drift = folder.drift(out, package.files, before, package.manifest)
            outcome = "\n".join([*drift, f"{out} is out of date. Regenerate it."])
            outcome = outcome if drift else f"{out} is up to date."
        else:
            drift, changes = [], folder.write(out, package.files, before, package.manifest)
            outcome = f"Wrote {out}: {changes} of {len(package.files)} files changed."
    print("\n\n".join([*package.summaries, *overlay_notes(jobs, before, out), outcome]))
    if drift or (strict and not package.is_complete):
        raise typer.Exit(1)
