"""`cudnn-gen model`."""

from typing import Annotated

import typer


def model(
    source: Annotated[
        str,
        typer.Argument(
            metavar="SOURCE",
            help="A release (9, 9.19, 9.19.0.56, latest), installed, or the path of a cudnn.h, "
            "a folder, a wheel, an archive or a model.",
        ),
    ] = "installed",
) -> None:
    """Print what a cuDNN release declares, as JSON that other commands take as a SOURCE."""
    from .._load import load_api
    from .._model.json_format import to_json

    print(to_json(load_api(source)), end="", flush=True)
