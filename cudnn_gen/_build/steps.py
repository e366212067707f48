"""A step is one cuDNN call, whose addresses are filled in later."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from cudnn_bindings import v9 as cudnn

from .._layout import Layout

# A call's addresses are its arrays', then its values, then these two.
RESERVE_SLOT, SCRATCH_SLOT = -2, -1
WORKSPACE = object()  # an argument that stands for the workspace, which follows the temporaries

Resolve = Callable[[Any], Any]


class Value(NamedTuple):
    """A number that may change from call to call without a new plan."""

    slot: int


# A C function, its arguments, and its name. A plain tuple unpacks fastest.
Bound = tuple[Any, tuple[Any, ...], str]


class Call:
    """An argument may be a layout, a descriptor, a Value, WORKSPACE, or what cffi takes."""

    def __init__(self, name: str, arguments: Sequence[Any], target: Layout | None) -> None:
        self.targets = [target] if target else [a for a in arguments if isinstance(a, Layout)]
        self._name = name
        self._function = getattr(cudnn.lib, name)
        self._descriptors = [each for each in arguments if hasattr(each, "ptr")]
        self._arguments = [
            cudnn.ffi.NULL if each is None else getattr(each, "ptr", each) for each in arguments
        ]
        self._varying = [
            (index, each)
            for index, each in enumerate(arguments)
            if isinstance(each, (Layout, Value)) or each is WORKSPACE
        ]

    def bind(self, resolve: Resolve) -> Bound:
        """With all arguments but the handle."""
        arguments = self._arguments.copy()
        for index, each in self._varying:
            arguments[index] = resolve(each)
        return self._function, tuple(arguments), self._name


class Execute:
    """Runs a backend plan. Each new address needs a variant pack, so `lib` makes them."""

    def __init__(self, plan: Any, operands: Sequence[Layout]) -> None:
        self._plan = plan
        self._pointer = plan.ptr
        self._operands = self.targets = operands
        self._unique_ids = cudnn.ffi.new("int64_t[]", list(range(1, len(operands) + 1)))

    def bind(self, resolve: Resolve) -> Bound:
        ffi, lib, count = cudnn.ffi, cudnn.lib, len(self._operands)
        cell = ffi.new("void **")
        cudnn.check(lib.cudnnBackendCreateDescriptor(_PACK, cell), "cudnnBackendCreateDescriptor")
        pack = ffi.gc(cell[0], lib.cudnnBackendDestroyDescriptor)
        set_attribute, cell[0] = lib.cudnnBackendSetAttribute, resolve(WORKSPACE)
        pointers = ffi.new("void *[]", [resolve(each) for each in self._operands])
        status = (
            set_attribute(pack, _UNIQUE_IDS, _INT64, count, self._unique_ids)
            or set_attribute(pack, _DATA_POINTERS, _POINTER, count, pointers)
            or set_attribute(pack, _PACK_WORKSPACE, _POINTER, 1, cell)
        )
        cudnn.check(status, "cudnnBackendSetAttribute")
        cudnn.check(lib.cudnnBackendFinalize(pack), "cudnnBackendFinalize")
        return lib.cudnnBackendExecute, (self._pointer, pack), "cudnnBackendExecute"


Step = Call | Execute

_PACK = cudnn.CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR
_UNIQUE_IDS = cudnn.CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS
_DATA_POINTERS = cudnn.CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS
_PACK_WORKSPACE = cudnn.CUDNN_ATTR_VARIANT_PACK_WORKSPACE
_INT64, _POINTER = cudnn.CUDNN_TYPE_INT64, cudnn.CUDNN_TYPE_VOID_PTR
