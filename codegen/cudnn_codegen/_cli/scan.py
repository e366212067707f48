"""`cudnn-gen scan`."""

import sys
from collections.abc import Callable
from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from .._errors import CodegenError


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    GITHUB = "github"
    SARIF = "sarif"


class FailOn(StrEnum):
    BREAKING = "breaking"
    GUARDED = "guarded"
    ANY = "any"


def scan(
    paths: Annotated[
        list[Path],
        typer.Argument(
            metavar="PATH...", help="Sources, binaries, wheels, or folders of them.", readable=False
        ),
    ],
    target: Annotated[
        str,
        typer.Option("--to", metavar="VERSION", help="The release to move to: 9, 9.1 or latest."),
    ],
    start: Annotated[
        str | None,
        typer.Option(
            "--from",
            metavar="VERSION",
            help="Where to count changes from. By default, the oldest release the code supports.",
        ),
    ] = None,
    defines: Annotated[
        list[str] | None,
        typer.Option("-D", metavar="NAME=VALUE", help="A macro that your build defines."),
    ] = None,
    excludes: Annotated[
        list[str] | None,
        typer.Option("--exclude", metavar="GLOB", help="Files and folders to leave out."),
    ] = None,
    output: Annotated[Format, typer.Option("--format", help="How to print.")] = Format.TEXT,
    fail_on: Annotated[
        FailOn,
        typer.Option(
            help="Exit with 1 on a breaking finding, also on what could not be judged, "
            "or on any finding."
        ),
    ] = FailOn.BREAKING,
    deprecated: Annotated[
        bool, typer.Option("--show-deprecated", help="List each deprecated use in the text report.")
    ] = False,
    old_baseline: Annotated[
        Path | None,
        typer.Option(
            "--baseline", metavar="FILE", help="Leave out the findings that FILE accepts."
        ),
    ] = None,
    new_baseline: Annotated[
        Path | None,
        typer.Option("--write-baseline", metavar="FILE", help="Accept today's findings in FILE."),
    ] = None,
    tracked: Annotated[
        bool, typer.Option("--tracked", help="In folders, read only the files that git tracks.")
    ] = False,
) -> None:
    """List what a cuDNN release breaks, changes or deprecates in your code. Exit 1 if it breaks."""
    from .._scan import baseline, scan_paths
    from .._scan.findings import Grade
    from .._scan.report import github, json_report, sarif, text
    from .._text import printable

    if old_baseline and new_baseline:
        raise CodegenError("--write-baseline accepts every finding, so drop it or --baseline.")
    accepted = baseline.read_baseline(old_baseline) if old_baseline else None
    result = scan_paths(
        paths,
        target,
        start=start,
        defines=defines or (),
        excludes=excludes or (),
        tracked=tracked,
        warn=lambda message: print(f"warning: {printable(message)}", file=sys.stderr),
    )
    if new_baseline:
        accepted = baseline.write_baseline(new_baseline, result)
    if accepted and (path := old_baseline or new_baseline):
        result = baseline.without_accepted(result, accepted, path)
    lay_out: dict[Format, Callable[..., str]] = {
        # What fails the run is never folded away.
        Format.TEXT: partial(text.as_text, show_deprecated=deprecated or fail_on is FailOn.ANY),
        Format.JSON: json_report.as_json,
        Format.GITHUB: github.as_github,
        Format.SARIF: sarif.as_sarif,
    }
    print(lay_out[output](result), flush=True)
    if result.fails_on(Grade.WARNING if fail_on is FailOn.ANY else Grade(fail_on)):
        raise typer.Exit(1)
