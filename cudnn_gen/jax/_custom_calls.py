"""Plans an operation for XLA, writes it down as a custom call, and launches that.

The call's one attribute says all about it. So it also runs on a second GPU, and in another process
that finds it in the compilation cache or in an exported program.
"""

from __future__ import annotations

import json
import math
from contextlib import nullcontext, suppress
from dataclasses import asdict
from functools import cache
from operator import itemgetter
from typing import Any, NamedTuple

import jax

from .._adapters import cuda_core, libcuda
from .._adapters.base import Stream
from .._core.dtypes import element_type
from .._core.layout import Layout, dense
from .._core.operation import Operation
from .._core.options import Options, changed
from .._ops.activation import functions as activation
from .._ops.attention import operations as attention
from .._ops.batch_norm import operations as batch_norm
from .._ops.conv import operations as conv
from .._ops.norm.operations import LAYER, RMS
from .._ops.rnn import operations as rnn
from .._ops.rnn.call import DIRECT, Schedule, aligned, schedule_of
from .._ops.rnn.rule import FEWEST_REPLAYED
from .._ops.rnn.settings import SMALL
from .._ops.serialization import from_json, to_json
from .._ops.softmax import SOFTMAX, SOFTMAX_BACKWARD
from .._runtime.executable import Executable
from . import _ffi

FORMAT = 1
CAPTURED, UNCAPTURED = "cudnn_gen", "cudnn_gen_uncaptured"  # the custom calls' targets
_RECURRENT = (rnn.FORWARD, rnn.TRAIN, rnn.BACKWARD)
_OPERATIONS = {
    each.name: each
    for each in (
        *(conv.CONV, conv.BACKWARD_DATA, conv.BACKWARD_FILTER, conv.BACKWARD_BIAS),
        *(batch_norm.TRAIN, batch_norm.INFER, batch_norm.BACKWARD, batch_norm.INFER_BACKWARD),
        *(attention.ATTENTION, attention.TRAIN, attention.BACKWARD),
        *(activation.ACTIVATION, activation.ACTIVATION_BACKWARD, SOFTMAX, SOFTMAX_BACKWARD),
        *(*LAYER, *RMS, *_RECURRENT),
    )
}


class Request(NamedTuple):
    """XLA's arrays are dense and in C order, and a call may write none of its operands."""

    operation: Operation
    parameters: Any
    options: Options
    layouts: tuple[Layout | None, ...]


def layout_of(shape: Any, dtype: Any, name: str) -> Layout:
    return dense(shape, element_type(dtype, name))._replace(writable=False)


@cache
def first_gpu() -> int | None:
    """Of those that JAX has in this process. The others are taken to be like it."""
    with suppress(RuntimeError):
        return int(jax.local_devices(backend="cuda")[0].local_hardware_id)
    return None


# By request and device. None is ever dropped, since XLA's graphs may hold its kernels.
_planned: dict[tuple[Request, int], Executable] = {}


def planned(request: Request) -> Executable | None:
    """None if there is no GPU to plan on."""
    if (device := first_gpu()) is None:
        return None
    if (request, device) not in _planned:
        tries = request.operation is not rnn.BACKWARD  # which has only its forward call's route
        _planned.setdefault((request, device), _executable(request, device, tries=tries))
    return _planned[request, device]


def _executable(request: Request, device: int, **how: Any) -> Executable:
    operation, parameters, options, layouts = request
    where = (cuda_core.RUNTIME, device)
    return Executable(operation, layouts, parameters, options, *where, keeps_order=False, **how)


def _scratch_bytes(executable: Executable, keeps_reserve: bool) -> int:
    """A reserve that no backward call will read follows the scratch memory."""
    reserve = 0 if keeps_reserve or not executable.reserve else executable.reserve.size
    return aligned(executable.scratch_bytes) + reserve


class CustomCall(NamedTuple):
    """Its results are the operation's, the reserve if that is kept, and the scratch memory."""

    target: str
    attribute: str
    scratch_bytes: int


def custom_call(request: Request, keeps_reserve: bool) -> CustomCall:
    (operation, parameters, options, layouts), executable = request, planned(request)
    scratch = _scratch_bytes(executable, keeps_reserve) if executable else 0
    reserve = executable.reserve if executable and keeps_reserve else None
    needs_route = (
        keeps_reserve and operation.gradient and operation.gradient.needs_route(parameters)
    )
    fields = {
        "format": FORMAT,
        "operation": operation.name,
        "parameters": to_json(parameters),
        "options": asdict(options),
        "inputs": [each and (each.shape, each.dtype.name) for each in layouts],
        # What the backward call counts on. "" stands for a route that could not be chosen.
        "route": (executable.route if executable else "") if needs_route or reserve else None,
        "reserve": reserve.size if reserve else 0,
        "scratch": scratch,
    }
    target = CAPTURED if executable and _suits_capture(request, executable) else UNCAPTURED
    return CustomCall(target, json.dumps(fields, separators=(",", ":")), scratch)


