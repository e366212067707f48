"""Host scalars in a variant pack, for tensors that cuDNN takes by value.

cuDNN reads such a scalar as the tensor's data type, and a pack knows tensors only by their ids. So
a number is taken only where its type is certain: the `Tensor` stands in place of its id, or the
number's own type was chosen on purpose.
"""

from __future__ import annotations

import math
from importlib import import_module
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, NamedTuple

from _cffi_backend import FFI

from .. import scalars
from ..addresses import is_on_host
from ..enums import Enum

if TYPE_CHECKING:
    from .descriptor import BackendBase

_DEFAULT_ITEMSIZE = 8  # what arithmetic on Python's numbers gives in NumPy


class Operand(NamedTuple):
    """What a pack needs to know of a `Tensor`."""

    unique_id: int
    data_type: Enum
    is_by_value: bool


def operand_of(tensor: BackendBase, name: str) -> Operand:
    # By C's names, since an overlay can change all others.
    c = import_module("._enums", tensor._package)
    tensor._schema().classes[c.CUDNN_BACKEND_TENSOR_DESCRIPTOR]._ready(tensor, name)
    (unique_id,) = tensor.get(c.CUDNN_ATTR_TENSOR_UNIQUE_ID, c.CUDNN_TYPE_INT64)
    (data_type,) = tensor.get(c.CUDNN_ATTR_TENSOR_DATA_TYPE, c.CUDNN_TYPE_DATA_TYPE)
    (is_by_value,) = tensor.get(c.CUDNN_ATTR_TENSOR_IS_BY_VALUE, c.CUDNN_TYPE_BOOLEAN)
    return Operand(unique_id, data_type, is_by_value)


def require_no_data_yet(pack: BackendBase, key: Enum, name: str) -> None:
    """Data is converted as it is set, so tensors that come later would find it misread."""
    for each in pack._attributes.values():
        if each.tensors and each.key != key and each.is_set(pack):
            raise ValueError(
                f"set {name} before {each.name}, since its tensors say how to read the data"
            )


def scalar_bytes(item: Any, operand: Operand | None, name: str) -> bytes | None:
    """The bytes of a host scalar, or None where `item` stands for an address."""
    if isinstance(item, FFI.CData) or (operand and not operand.is_by_value):
        return None
    if isinstance(item, bytes):
        return item.ljust(scalars.ELEMENT_BYTES, b"\0")
    if operand:
        return scalars.pack_element(_number(item, name), operand.data_type, name)
    is_numpy = hasattr(item, "__array_interface__") and item.shape == ()
    if is_numpy and item.itemsize < _DEFAULT_ITEMSIZE:
        return bytes(item[()].tobytes()).ljust(scalars.ELEMENT_BYTES, b"\0")
    if (is_numpy or isinstance(item, Real)) and not isinstance(item, Integral):
        raise TypeError(
            f"{name} holds {item!r}, but nothing says which data type its tensor has. Put the "
            "Tensor itself in unique_ids, or pass a scalar such as numpy.float32."
        )
    return None


def _number(item: Any, name: str) -> Any:
    if is_on_host(item) and math.prod(item.shape) == 1:
        return item.item()
    if not isinstance(item, Real):
        raise TypeError(
            f"{name} must hold a number on the host for a by-value tensor, "
            f"not {type(item).__name__}"
        )
    return item
