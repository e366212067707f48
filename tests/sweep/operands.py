"""Arrays in any layout, inside buffers that are NaN wherever the array is not."""

import math

import torch

DEVICE = "cuda"
_MARGIN = 64  # elements before and after


def orders(ndim):
    """From the outermost axis to the innermost: as given, and the two ways to move the channels."""
    axes = list(range(ndim))
    return [axes, [0, *axes[2:], 1], [0, ndim - 1, *axes[1:-1]]] if ndim > 2 else [axes] * 3


class Operand:
    def __init__(self, values, dtype, order, gaps=None, offset=0):
        """`gaps` has a step and a count of spare elements for each axis. Broadcasts are kept."""
        shape = values.shape
        for axis in range(values.ndim):
            if values.stride(axis) == 0 and shape[axis]:
                values = values.narrow(axis, 0, 1)
        strides, reach = [0] * values.ndim, 1
        for axis in reversed(order):
            step, spare = gaps[axis] if gaps else (1, 0)
            strides[axis] = reach * step
            reach *= max(values.shape[axis], 1) * step + spare
        self._before = torch.full(
            (reach + offset + 2 * _MARGIN,), math.nan, dtype=dtype, device=DEVICE
        )
        self._before.as_strided(values.shape, strides, _MARGIN + offset).copy_(values)
        self._buffer = self._before.clone()
        self.tensor = self._buffer.as_strided(values.shape, strides, _MARGIN + offset).expand(shape)
        self.is_written = False

    def __repr__(self):
        t = self.tensor
        place = f"strides {t.stride()} at +{t.storage_offset() - _MARGIN}"
        return f"<{str(t.dtype).removeprefix('torch.')} {tuple(t.shape)} {place}>"

    def erase(self):
        self._buffer.fill_(math.nan)

    def restore(self):
        self._buffer.copy_(self._before)

    def stray_writes(self):
        """How many elements around a result are no longer NaN, or of an input have changed."""
        if self.is_written:
            return (~self._buffer.isnan()).sum() - (~self.tensor.isnan()).sum()
        return (~torch.isclose(self._buffer, self._before, 0, 0, equal_nan=True)).sum()
