"""`cudnn-gen fetch`."""

import io
import sys
from typing import Annotated

import typer

from .._errors import CodegenError


def fetch(
    source: Annotated[
        str,
        typer.Argument(
            metavar="SOURCE",
            help="A release (9, 9.19, 9.19.0.56, latest), installed, or the path of a cudnn.h, "
            "a folder, a wheel or an archive.",
        ),
    ],
) -> None:
    """Get the headers of a cuDNN release, and print the folder that holds them."""
    from .._sources import resolve

    header = resolve(source).header
    if header is None:
        raise CodegenError(
            f"{source} is a model, which has no headers. "
            "Give it to `generate` or `diff`, or give `fetch` a release such as 9.19."
        )
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Scripts use this line as a path, so it must have the bytes of the folder's name.
        sys.stdout.reconfigure(
            encoding=sys.getfilesystemencoding(), errors=sys.getfilesystemencodeerrors()
        )
    print(header.parent)
