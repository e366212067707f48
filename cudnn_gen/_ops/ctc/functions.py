"""The CTC loss's operation and public function."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

from ..._adapters import is_on_gpu, shape_of
from ..._core.arguments import Array, outputs
from ..._core.operation import Operation, Outcome
from ..._core.routes import only
from ..._runtime.dispatch import dispatch
from ..._runtime.plan import Call, plannable
from ..integers import INTEGERS, integers
from .lowering import CtcParameters, infer, lower


class CTCLossResult(NamedTuple):
    """What `ctc_loss` returns.

    Attributes:
        losses: For each sample, minus the logarithm of the probability of its labels. They are
            float32 if the logits have 16 bits.
        dlogits: The gradient of the sum of the losses, with the shape and dtype of the logits.

    Examples:
        >>> losses, dlogits = cg.ctc_loss(np.zeros((2, 1, 2)), [[1]], [2], [1])
    """

    losses: Array
    dlogits: Array


CTCLossResult.__module__ = "cudnn_gen"
_INPUTS = ("logits", "labels", "lengths", "label_lengths")
CTC_LOSS = Operation(
    name="ctc_loss",
    parameters=CtcParameters,
    inputs=_INPUTS,
    outputs=CTCLossResult._fields,
    dtypes=dict.fromkeys(_INPUTS[1:], INTEGERS),
    infer_problem=infer,
    routes=only(lower),
)


def _arrays(logits: Array, labels: Any, lengths: Any, counts: Any, blank: Any) -> tuple[Array, ...]:
    """With what is on the host checked. Of the GPU's, only the kernels can check the values."""
    shape, labels = shape_of(logits, "logits"), integers(labels, "labels")
    if len(shape) != 3 or labels is None or len(room := shape_of(labels, "labels")) not in (1, 2):
        return logits, labels, integers(lengths, "lengths"), integers(counts, "label_lengths")
    lengths = integers(lengths, "lengths", shape[0])
    counts = integers(counts, "label_lengths", room[-1])
    if getattr(counts, "shape", None) == (shape[1],) and not is_on_gpu(counts):
        if len(room) == 1 and counts.sum() != room[0]:
            raise ValueError(f"label_lengths add up to {counts.sum()}, but labels has {room[0]}")
        if not is_on_gpu(labels) and (len(room) == 1 or room[0] == shape[1]):
            _check_labels(labels, counts, shape[2], blank)
    return logits, labels, lengths, counts


def _check_labels(labels: Any, counts: Any, classes: int, blank: Any) -> None:
    import numpy as np

    used = labels if labels.ndim == 1 else labels[np.arange(labels.shape[1]) < counts[:, None]]
    integers(used, "labels", classes - 1)
    if (used == blank).any():
        raise ValueError(f"labels holds the blank, {blank}; give the blank a class of its own")


def _call(given: Mapping[str, Any]) -> Call:
    inputs = _arrays(*(given[name] for name in (*_INPUTS, "blank")))
    parameters = CtcParameters(given["blank"], given["zero_infinity"])
    return Call(parameters, (*inputs, *outputs(given["out"], CTC_LOSS.outputs)))


def _result(outcome: Outcome) -> CTCLossResult:
    return CTCLossResult(*outcome.results)


@plannable(CTC_LOSS, _call, _result)
def ctc_loss(
    logits: Array,
    labels: Any,
    lengths: Any,
    label_lengths: Any,
    *,
    blank: int = 0,
    zero_infinity: bool = False,
    out: Any = None,
    stream: object = None,
) -> CTCLossResult:
    """Compute the loss of connectionist temporal classification, and its gradient.

    The labels and lengths are lists, or arrays of int32 or int64 on the host or the GPU. On the GPU
    they are not checked beforehand, and a sample with one that is out of range gets NaN.

    Args:
        logits: Floats with the axes steps, batch and classes. The softmax is applied here, so
            logarithms of probabilities will do too.
        labels: A row for each sample, whose padding is not read, or all of them end to end.
        lengths: The number of steps of each sample. Later steps get a gradient of zero.
        label_lengths: The number of labels of each sample.
        blank: The class that stands for no label.
        zero_infinity: Whether a sample with too few steps for its labels gets the loss 0, and not
            infinity. Its gradient is zero in either case.
        out: A pair of arrays to write the results into, of which either may be None.
        stream: As in every operation.

    Returns:
        The losses, and the gradient of their sum.

    Raises:
        TypeError: If the logits are no floats, or the others no integers.
        ValueError: If the shapes do not fit together, or a value on the host is out of range.

    Examples:
        >>> losses, dlogits = cg.ctc_loss(np.zeros((2, 1, 2)), [[1]], [2], [1])
        >>> np.exp(-losses)  # three of the four paths spell that label
        array([0.75])
    """
    inputs = _arrays(logits, labels, lengths, label_lengths, blank)
    arrays = (*inputs, *outputs(out, CTC_LOSS.outputs))
    return _result(dispatch(CTC_LOSS, (blank, zero_infinity), arrays, stream))
