"""A step is one call, whose addresses and scalars are filled in at the launch."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol

from cudnn_bindings import v9 as cudnn

from .._core.dtypes import FLOAT32, FLOAT64, INT8, INT32, INT64, DType
from .._core.layout import Layout
from .._core.scalars import Number, Scalar, Scalars

# A launch's addresses are its arrays', and then these two.
RESERVE_SLOT, SCRATCH_SLOT = -2, -1
WORKSPACE = object()  # an argument that stands for the workspace, which follows the temporaries
HANDLE, STREAM = object(), object()  # likewise for the launch's handle, and its stream's address

_C_TYPES = {FLOAT32: "float", FLOAT64: "double", INT8: "int8_t", INT32: "int32_t", INT64: "int64_t"}

Resolve = Callable[[Any], Any]  # from an operand to what cffi takes
# A C function, its arguments, and its name. A plain tuple unpacks fastest.
Bound = tuple[Any, tuple[Any, ...], str]


class Step(Protocol):
    @property
    def targets(self) -> Sequence[Layout]:
        """What it may write."""

    def bind(self, resolve: Resolve) -> Bound: ...


class HostNumber(NamedTuple):
    """A pointer to a number on the host, which cuDNN reads while it launches."""

    value: Number
    dtype: DType

    def pointer(self, scalars: Scalars) -> Any:
        value = scalars[self.value.index] if isinstance(self.value, Scalar) else self.value
        value = value if self.dtype.is_float else int(value)
        return cudnn.ffi.new(f"{_C_TYPES[self.dtype]} *", value)


class Call:
    """One of the classic calls.

    An argument may be a layout, a descriptor, a Scalar, a HostNumber, WORKSPACE, or whatever cffi
    takes.
    """

    def __init__(self, name: str, arguments: Sequence[Any], target: Layout | None) -> None:
        self.targets = [target] if target else [a for a in arguments if isinstance(a, Layout)]
        self._name = name
        self._function = getattr(cudnn.lib, name)
        self._descriptors = [each for each in arguments if hasattr(each, "ptr")]
        self._arguments = [_fixed(each) for each in arguments]
        self._varying = [
            (index, each)
            for index, each in enumerate(self._arguments)
            if isinstance(each, (Layout, Scalar, HostNumber)) or each is WORKSPACE
        ]

    def bind(self, resolve: Resolve) -> Bound:
        arguments = self._arguments.copy()
        for index, each in self._varying:
            arguments[index] = resolve(each)
        return self._function, (resolve(HANDLE), *arguments), self._name


def _fixed(argument: Any) -> Any:
    """As cffi takes it, if it is the same at every launch."""
    if isinstance(argument, HostNumber) and not isinstance(argument.value, Scalar):
        return argument.pointer(())
    return cudnn.ffi.NULL if argument is None else getattr(argument, "ptr", argument)


class Routine:
    """A Python function that makes launches of its own, for work that no fixed list of calls does.

    It takes the address of each layout, the value of each Scalar, and 0 for None.
    """

    def __init__(
        self, function: Callable[..., None], arguments: Sequence[Any], targets: Sequence[Layout]
    ) -> None:
        self.targets = targets
        self._function, self._arguments = function, arguments

    def bind(self, resolve: Resolve) -> Bound:
        def value(argument: Any) -> Any:
            if isinstance(argument, Layout):
                return int(cudnn.ffi.cast("uintptr_t", resolve(argument)))
            return resolve(argument) if isinstance(argument, Scalar) else argument or 0

        return self._run, tuple(map(value, self._arguments)), "a routine"

    def _run(self, *arguments: Any) -> int:
        self._function(*arguments)
        return 0


class Execute:
    """Runs a backend plan. Each new address needs a variant pack, so `lib` makes them."""

    def __init__(
        self, plan: Any, operands: Sequence[Layout | HostNumber], targets: Sequence[Layout]
    ) -> None:
        self.targets = targets
        self._plan = plan
        self._pointer = plan.ptr
        self._operands = operands
        self._unique_ids = cudnn.ffi.new("int64_t[]", list(range(1, len(operands) + 1)))

    def bind(self, resolve: Resolve) -> Bound:
        ffi, lib, count = cudnn.ffi, cudnn.lib, len(self._operands)
        cell, pointers = ffi.new("void **"), [resolve(each) for each in self._operands]
        cudnn.check(lib.cudnnBackendCreateDescriptor(_PACK, cell), "cudnnBackendCreateDescriptor")
        # The destructor keeps the host numbers alive for as long as the pack points to them.
        pack = ffi.gc(cell[0], lambda pack, kept=pointers: lib.cudnnBackendDestroyDescriptor(pack))
        set_attribute, cell[0] = lib.cudnnBackendSetAttribute, resolve(WORKSPACE)
        status = (
            set_attribute(pack, _UNIQUE_IDS, _INT64, count, self._unique_ids)
            or set_attribute(pack, _DATA_POINTERS, _POINTER, count, ffi.new("void *[]", pointers))
            or set_attribute(pack, _PACK_WORKSPACE, _POINTER, 1, cell)
        )
        cudnn.check(status, "cudnnBackendSetAttribute")
        cudnn.check(lib.cudnnBackendFinalize(pack), "cudnnBackendFinalize")
        arguments = (resolve(HANDLE), self._pointer, pack)
        return lib.cudnnBackendExecute, arguments, "cudnnBackendExecute"


_PACK = cudnn.CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR
_UNIQUE_IDS = cudnn.CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS
_DATA_POINTERS = cudnn.CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS
_PACK_WORKSPACE = cudnn.CUDNN_ATTR_VARIANT_PACK_WORKSPACE
_INT64, _POINTER = cudnn.CUDNN_TYPE_INT64, cudnn.CUDNN_TYPE_VOID_PTR
