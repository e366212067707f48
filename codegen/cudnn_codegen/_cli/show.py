"""`cudnn-gen show`."""

from typing import Annotated

import typer


def show(
    symbol: Annotated[
        str,
        typer.Argument(
            metavar="SYMBOL",
            help="A C or Python name: cudnnRNNForward, rnn_forward, v8.RNNMode.LSTM, "
            "backend.Tensor. Or a header or a tag: cudnn_ops_infer.h, cudnnAlgorithmStruct.",
        ),
    ],
) -> None:
    """Print a symbol's C and Python signatures, its history, and what replaces it.

    NVIDIA's own description is added if installed or cached headers have one.
    """
    from .._show import describe

    print(describe(symbol), end="", flush=True)
