"""What the norms return."""

from __future__ import annotations

from typing import NamedTuple

from ..._core.arguments import Array, PerAxis
from ..saved import Saved


class Origin(NamedTuple):
    """What the backward call has to know of the forward one."""

    kind: str
    axis: PerAxis
    channel_axis: int
    groups: int


class NormSaved(Saved):
    """What a norm's backward call needs of a training call, and the statistics of that call.

    It holds the call's arrays themselves, so leave those unchanged until the backward call.

    Examples:
        >>> saved = cg.layer_norm_train(np.array([[1.0, 5.0]]), eps=0).saved
        >>> saved.mean, saved.inv_std
        (array([3.]), array([0.5]))
    """

    __module__ = "cudnn_gen"
    __slots__ = ()
    _record = Origin

    @property
    def mean(self) -> Array | None:
        """The mean of each part that was normalized, or None after an RMS norm.

        It has the axes that were not normalized over, or else batch and then groups or channels.
        """
        return self._arrays[3]

    @property
    def inv_std(self) -> Array:
        """`1 / sqrt(variance + eps)` of each, where an RMS norm takes the mean square."""
        return self._arrays[4]


class NormResult(NamedTuple):
    """What a norm's training call returns.

    Attributes:
        y: The normalized array.
        saved: For the backward call. It also has the statistics.

    Examples:
        >>> y, saved = cg.layer_norm_train(np.array([[1.0, 5.0]]))
    """

    y: Array
    saved: NormSaved


class NormGradients(NamedTuple):
    """What a norm's backward call returns.

    Attributes:
        dx: The gradient of x.
        dscale: The gradient of the scale, with its shape and dtype, or None if there was none.
        dbias: Likewise that of the bias.

    Examples:
        >>> y, saved = cg.layer_norm_train(np.array([[1.0, 5.0]]), np.ones(2))
        >>> dx, dscale, dbias = cg.layer_norm_backward(np.ones_like(y), saved)
    """

    dx: Array
    dscale: Array | None
    dbias: Array | None


NormResult.__module__ = NormGradients.__module__ = "cudnn_gen"
