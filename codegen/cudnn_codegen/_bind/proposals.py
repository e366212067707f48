"""The likeliest overlay entry for a pointer that nothing classifies, for a person to check."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from .._model import CType, Signature
from .ctypes import Kind, Resolved
from .scope import Scope

_ANY_ADDRESS = "{role: device, nullable: true}  # any address, passed as it is"


def proposal(scope: Scope, c_type: CType, lengths: Sequence[str]) -> str:
    """Always an entry that fits the C type. `lengths` are the function's plain integer inputs."""
    kind = scope.types.resolve(c_type)
    if not kind.depth:
        if kind.kind is not Kind.CALLBACK:
            return "value  # or destroyed"
        usable = is_adaptable(scope, scope.types.callbacks[kind.name].signature)
        return "callback" if usable else '"null"  # Python cannot stand for this callback'
    if (kind.kind, kind.depth) == (Kind.VOID, 1):
        return "device  # or scale, element, host"
    item = replace(kind, depth=kind.depth - 1)
    is_struct = (item.kind, item.depth) == (Kind.RECORD, 0) and item.name in scope.proposed_structs
    is_handle = (item.kind, item.depth) == (Kind.HANDLE, 0)
    if not (is_struct or is_handle or scope.can_read(item)):
        return _ANY_ADDRESS
    if kind.const:
        if item.kind is Kind.RECORD and not c_type.array:
            return "struct"
        if item.depth or item.kind in (Kind.RECORD, Kind.CUDA_OBJECT):
            return _ANY_ADDRESS
        length = f"{{role: array, length: {lengths[0]}}}" if lengths else "array"
        return f"{length}  # or device"
    if is_handle:
        return f"{_ANY_ADDRESS}; or created, borrowed"
    if not c_type.array:
        return "out  # one value; or device, out_array"
    capacity = c_type.array[0] or next(iter(lengths), None)
    if capacity and not item.depth and item.kind is not Kind.CUDA_OBJECT:
        return f"{{role: out_array, capacity: {capacity}}}  # or device"
    return "device  # or out_array"


def is_adaptable(scope: Scope, signature: Signature) -> bool:
    """Whether a Python function can stand for a callback of this signature."""
    kinds = [scope.types.resolve(each.type) for each in signature.parameters]
    returns_nothing = signature.result.declare() == "void"
    return returns_nothing and not signature.variadic and all(_is_passed(scope, e) for e in kinds)


def _is_passed(scope: Scope, kind: Resolved) -> bool:
    if kind.kind is Kind.RECORD:
        return kind.depth <= 1 and kind.name in scope.structs
    return (kind.name, kind.depth) == ("char", 1) or scope.can_read(kind)
