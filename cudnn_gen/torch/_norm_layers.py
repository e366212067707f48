"""`torch.nn`'s norm layers, which run our operations on the inputs where those gain.

A call through Python's autograd costs the host more than PyTorch's own, so a small input never
gains. docs/performance.md has the figures that the limits here come from. Under `torch.compile`
these layers are PyTorch's, which the compiler fuses with their neighbours.
"""

from __future__ import annotations

from typing import Any

import torch

from .._adapters.pytorch import is_deterministic, may_recompute
from .._core.cache import Cache
from .._core.options import current_options
from ._drop_in import DropIn
from ._fallback import can_launch, is_compiling
from ._functions import batch_norm
from ._norms import layer_norm, rms_norm

_FEWEST_IN_BATCH, _FEWEST_IN_ROWS = 2**23, 2**24  # elements
# A shape's kernels take about 2 s to compile. That waits until PyTorch's have spent 1 s on it.
_ELEMENTS_BEFORE_COMPILING = 10**11
_elements_seen: Cache[list[int]] = Cache(1024)


class _Norm(DropIn):
    def forward(self, input: Any) -> Any:
        """Normalize, as the `torch.nn` class does.

        Args:
            input: A tensor that the `torch.nn` class takes.

        Returns:
            y, with the input's shape.

        Raises:
            RuntimeError: As the `torch.nn` class does, which raises some as ValueError.
        """
        if is_compiling() or not (can_launch(input) and self._gains(input)):
            return super().forward(input)
        return self._run(input)

    def _gains(self, x: Any) -> bool:
        raise NotImplementedError

    def _run(self, x: Any) -> Any:
        raise NotImplementedError


class _BatchNorm(_Norm):
    """PyTorch leaves bfloat16 to a kernel of its own, and gives the other types to cuDNN too."""

    def _gains(self, x: Any) -> bool:
        is_large = x.dtype is torch.bfloat16 and x.numel() >= _FEWEST_IN_BATCH and x.dim() > 3
        is_usual = self.training and self.momentum is not None and torch.backends.cudnn.enabled
        return bool(is_large and is_usual and x.stride(1) == 1 and x.size(1) % 8 == 0)

    def _run(self, x: Any) -> Any:
        self._check_input_dim(x)
        mean = var = None
        if self.track_running_stats:
            mean, var = self.running_mean, self.running_var
            if (count := self.num_batches_tracked) is not None:
                count.add_(1)
        return batch_norm(x, mean, var, self.weight, self.bias, True, self.momentum, self.eps)


class _RowNorm(_Norm):
    def _gains(self, x: Any) -> bool:
        """A checkpoint must take the same path twice, and so cannot wait for a count."""
        if (count := x.numel()) < _FEWEST_IN_ROWS or x.dtype is torch.float64:
            return False
        if not (torch.is_grad_enabled() and torch.backends.cudnn.enabled) or may_recompute():
            return False
        if torch.backends.cudnn.benchmark or current_options().autotune:
            return True
        key = (type(self).__name__, x.shape, x.dtype)
        seen = _elements_seen.get(key) or _elements_seen.add(key, [0]).value
        seen[0] += count * (not torch.cuda.is_current_stream_capturing())  # which needs a warm-up
        return seen[0] >= _ELEMENTS_BEFORE_COMPILING and not is_deterministic()


class BatchNorm2d(_BatchNorm, torch.nn.BatchNorm2d):  # type: ignore[misc]
    """A `torch.nn.BatchNorm2d` that trains large bfloat16 images faster, if channels are last.

    Args:
        *args: Those of `torch.nn.BatchNorm2d`.
        **kwargs: Likewise.

    Raises:
        TypeError: As `torch.nn.BatchNorm2d` does.

    Examples:
        >>> ct.BatchNorm2d(8).cuda()(torch.ones(2, 8, 3, 3, device="cuda")).shape
        torch.Size([2, 8, 3, 3])
    """

    __module__ = "cudnn_gen.torch"


class BatchNorm3d(_BatchNorm, torch.nn.BatchNorm3d):  # type: ignore[misc]
    """A `torch.nn.BatchNorm3d` that trains large bfloat16 volumes faster, if channels are last.

    Args:
        *args: Those of `torch.nn.BatchNorm3d`.
        **kwargs: Likewise.

    Raises:
        TypeError: As `torch.nn.BatchNorm3d` does.

    Examples:
        >>> ct.BatchNorm3d(8).cuda()(torch.ones(2, 8, 3, 3, 3, device="cuda")).shape
        torch.Size([2, 8, 3, 3, 3])
    """

    __module__ = "cudnn_gen.torch"


class LayerNorm(_RowNorm, torch.nn.LayerNorm):  # type: ignore[misc]
    """A `torch.nn.LayerNorm` that trains large inputs faster, once their shape has often recurred.

    Args:
        *args: Those of `torch.nn.LayerNorm`.
        **kwargs: Likewise.

    Raises:
        TypeError: As `torch.nn.LayerNorm` does.

    Examples:
        >>> ct.LayerNorm(8).cuda()(torch.ones(2, 8, device="cuda")).shape
        torch.Size([2, 8])
    """

    __module__ = "cudnn_gen.torch"

    def _run(self, x: Any) -> Any:
        return layer_norm(x, self.normalized_shape, self.weight, self.bias, self.eps)


class RMSNorm(_RowNorm, torch.nn.RMSNorm):  # type: ignore[misc]
    """A `torch.nn.RMSNorm` that trains large inputs faster, once their shape has often recurred.

    Args:
        *args: Those of `torch.nn.RMSNorm`.
        **kwargs: Likewise.

    Raises:
        TypeError: As `torch.nn.RMSNorm` does.

    Examples:
        >>> ct.RMSNorm(8).cuda()(torch.ones(2, 8, device="cuda")).shape
        torch.Size([2, 8])
    """

    __module__ = "cudnn_gen.torch"

    def _run(self, x: Any) -> Any:
        return rms_norm(x, self.normalized_shape, self.weight, self.eps)
