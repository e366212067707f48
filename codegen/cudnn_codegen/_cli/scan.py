"""`cudnn-gen scan`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    GITHUB = "github"


def scan(
    paths: Annotated[
        list[Path],
        typer.Argument(metavar="PATH...", help="Source files, or folders of them.", readable=False),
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
) -> None:
    """List what a cuDNN release breaks, changes or deprecates in your code. Exit 1 if it breaks."""
    from .._scan import report, scan_paths

    result = scan_paths(
        paths,
        target,
        start=start,
        defines=defines or (),
        excludes=excludes or (),
        warn=lambda message: print(f"warning: {message}", file=sys.stderr),
    )
    lay_out = {
        Format.TEXT: report.as_text,
        Format.JSON: report.as_json,
        Format.GITHUB: report.as_github,
    }[output]
    print(lay_out(result), flush=True)
    if result.is_breaking:
        raise typer.Exit(1)
