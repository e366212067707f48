"""Reads a call's arrays, each through its framework."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any

from .._adapters import framework_of, numpy, stream_from
from .._adapters.base import Framework, Runtime, Session, Stream, View
from .._adapters.driver import require_gpu
from .._core.operation import Operation
from .._core.outputs import aliased_inputs
from . import capture_state


class Operands:
    def __init__(self, operation: Operation, arrays: Sequence[Any], stream: object) -> None:
        may_be_absent = (*operation.optional, *operation.outputs)
        named = list(zip(operation.arrays, arrays, strict=True))
        self.frameworks = [
            None if array is None and name in may_be_absent else framework_of(array, name)
            for name, array in named
        ]
        given = [(f, *pair) for f, pair in zip(self.frameworks, named, strict=True) if f]
        self.lead = given[0][0]  # the results are of its kind
        self.driver, array = _driving([(framework, array) for framework, _, array in given])
        if state := capture_state.current.state:
            state.see((framework, name) for framework, name, _ in given)
        if self.driver is not numpy.FRAMEWORK:
            require_gpu()
        self.stream = _launch_stream(self.driver, array, stream)
        self.views = [
            framework.view(array, name, self.stream) if framework else None
            for framework, (name, array) in zip(self.frameworks, named, strict=True)
        ]
        self.layouts = tuple(view and view.layout for view in self.views)
        self.device = _common_device(operation, self.views)  # None if no array says
        self.aliased = _aliased(operation, self.views)

    def present(self) -> Iterator[tuple[int, Framework, View]]:
        for slot, (framework, view) in enumerate(zip(self.frameworks, self.views, strict=True)):
            if framework and view:
                yield slot, framework, view


def session_for(arrays: Sequence[Any], stream: object) -> AbstractContextManager[Session]:
    """The device and stream that a call on these arrays would use."""
    framework, array = _driving([(framework_of(a, "x"), a) for a in arrays if a is not None])
    require_gpu()
    launch = _launch_stream(framework, array, stream)
    runtime, device = framework.runtime(), framework.device_of(array)
    return runtime.session(runtime.current_device() if device is None else device, launch)


def runtime_for(arrays: Sequence[Any]) -> Runtime:
    """The one that would allocate the scratch memory of a call on these arrays."""
    return _driving([(framework_of(a, "x"), a) for a in arrays if a is not None])[0].runtime()


def _driving(given: Sequence[tuple[Framework, Any]]) -> tuple[Framework, Any]:
    """The first array on the GPU, whose framework allocates scratch memory and names the stream."""
    return next((pair for pair in given if pair[0] is not numpy.FRAMEWORK), given[0])


def _launch_stream(framework: Framework, array: Any, given: object) -> Stream:
    """A capture has one stream, whatever a call asks for."""
    if captured := capture_state.captured_stream():
        return captured
    return framework.stream_of(array) if given is None else stream_from(given)


def _common_device(operation: Operation, views: Sequence[View | None]) -> int | None:
    named = zip(operation.arrays, views, strict=True)
    devices = {
        view.device: name
        for name, view in reversed(list(named))
        if view and view.device is not None
    }
    if len(devices) > 1:
        places = " but ".join(f"{name} is on GPU {device}" for device, name in devices.items())
        raise ValueError(f"{places}; move them to one device")
    return next(iter(devices), None)


def _aliased(operation: Operation, views: Sequence[View | None]) -> tuple[int, ...]:
    """Host and device arrays share one address space, so they can be checked together."""
    places = [
        (None, 0)
        if view is None
        else numpy.where_it_lies(view)
        if view.on_host
        else (view.layout, view.address)
        for view in views
    ]
    layouts, addresses = zip(*places, strict=True)
    return aliased_inputs(operation, layouts, addresses)
