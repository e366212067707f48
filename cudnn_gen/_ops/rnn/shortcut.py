"""Launches a plan on one framework's plain arrays, on its current stream.

Sequences seldom come in the same shape twice, and the general path takes a millisecond to learn a
new one. This has nothing to learn but the plan. It leaves all that is unusual or wrong to that.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

from cudnn_bindings import CudnnError

from ..._adapters import PLAIN_ARRAYS
from ..._adapters.base import PlainArrays, Stream
from ..._core.dtypes import INT32, INT64, UINT8
from ..._core.layout import FULL_ALIGNMENT, MAX_ELEMENTS
from ..._runtime import lifetimes
from ..._runtime.handles import ThreadHandle, this_thread
from .call import Arrays, BackwardArrays, Call, Context, ForwardArrays, Plan
from .infer import RNNParameters
from .moves import ABSENT, Array
from .settings import Settings
from .weights import weight_count


class NotPlain(Exception):
    pass


class Shortcut:
    """Its methods raise NotPlain before they have launched anything."""

    def __init__(self, s: Settings, call: Call, x: Any) -> None:
        plain: PlainArrays | None = PLAIN_ARRAYS.get(type(x))
        if plain is None or (place := plain.place()) is None:
            raise NotPlain
        self.device, self._stream = place
        handle = this_thread.fast_handles.get(self.device)
        if handle is None or handle.has_failed:
            raise NotPlain
        self.handle: ThreadHandle = handle
        self._plain, self._settings, self._call = plain, s, call
        passes, has_c = s.num_layers * s.directions, s.cell == "lstm"
        self._h = (passes, call.batch, s.state_size)
        self._c = (passes, call.batch, s.hidden_size) if has_c else None
        self._x = shape = tuple(x.shape)
        self._y = (*shape[:-1], s.directions * s.state_size)
        if max(math.prod(shape), math.prod(self._y), math.prod(self._h)) > MAX_ELEMENTS:
            raise NotPlain
        address, *strides = self._read(x, shape)
        self._at_x = self._as_sequence(address, strides)
        # Results follow x's order in memory, as on the general path.
        self._is_swapped = (
            len(shape) == 3
            and 1 not in shape[:2]
            and (
                abs(strides[1]) > abs(strides[0]) > 0
                and (shape[2] == 1 or abs(strides[0]) >= abs(strides[2]) > 0)
            )
        )

    def read_forward(self, inputs: Sequence[Any]) -> None:
        _, hx, cx, weights, lengths, seed = inputs
        self._inputs = (
            self._at_x,
            self._state(hx, self._h),
            self._state(cx, self._c),
        )
        self._weights, self._lengths, self._seed = self._flat(weights), ABSENT, 0
        if lengths is not None:
            dtype = INT64 if "64" in str(lengths.dtype) else INT32
            address, stride = self._read(lengths, (self._call.batch,), dtype)
            self._lengths = Array(address, 0, stride * dtype.size, dtype.size)
        if seed is not None:
            self._seed = self._read(seed, (1,), INT64)[0]

    def forward(self, plan: Plan, p: RNNParameters, replays: bool) -> tuple[tuple[Any, ...], Any]:
        """After `read_forward`. Gives y, hy and cy, and the reserve."""
        (y, at_y), (hy, at_hy), (cy, at_cy) = self._results(self._y)
        reserve, at_reserve = self._bytes(plan.reserve_bytes)
        flat = (self._weights, at_reserve, self._lengths, self._seed, p.seed_value)
        arrays = ForwardArrays._make((*self._inputs, at_y, at_hy, at_cy, *flat))
        self._launch(plan, plan.forward, arrays, replays)
        return (y, hy, cy), reserve

    def backward(
        self, plan: Plan, p: RNNParameters, inputs: Sequence[Any], replays: bool
    ) -> tuple[Any, ...]:
        _, hx, cx, weights, y, reserve, dy, dhy, dcy = inputs
        given = (
            *(self._at_x, self._state(hx, self._h), self._state(cx, self._c)),
            *(self._sequence(y, self._y), self._sequence(dy, self._y)),
            *(self._state(dhy, self._h), self._state(dcy, self._c)),
        )
        at_weights, at_reserve = self._flat(weights), 0
        if plan.reserve_bytes or reserve is not None:
            at_reserve = self._flat(reserve, plan.reserve_bytes)
        (dx, at_dx), (dhx, at_dhx), (dcx, at_dcx) = self._results(self._x)
        dweights, at_dweights = None, 0
        if p.wants_weights:
            dweights, at_dweights = self._plain.empty(
                (weights.shape[0],), (1,), self._settings.dtype
            )
        arrays = BackwardArrays(
            *(*given, at_dx, at_dhx, at_dcx),
            *(at_weights, at_reserve, at_dweights, False, p.keeps_reserve),
        )
        self._launch(plan, plan.backward, arrays, replays)
        return dx, dhx, dcx, dweights

    def _launch(
        self, plan: Plan, method: Callable[..., None], arrays: Arrays, replays: bool
    ) -> None:
        if lifetimes.in_flight:
            lifetimes.release_finished()
        runtime = self._plain.runtime
        _scratch, address = self._bytes(plan.scratch_bytes(arrays, replays))
        try:
            method(
                Context(self.handle, self._stream, address, runtime if replays else None), arrays
            )
        except CudnnError:
            if self.handle.has_failed:  # its work may be on cuDNN's own streams as the memory goes
                runtime.settle(self.device, Stream(self._stream))
            raise

    def _read(self, array: Any, shape: Sequence[int] | None, dtype: Any = None) -> tuple[int, ...]:
        found = self._plain.read(array, dtype or self._settings.dtype, self.device)
        if found is None or array.shape != shape:
            raise NotPlain
        return found

    def _sequence(self, array: Any, shape: Sequence[int]) -> Array:
        if array is None:
            return ABSENT
        address, *strides = self._read(array, shape)
        return self._as_sequence(address, strides)

    def _as_sequence(self, address: int, strides: Sequence[int]) -> Array:
        s, size = self._settings, self._settings.dtype.size
        return self._call.sequence(address, [each * size for each in strides], s.batch_first)

    def _state(self, array: Any, shape: Sequence[int] | None) -> Array:
        if array is None:
            return ABSENT
        (address, step, row, feature), size = self._read(array, shape), self._settings.dtype.size
        return Array(address, step * size, row * size, feature * size)

    def _flat(self, array: Any, bytes_of_reserve: int | None = None) -> int:
        """The weights, or the reserve."""
        if bytes_of_reserve is None:
            address, stride = self._read(array, (weight_count(self._settings),))
        else:
            address, stride = self._read(array, (bytes_of_reserve,), UINT8)
        if stride != 1 or address % FULL_ALIGNMENT:
            raise NotPlain
        return address

    def _results(self, shape: tuple[int, ...]) -> list[tuple[Any, Array]]:
        """A sequence of this shape, and the two states."""
        empty, dtype = self._plain.empty, self._settings.dtype
        features, size = shape[-1], dtype.size
        strides: tuple[int, ...] = (shape[1] * features, features, 1)[-len(shape) :]
        if self._is_swapped:
            strides = (features, shape[0] * features, 1)
        array, address = empty(shape, strides, dtype)
        results = [(array, self._as_sequence(address, strides))]
        for state in (self._h, self._c):
            if state is None:
                results.append((None, ABSENT))
            else:
                row = state[2]
                array, address = empty(state, (step := state[1] * row, row, 1), dtype)
                results.append((array, Array(address, step * size, row * size, size)))
        return results

    def _bytes(self, size: int) -> tuple[Any, int]:
        return self._plain.empty((size,), (1,), UINT8) if size else (None, 0)
