"""What attention returns."""

from __future__ import annotations

from typing import NamedTuple

from ..._core.arguments import Array
from ..saved import Saved
from .infer import GradientParameters


class AttentionSaved(Saved):
    """What `attention_backward` needs of a training call.

    It holds the call's arrays themselves, y too, so leave those unchanged until the backward call.

    Examples:
        >>> q = np.ones((1, 1, 2, 8))
        >>> saved = cg.attention_train(q, q, q).saved
    """

    __module__ = "cudnn_gen"
    __slots__ = ()
    _record = GradientParameters


class AttentionResult(NamedTuple):
    """What `attention_train` returns.

    Attributes:
        y: The weighted sums of the values.
        saved: For `attention_backward`.

    Examples:
        >>> q = np.ones((1, 1, 2, 8))
        >>> y, saved = cg.attention_train(q, q, q)
    """

    y: Array
    saved: AttentionSaved


class AttentionGradients(NamedTuple):
    """What `attention_backward` returns.

    Attributes:
        dq: The gradient of the queries.
        dk: That of the keys, summed over the heads that share them.
        dv: Likewise that of the values.
        dbias: That of the bias, with its shape. It is None for no bias, for a boolean mask, and
            with `bias_gradient=False`.

    Examples:
        >>> q = np.ones((1, 1, 2, 8))
        >>> dq, dk, dv, dbias = cg.attention_backward(q, cg.attention_train(q, q, q).saved)
    """

    dq: Array
    dk: Array
    dv: Array
    dbias: Array | None


AttentionResult.__module__ = AttentionGradients.__module__ = "cudnn_gen"