def _suits_capture(request: Request, executable: Executable) -> bool:
    if not all(each.size for each in (*request.layouts, *executable.results) if each):
        return False  # it may launch nothing, and XLA refuses an empty graph
    # XLA would capture an RNN's thousands of launches anew whenever one of its arrays has moved.
    if request.operation is not rnn.FORWARD:
        return request.operation not in _RECURRENT
    s, x, schedule = request.parameters.settings, request.layouts[0], schedule_of(executable.route)
    assert x is not None
    is_short = x.shape[s.batch_first] * s.num_layers * s.directions < FEWEST_REPLAYED
    return schedule == Schedule(SMALL, False) or (schedule == DIRECT and is_short)


class _Launcher:
    """Of one custom call, on the current GPU."""

    def __init__(self, attribute: bytes, stream: int, may_be_captured: bool) -> None:
        fields = json.loads(attribute)
        if fields["format"] != FORMAT:
            raise ValueError("a newer cudnn-gen exported this program; upgrade to run it")
        request, device = _request_of(fields), libcuda.current_device()
        route, reserve, scratch = fields["route"], fields["reserve"], fields["scratch"]
        moved = f"the gradient of {request.operation.name} was traced"
        if route == "":
            raise ValueError(f"{moved} without a GPU; export it on one like this")

        own = _planned.get((request, device))
        if not (own and route in (None, own.route) and _scratch_bytes(own, reserve) <= scratch):
            limit = scratch if may_be_captured else math.inf
            # Tuning would wait for the GPU, which a capture forbids.
            request = request._replace(options=changed(request.options, autotune=False))
            with libcuda.beside_captures():
                own = _executable(
                    request, device, route=route, scratch_limit=limit, stream=Stream(stream)
                )
        self._executable, self._needed = own, _scratch_bytes(own, reserve)
        self._has_room = self._needed <= scratch
        is_reserve_alike = route is None or reserve == (own.reserve.size if own.reserve else 0)
        if not is_reserve_alike or (may_be_captured and not self._has_room):
            raise ValueError(f"{moved} for another GPU or cuDNN; export it on one like this")

        # For each of a launch's addresses, its place among the buffers. The last one is 0.
        given = [*map(bool, (*request.layouts, *own.results, reserve, scratch))]
        places = [sum(given[:at]) if each else -1 for at, each in enumerate(given)]
        self._addresses_among = itemgetter(*places)
        self._drops_reserve = bool(own.reserve) and not reserve

    def launch(self, buffers: list[int], stream: int, frame: Any) -> None:
        buffers.append(0)
        addresses = self._addresses_among(buffers)
        if self._has_room and not self._drops_reserve:
            return self._executable.launch(addresses, stream)
        *arrays, reserve, scratch = addresses
        memory = nullcontext(scratch) if self._has_room else _ffi.allocated(frame, self._needed)
        with memory as scratch:
            if self._drops_reserve:
                reserve = scratch + aligned(self._executable.scratch_bytes)
            return self._executable.launch((*arrays, reserve, scratch), stream)


def _request_of(fields: dict[str, Any]) -> Request:
    operation = _OPERATIONS[fields["operation"]]
    return Request(
        operation,
        from_json(operation, fields["parameters"]),
        changed(Options(), **fields["options"]),
        tuple(each and layout_of(each[0], each[1], "an operand") for each in fields["inputs"]),
    )


_launchers: dict[tuple[bytes, int], _Launcher] = {}  # by attribute and stream, which tells the GPU


def _register(target: str, *, may_be_captured: bool) -> None:
    def handle(text: bytes, buffers: list[int], stream: int, frame: Any) -> None:
        if (launcher := _launchers.get(key := (text, stream))) is None:
            launcher = _launchers.setdefault(key, _Launcher(text, stream, may_be_captured))
        launcher.launch(buffers, stream, frame)

    _ffi.register(target, handle, may_be_captured=may_be_captured)


_register(CAPTURED, may_be_captured=True)
_register(UNCAPTURED, may_be_captured=False)
