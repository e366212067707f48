"""`torch.nn`'s norm layers, which run our operations on the inputs where those gain.

A call through Python's autograd costs the host more than PyTorch's own. So it gains only in a
model that waits for the GPU, and the sizes of all of the model's norm layers stand for that.
docs/performance.md has the figures that the limits here come from. Under `torch.compile` these
layers are PyTorch's, which the compiler fuses with their neighbours.
"""

from __future__ import annotations

from typing import Any

import torch

from .._adapters.pytorch import is_cudnn_enabled, is_deterministic, may_recompute
from .._core.cache import Cache
from .._core.options import current_options
from ._drop_in import DropIn
from ._fallback import can_launch, is_compiling
from ._functions import batch_norm
from ._norms import group_norm, layer_norm, rms_norm
from ._switches import repeatable

_FEWEST = 2**25  # elements, in a layer's input and on average in those of its model
# A model with this many times that average hides our time on the host for smaller inputs too.
_SPARE_WORK = 1.5
# With channels first, each channel or each group of a sample is one block of threads.
_FEWEST_CHANNELS, _FEWEST_GROUPS = 256, 1024
# A shape's kernels take about 2 s to compile. That waits until PyTorch's have spent 1 s on it.
_ELEMENTS_BEFORE_COMPILING = 10**11
_elements_seen: Cache[list[int]] = Cache(1024)
_warm: Cache[bool] = Cache(1024)  # the kinds of call that ran ours outside a capture


def count_together(model: torch.nn.Module) -> None:
    """Give its norm layers one list, in which each notes the size of its last input."""
    layers = [each for each in model.modules() if isinstance(each, _Norm)]
    sizes = [0] * len(layers)
    for place, layer in enumerate(layers):
        layer._sizes, layer._place = sizes, place


class _Norm(DropIn):
    _sizes: list[int]
    _place: int
    _leeway = 1  # how many times smaller its input may be, in a model with work to spare

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        count_together(self)

    def _release(self) -> None:
        super()._release()
        del self._sizes, self._place

    def forward(self, input: Any) -> Any:
        """Normalize, as the `torch.nn` class does.

        Args:
            input: A tensor that the `torch.nn` class takes.

        Returns:
            y, with the input's shape.

        Raises:
            RuntimeError: As the `torch.nn` class does, which raises some as ValueError.
        """
        if not is_compiling() and type(input) is torch.Tensor:
            # `torch.jit.trace` would make a tensor of `numel()`.
            self._sizes[self._place] = size = input.nbytes // input.itemsize
            if (
                size * self._leeway >= _FEWEST
                and self._is_busy_training(input, size)
                and _is_pytorchs(super().forward)
                and self._gains(input)
                and self._is_warm(input)
            ):
                return self._run(input)
        return super().forward(input)

    def _is_busy_training(self, x: Any, size: int) -> bool:
        """On a GPU that has enough work to hide our time on the host."""
        average = _FEWEST if size >= _FEWEST else _SPARE_WORK * _FEWEST
        is_busy = sum(self._sizes) >= average * len(self._sizes)
        is_enough_alone = size >= 2 * _FEWEST
        if (is_busy or is_enough_alone) and _must_ignore_earlier_calls():
            is_busy = is_enough_alone
        return is_busy and can_launch(x) and torch.is_grad_enabled() and is_cudnn_enabled()

    def _is_warm(self, x: Any) -> bool:
        """cuDNN cannot start in a CUDA graph capture, whose warm-up may have run PyTorch's code."""
        key = (type(self).__name__, x.shape, x.dtype, x.get_device())
        if not torch.cuda.is_current_stream_capturing():
            _warm.add(key, True)
        return bool(_warm.get(key))

    def _gains(self, x: Any) -> bool:
        raise NotImplementedError

    def _run(self, x: Any) -> Any:
        raise NotImplementedError


class _BatchNorm(_Norm):
    """PyTorch leaves bfloat16 to a kernel of its own, and gives the other types to cuDNN too."""

    _leeway = 4

    def _gains(self, x: Any) -> bool:
        if not (x.dtype is torch.bfloat16 and x.dim() > 3):
            return False
        # For any other order, PyTorch's result has other strides than ours.
        last = torch.channels_last if x.dim() == 4 else torch.channels_last_3d
        are_last = x.is_contiguous(memory_format=last) and x.size(1) % 8 == 0
        are_first = x.is_contiguous() and x.size(1) >= _FEWEST_CHANNELS
        return bool((are_last or are_first) and self.training and self.momentum is not None)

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
        if x.dtype is torch.float64:
            return False
        if torch.backends.cudnn.benchmark or repeatable(current_options()).autotune:
            return True
        if _must_ignore_earlier_calls():
            return False
        key = (type(self).__name__, x.shape, x.dtype)
        seen = _elements_seen.get(key) or _elements_seen.add(key, [0]).value
        seen[0] += x.numel()
        return seen[0] >= _ELEMENTS_BEFORE_COMPILING


def _is_pytorchs(forward: Any) -> bool:
    """A mixin or a patch may stand in its place, and compute something else."""
    return getattr(forward, "__globals__", {}).get("__package__") == "torch.nn.modules"


def _must_ignore_earlier_calls() -> bool:
    """A checkpoint must take the same path twice, and a resumed run that of an unbroken one."""
    return may_recompute() or is_deterministic()


class BatchNorm2d(_BatchNorm, torch.nn.BatchNorm2d):  # type: ignore[misc]
    """A `torch.nn.BatchNorm2d` that trains large bfloat16 images faster.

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
    """A `torch.nn.BatchNorm3d` that trains large bfloat16 volumes faster.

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


class GroupNorm(_Norm, torch.nn.GroupNorm):  # type: ignore[misc]
    """A `torch.nn.GroupNorm` that trains large 16-bit inputs faster, if channels are first.

    Args:
        *args: Those of `torch.nn.GroupNorm`.
        **kwargs: Likewise.

    Raises:
        ValueError: As `torch.nn.GroupNorm` does.

    Examples:
        >>> ct.GroupNorm(2, 8).cuda()(torch.ones(2, 8, 3, device="cuda")).shape
        torch.Size([2, 8, 3])
    """

    __module__ = "cudnn_gen.torch"

    def _gains(self, x: Any) -> bool:
        """Autocast would make PyTorch's float32."""
        is_narrow = x.itemsize == 2 and not torch.is_autocast_enabled()
        has_many = x.dim() > 2 and len(x) * self.num_groups >= _FEWEST_GROUPS
        return bool(is_narrow and has_many and x.is_contiguous())

    def _run(self, x: Any) -> Any:
        return group_norm(x, self.num_groups, self.weight, self.bias, self.eps)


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

    def forward(self, x: Any) -> Any:
        """Normalize, as `torch.nn.RMSNorm` does.

        Args:
            x: A tensor whose last axes have the layer's `normalized_shape`.

        Returns:
            y, with the shape of x.

        Raises:
            RuntimeError: As `torch.nn.RMSNorm` does.
        """
        return super().forward(x)

    def _run(self, x: Any) -> Any:
        return rms_norm(x, self.normalized_shape, self.weight, self.eps)
