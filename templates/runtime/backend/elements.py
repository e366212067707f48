"""Moves the elements of backend attributes between Python and C."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from numbers import Real
from types import ModuleType
from typing import Any, NamedTuple

from .. import scalars
from ..addresses import is_on_host
from ..arguments import Arguments
from ..descriptor import Descriptor
from ..enums import Enum
from ..errors import CudnnError
from . import by_value
from .descriptor import BackendBase

_C_TYPES = {
    "BOOLEAN": "unsigned char",
    "CHAR": "unsigned char",
    "INT32": "int32_t",
    "INT64": "int64_t",
    "FLOAT": "float",
    "DOUBLE": "double",
    "VOID_PTR": "void *",
    "HANDLE": "void *",
    "BACKEND_DESCRIPTOR": "void *",
}
# Elements of exactly these Python types need no checks but cffi's.
_PLAIN_TYPES = {"BOOLEAN": bool, "CHAR": int, "INT32": int, "INT64": int, "FLOAT": float}
_UNCOUNTED_CAPACITY = 16  # for the few lists whose length cuDNN will not tell beforehand
_SPARE_ELEMENTS = 8  # some getters write eight bytes, whatever the type


class Stored(NamedTuple):
    """What was set, which the descriptor keeps alive."""

    type: Enum
    items: list[Any]
    buffers: list[Any]
    operands: dict[int, by_value.Operand]  # by position, where a Tensor was given for its id

    @property
    def holds_descriptors(self) -> bool:
        return self.type._name_ in ("BACKEND_DESCRIPTOR", "HANDLE")

    @staticmethod
    def data_type_of(descriptor: BackendBase) -> Enum | None:
        attribute = getattr(type(descriptor), "data_type", None)
        stored = descriptor._retained.get(attribute.key) if attribute else None
        return stored.items[0] if stored else None

    @staticmethod
    def operand_at(pack: BackendBase, index: int) -> by_value.Operand | None:
        for stored in pack._retained.values():
            if isinstance(stored, Stored) and index in stored.operands:
                return stored.operands[index]
        return None


class Schema:
    """One major's descriptor classes and attribute types."""

    def __init__(
        self,
        api: ModuleType,
        enums: ModuleType,
        classes: Mapping[str, type[BackendBase]],
        element_classes: Mapping[str, Any],
    ) -> None:
        self._base: type[BackendBase] = classes["Descriptor"]
        self._library = self._base._library
        self._ffi = self._library.ffi
        self._arguments = Arguments(self._library)
        self._handle: type[Descriptor] = api.Handle
        self.enums = enums
        self._by_name = classes
        self._element_classes = element_classes
        self._c_types = _C_TYPES | {
            name: "int" if issubclass(each, Enum) else str(each._c_type)
            for name, each in element_classes.items()
        }
        self._types: dict[str, Enum] = {}
        self.classes = {each._type: each for each in classes.values() if each._type is not None}

    def attribute_type(self, name: str) -> Enum:
        if (found := self._types.get(name)) is None:
            c_name = "BACKEND_DESCRIPTOR" if name in self._by_name else name
            found = self._types[name] = getattr(self.enums, f"CUDNN_TYPE_{c_name}")
        return found

    def create(self, descriptor_type: int) -> BackendBase:
        create = self._library.functions.cudnnBackendCreateDescriptor
        kind = self._member(descriptor_type, self.enums.BackendDescriptorType, "descriptor_type")
        cls = self.classes.get(kind, self._base)
        if cls._needs:
            self._library.require(cls._needs, f"backend.{cls.__name__}")
        cell = self._ffi.new("void **")
        if status := create(kind, cell):
            raise self._library.error(status, "cudnnBackendCreateDescriptor")
        return cls._own(cell[0])

    def set(self, descriptor: BackendBase, key: int, attribute_type: int, elements: Any) -> None:
        pointer = descriptor._open_pointer()
        key = self._member(key, self.enums.BackendAttributeName, "attribute")
        kind = self._member(attribute_type, self.enums.BackendAttributeType, "attribute_type")
        name = getattr(descriptor._attributes.get(key), "name", key._name_)
        values = _listed(elements, kind, name)
        stored = Stored(kind, values, [], {})
        if {*map(type, values)} != {_PLAIN_TYPES.get(kind._name_)}:
            values = [self._to_c(descriptor, key, stored, at, name) for at in range(len(values))]
        if stored.operands or getattr(descriptor._retained.get(key), "operands", None):
            by_value.require_no_data_yet(descriptor, key, name)
        array = self._arguments.array(values, self._c_type(kind), name)
        set_attribute = self._library.functions.cudnnBackendSetAttribute
        if status := set_attribute(pointer, key, kind, len(array), array):
            raise self._failure(status, "cudnnBackendSetAttribute", key)
        descriptor._retained[key] = stored

    def get(
        self,
        descriptor: BackendBase,
        key: int,
        attribute_type: int,
        count: int | None,
        element_class: type[BackendBase] | None,
    ) -> list[Any]:
        descriptor._open_pointer()
        key = self._member(key, self.enums.BackendAttributeName, "attribute")
        kind = self._member(attribute_type, self.enums.BackendAttributeType, "attribute_type")
        if attribute := descriptor._attributes.get(key):
            # cuDNN may write the attribute's real type over a buffer made for another.
            if kind not in [self.attribute_type(name) for name, _ in attribute.types]:
                raise TypeError(f"{key!r} is a {attribute.types[0][0]}, not {kind!r}")
            if kind._name_ == "BACKEND_DESCRIPTOR":
                if attribute.access == "write":  # asking can crash the library
                    raise ValueError(f"cuDNN cannot report {key!r}; read .{attribute.name}")
                element_class = self._descriptor_class(descriptor, key)
            if count is None and not attribute.types[0][1]:
                count = 1
        if kind._name_ == "BACKEND_DESCRIPTOR" and getattr(element_class, "_type", None) is None:
            raise ValueError(f"cuDNN fills descriptors that must exist: pass `kind` for {key!r}")
        if count is not None:
            return self._fetch(descriptor, key, kind, count, element_class)
        reported = self._count(descriptor, key, kind)
        try:
            return self._fetch(
                descriptor, key, kind, reported or _UNCOUNTED_CAPACITY, element_class
            )
        except CudnnError:
            if reported == 0:
                return []
            raise

    def _count(self, descriptor: BackendBase, key: Enum, kind: Enum) -> int | None:
        count = self._ffi.new("int64_t *")
        get_attribute = self._library.functions.cudnnBackendGetAttribute
        if status := get_attribute(descriptor._ptr, key, kind, 0, count, self._ffi.NULL):
            self._library.error(status, "")  # clears cuDNN's text, which the next error would show
            return None
        return int(count[0])

    def _fetch(
        self, descriptor: BackendBase, key: Enum, kind: Enum, capacity: int, element_class: Any
    ) -> list[Any]:
        capacity = self._arguments.capacity(capacity, "count")
        array = self._ffi.new(f"{self._c_type(kind)}[]", capacity + _SPARE_ELEMENTS)
        filled = []
        if kind._name_ == "BACKEND_DESCRIPTOR":
            filled = [self.create(element_class._type) for _ in range(capacity)]
            array[0:capacity] = [each._ptr for each in filled]
        count = self._ffi.new("int64_t *")
        get_attribute = self._library.functions.cudnnBackendGetAttribute
        if status := get_attribute(descriptor._ptr, key, kind, capacity, count, array):
            raise self._failure(status, "cudnnBackendGetAttribute", key)
        written = max(0, min(count[0], capacity))  # the count can exceed what was written
        if kind._name_ == "BACKEND_DESCRIPTOR":
            return [each._filled_by(descriptor) for each in filled[:written]]
        if kind._name_ == "CHAR":  # a compiled plan's text has 100,000 of them
            return list(array[0:written])
        return [self._from_c(descriptor, kind, each) for each in array[0:written]]

    def _to_c(
        self, descriptor: BackendBase, key: Enum, stored: Stored, index: int, name: str
    ) -> Any:
        """One element for cffi. The stored item becomes what must be kept alive for it."""
        item, type_name = stored.items[index], stored.type._name_
        if stored.holds_descriptors:
            if type_name == "HANDLE":
                item = self._arguments.checked(item, self._handle, name)
            else:
                item = self._descriptor_class(descriptor, key)._ready(item, name)
            stored.items[index] = item._view()
            return item._ptr
        attribute = descriptor._attributes.get(key)
        if type_name == "VOID_PTR":
            packed = None
            if attribute and attribute.host:
                packed = self._host_element(descriptor, item, name)
            elif attribute and attribute.tensors:
                packed = by_value.scalar_bytes(item, Stored.operand_at(descriptor, index), name)
            if packed is None:
                return self._arguments.device(item, name, nullable=True)
            stored.buffers.append(self._ffi.new("char[]", packed))
            return stored.buffers[-1]
        if attribute and attribute.tensors and isinstance(item, BackendBase):
            stored.operands[index] = by_value.operand_of(item, name)
            item = stored.items[index] = stored.operands[index].unique_id
        if (element_class := self._element_classes.get(type_name)) is None:
            if type_name == "BOOLEAN" and item not in (False, True):
                raise TypeError(f"{name} must be a bool, not {item!r}")
            if isinstance(item, Enum):
                raise TypeError(f"{name} must be a number, not {item!r}")
            return item
        if issubclass(element_class, Enum):
            stored.items[index] = self._member(item, element_class, name)
            return stored.items[index]
        stored.buffers.append(self._arguments.instance(item, element_class, name)._to_c())
        return stored.buffers[-1][0]

    def _from_c(self, descriptor: BackendBase, kind: Enum, value: Any) -> Any:
        if element_class := self._element_classes.get(kind._name_):
            return element_class._from_c(value)
        if kind._name_ == "HANDLE":
            handle = self._ffi.cast(self._handle._c_type, value)
            return self._handle._borrow_from(descriptor, handle) if handle else None
        if kind._name_ == "VOID_PTR":
            return int(self._ffi.cast("uintptr_t", value))
        return bool(value) if kind._name_ == "BOOLEAN" else value

    def _host_element(self, descriptor: BackendBase, item: Any, name: str) -> bytes:
        data_type = Stored.data_type_of(descriptor)
        if isinstance(item, Real) and data_type is not None:
            packed = scalars.pack_element(item, data_type, name)
        elif not isinstance(item, Real) or hasattr(item, "dtype"):
            packed = self._ffi.buffer(self._arguments.host_buffer(item, name))[:]
        else:
            raise TypeError(f"nothing says the type of {name}; pass a NumPy scalar or bytes")
        return packed.ljust(scalars.ELEMENT_BYTES, b"\0")

    def _descriptor_class(self, descriptor: BackendBase, key: Enum) -> type[BackendBase]:
        attribute = descriptor._attributes.get(key)
        for name, _ in attribute.types if attribute else ():
            if name in self._by_name:
                return self._by_name[name]
        return self._base

    def _c_type(self, kind: Enum) -> str:
        if (c_type := self._c_types.get(kind._name_)) is None:
            raise ValueError(
                f"the C type of {kind!r} is not known; add it to an overlay's "
                "`backend_types` and regenerate, or call through `lib`"
            )
        return c_type

    def _member(self, value: Any, kind: type[Enum], name: str) -> Enum:
        if type(value) is kind and value._refusal is None:
            return value
        checked = self._arguments.enum(value, kind, name)
        return checked if isinstance(checked, Enum) else kind._from_c(checked)

    def _failure(self, status: int, function: str, key: Enum) -> CudnnError:
        error = self._library.error(status, function)
        error.add_note(f"The attribute was {key!r}.")
        return error


def _listed(elements: Any, kind: Enum, name: str) -> list[Any]:
    if type(elements) is list:
        return list(elements)
    if kind._name_ == "CHAR":
        if not isinstance(elements, (str, bytes, bytearray, list)):
            raise TypeError(f"{name} must be text or bytes, not {type(elements).__name__}")
        return list(elements.encode() if isinstance(elements, str) else elements)
    if kind._name_ == "VOID_PTR" and _is_one_array(elements):
        return [elements]
    if hasattr(elements, "tolist"):
        elements = elements.tolist()
    return list(elements) if isinstance(elements, Iterable) else [elements]


def _is_one_array(elements: Any) -> bool:
    """True for the memory that one pointer stands for, and not for a host array of addresses."""
    if isinstance(elements, (bytes, bytearray)):
        return True
    if not hasattr(elements, "__dlpack_device__"):  # a NumPy scalar must keep its type
        return hasattr(elements, "__cuda_array_interface__") or getattr(elements, "shape", 0) == ()
    return not (is_on_host(elements) and str(elements.dtype).endswith("int64"))
