"""The `cudnn-gen` command. Each subcommand is a module here that imports its work lazily."""

import gc
import io
import os
import sys
from typing import Annotated

import typer

from .. import __version__
from .._errors import CodegenError
from . import diff, doctor, fetch, generate, model, scan, show

app = typer.Typer(
    help="Generate Python bindings for NVIDIA cuDNN, and compare its releases.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for _command in (
    generate.generate,
    fetch.fetch,
    model.model,
    diff.diff,
    show.show,
    scan.scan,
    doctor.doctor,
):
    app.command()(_command)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"cudnn-gen {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool,
        typer.Option(
            "--version", help="Print the version, and exit.", callback=_print_version, is_eager=True
        ),
    ] = False,
) -> None:
    pass


def main() -> None:
    """Exit with 0 when all is well, 1 on findings, and 2 on bad input or failure."""
    # A command keeps most of what it builds, so frequent collections would find nothing.
    gc.set_threshold(200_000)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A file's name may be one that the terminal's encoding cannot spell.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        try:
            app(prog_name="cudnn-gen")
        finally:
            _flush()
    except BrokenPipeError:  # the reader has left, as `head` does
        sys.exit(2)
    except (CodegenError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)


def _flush() -> None:
    """Fails here, not in Python's last flush, which would exit with a status of its own."""
    try:
        print(end="", flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        raise
