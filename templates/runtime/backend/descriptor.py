"""The base of backend descriptors: set attributes, finalize, then get attributes."""

from __future__ import annotations

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, ClassVar, Self

from ..descriptor import Descriptor
from ..enums import Enum
from ..errors import BadParamError, CudnnError, NotSupportedError
from .crashes import refuse_known_crash

if TYPE_CHECKING:
    from .attribute import Attribute
    from .elements import Schema

_FINALIZED = "finalized"  # a key of `_retained`, which all views of one C object share


class BackendBase(Descriptor):
    """A descriptor of the backend API. It keeps alive all that was set on it."""

    __slots__ = ()

    _package: ClassVar[str]
    _type: ClassVar[Enum | None] = None
    _needs: ClassVar[str | None] = None
    _needs_one_of: ClassVar[tuple[str, ...]] = ()
    _attributes: ClassVar[dict[int, Attribute[Any, Any]]] = {}
    _scales: ClassVar[tuple[Attribute[Any, Any], ...]] = ()  # those that are blending factors

    def __init__(self, descriptor_type: int) -> None:
        created = self._create(descriptor_type)
        if not isinstance(created, type(self)):
            raise TypeError(f"{descriptor_type!r} is no type of backend.{type(self).__name__}")
        self.__class__ = type(created)  # whose checks keep cuDNN from crashing
        self._become(created)

    @classmethod
    def borrow(cls, pointer: Any) -> Self:
        """Wrap a finalized descriptor that other code owns."""
        borrowed = super().borrow(pointer)
        borrowed._retained[_FINALIZED] = True
        return borrowed

    @property
    def finalized(self) -> bool:
        """Whether cuDNN has checked and frozen the attributes."""
        return _FINALIZED in self._retained

    def set(self, attribute: int, attribute_type: int, elements: object) -> None:
        """Set any attribute, typed or not, to one value or a sequence of them."""
        self._schema().set(self, attribute, attribute_type, elements)

    def get(
        self,
        attribute: int,
        attribute_type: int,
        count: int | None = None,
        *,
        kind: type[BackendBase] | None = None,
    ) -> list[Any]:
        """Get at most `count` elements of any attribute. `kind` is the class of descriptors."""
        return self._schema().get(self, attribute, attribute_type, count, kind)

    def finalize(self) -> Self:
        """Check the attributes and freeze them. Finalizing again does nothing."""
        pointer = self._open_pointer()
        if self.finalized:
            return self
        kind, needed = type(self), self._needs_one_of
        if needed and not any(getattr(kind, name).is_set(self) for name in needed):
            names = " or ".join(needed)
            raise ValueError(f"set {names} before finalizing a backend.{kind.__name__}")
        refuse_known_crash(self)
        for attribute in self._scales:
            attribute.match_precision(self)
        if status := self._library.functions.cudnnBackendFinalize(pointer):
            raise self._with_unset_attributes(self._library.error(status, "cudnnBackendFinalize"))
        self._retained[_FINALIZED] = True
        return self

    def _with_unset_attributes(self, error: CudnnError) -> CudnnError:
        """For a missing attribute, cuDNN reports a failed assertion or a bare "not supported"."""
        unset = [
            each.name
            for each in self._attributes.values()
            if each.access != "read" and not each.is_set(self)
        ]
        is_bare_refusal = isinstance(error, NotSupportedError) and not error.detail
        if unset and (isinstance(error, BadParamError) or is_bare_refusal):
            kind = f"backend.{type(self).__name__}"
            error.args = (f"{error}\nThis {kind} may need what was not set: {', '.join(unset)}.",)
        return error

    @classmethod
    @cache
    def _schema(cls) -> Schema:
        schema: Schema = import_module(".backend", cls._package)._SCHEMA
        return schema

    @classmethod
    def _create(cls, descriptor_type: int) -> Self:
        """A new descriptor, of the generated class for its type where there is one."""
        created: Any = cls._schema().create(descriptor_type)
        return created  # type: ignore[no-any-return]

    def _initialize(self, finalize: bool | None, **values: object) -> None:
        assert self._type is not None
        self._become(self._create(self._type))
        for name, value in values.items():
            if value is not None:
                setattr(self, name, value)
        if finalize or (finalize is None and self._retained):
            self.finalize()

    def _filled_by(self, owner: BackendBase) -> Self:
        """Note that a getter has filled this descriptor, which may point into its owner."""
        self._retained[_FINALIZED] = True
        self._retain("owner", owner)
        return self

    @classmethod
    def _finalized_pointer(cls, value: object, descriptor_type: Enum, name: str) -> Any:
        kind = cls._schema().classes[descriptor_type]
        return kind._ready(value, name)._ptr

    @classmethod
    def _ready(cls, value: object, name: str) -> Self:
        """`value`, if cuDNN can be given it: a wrong or unfinished descriptor can crash it."""
        if not isinstance(value, cls):
            raise TypeError(f"{name} must be a backend.{cls.__name__}, not {type(value).__name__}")
        if value.closed:
            raise ValueError(f"{name} is a closed {cls.__name__}; make a new one")
        if not value.finalized:
            raise ValueError(f"{name} is not finalized; call its finalize() first")
        return value

    def _summary(self) -> str:
        values = [
            f"{a.name}={a.summary(self)}" for a in self._attributes.values() if a.is_set(self)
        ]
        return ", ".join([*values, "finalized" if self.finalized else "not finalized"])
