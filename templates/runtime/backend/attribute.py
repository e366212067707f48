"""A typed attribute of a backend descriptor class."""

from __future__ import annotations

from typing import Any, Generic, Literal, Self, TypeVar, overload

from ..descriptor import Descriptor
from ..enums import Enum
from .descriptor import BackendBase
from .elements import Stored

Got = TypeVar("Got")
Taken = TypeVar("Taken")


class Attribute(Generic[Got, Taken]):
    """Each of `types` is an attribute type's name or a descriptor class's, with [] for a list.

    Setting uses the first type that fits the value. Getting asks cuDNN, unless the value is a
    descriptor that was set here, or cuDNN cannot give it back: then it is what was set.
    """

    def __init__(
        self,
        key: Enum,
        *types: str,
        access: Literal["read", "write", "both"] = "both",
        binary: bool = False,
        host: bool = False,
        tensors: bool = False,
    ) -> None:
        self.key = key
        self.types = [(each.removesuffix("[]"), each.endswith("[]")) for each in types]
        self.access = access
        self.binary = binary
        self.host = host
        self.tensors = tensors
        self._is_scale = types == ("FLOAT", "DOUBLE")

    def __set_name__(self, owner: type[BackendBase], name: str) -> None:
        self.name = name
        owner._attributes = {**owner._attributes, self.key: self}
        if self._is_scale:
            owner._scales = (*owner._scales, self)

    @overload
    def __get__(self, descriptor: None, owner: type) -> Self: ...
    @overload
    def __get__(self, descriptor: BackendBase, owner: type) -> Got: ...
    def __get__(self, descriptor: BackendBase | None, owner: type) -> Any:
        if descriptor is None:
            return self
        descriptor._open_pointer()
        schema = descriptor._schema()
        type_name, many = self.types[0]
        stored: Stored | None = descriptor._retained.get(self.key)
        items: list[Any]
        if stored and (self.access == "write" or self.host or stored.holds_descriptors):
            items = [
                each._view() if isinstance(each, Descriptor) else each for each in stored.items
            ]
        elif self.access == "write":
            raise AttributeError(f"{self.name} has not been set, and cuDNN cannot report it")
        else:
            kind = stored.type if stored and self._is_scale else schema.attribute_type(type_name)
            items = schema.get(descriptor, self.key, kind, None if many else 1, None)
        if type_name == "CHAR":
            return bytes(items) if self.binary else bytes(items).rstrip(b"\0").decode()
        return items if many else next(iter(items), None)

    def __set__(self, descriptor: BackendBase, value: Taken) -> None:
        if self.access == "read":
            raise AttributeError(f"{self.name} is read-only: cuDNN works it out")
        schema = descriptor._schema()
        first_error = None
        for type_name, many in self.types:
            try:
                elements = value if many else [value]
                schema.set(descriptor, self.key, schema.attribute_type(type_name), elements)
                return
            except TypeError as error:
                first_error = first_error or error
        assert first_error is not None
        raise first_error

    def is_set(self, descriptor: BackendBase) -> bool:
        return self.key in descriptor._retained

    def summary(self, descriptor: BackendBase) -> str:
        stored: Stored = descriptor._retained[self.key]
        if stored.type._name_ == "CHAR":
            return f"<{len(stored.items)} bytes>"
        shown = ", ".join(
            f"<{type(each).__name__}>" if isinstance(each, Descriptor) else repr(each)
            for each in stored.items
        )
        return f"[{shown}]" if self.types[0][1] else shown

    def match_precision(self, descriptor: BackendBase) -> None:
        """Set a blending factor again as a double, if the operation's tensors hold doubles."""
        stored: Stored | None = descriptor._retained.get(self.key)
        if stored and _has_double_tensor(descriptor):
            schema = descriptor._schema()
            schema.set(descriptor, self.key, schema.attribute_type("DOUBLE"), stored.items)


def _has_double_tensor(operation: BackendBase) -> bool:
    return any(
        (data_type := Stored.data_type_of(each)) is not None and data_type._name_ == "DOUBLE"
        for stored in operation._retained.values()
        if isinstance(stored, Stored)
        for each in stored.items
        if isinstance(each, BackendBase)
    )
