"""`cudnn-gen show`."""

from typing import Annotated

import typer


def show(
    symbol: Annotated[
        str,
        typer.Argument(
            metavar="SYMBOL",
            help="A C or Python name: cudnnRNNForward, rnn_forward, v8.RNNMode.LSTM, "
            "backend.Tensor.",
        ),
    ],
) -> None:
    """Print a symbol's C and Python signatures, its history, and what replaces it."""
    from .._show import describe

    print(describe(symbol), end="", flush=True)
