"""Ownership of cuDNN's opaque objects.

A C object lives as long as its cffi pointer, which destroys it. Whatever needs the object holds
that pointer: its Python descriptor, a call in flight, or another descriptor that retains it.
So `close()` only lets go, and nothing can be freed twice or while in use.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Callable, Hashable
from typing import Any, ClassVar, NoReturn, Self

from .errors import CudnnError
from .library import Library
from .scalars import integer


class _Destructor:
    """Destroys a C object, and only then lets go of what that object retains."""

    __slots__ = ("_function", "_in_array", "_library", "_pid", "_retained")

    def __init__(self, library: Library, function: str, in_array: bool, retained: object) -> None:
        self._library = library
        self._function = function
        self._in_array = in_array
        self._retained = retained
        self._pid = os.getpid()

    def __call__(
        self,
        pointer: Any,
        exiting: Callable[[], bool] = sys.is_finalizing,  # module globals are gone by then
    ) -> None:
        # At exit CUDA may be gone already, and a forked child must not touch its parent's GPU.
        if exiting() or os.getpid() != self._pid:
            return
        destroy = getattr(self._library.functions, self._function)
        if code := destroy([pointer], 1) if self._in_array else destroy(pointer):
            raise self._library.error(code, self._function)


class Descriptor:
    """Owns a cuDNN object until `close()`, the end of a `with` block, or garbage collection."""

    __slots__ = ("__weakref__", "_identity", "_ptr", "_retained")

    _library: ClassVar[Library]
    _c_type: ClassVar[str]
    _destroy: ClassVar[str]
    _destroy_takes_array: ClassVar[bool] = False
    _describe: ClassVar[Callable[[Any], Any] | None] = None  # the getter that `repr` shows

    _ptr: Any
    _identity: object
    _retained: dict[Hashable, Any]

    def __init__(self) -> None:
        raise TypeError(f"cuDNN has no call that creates a {type(self).__name__}; use `borrow`")

    @classmethod
    def borrow(cls, pointer: Any) -> Self:
        """Wrap an object that other code owns, given its address or cffi pointer."""
        if hasattr(pointer, "__float__"):  # a cast would truncate
            pointer = integer(pointer, "pointer")
        borrowed = cls._library.ffi.cast(cls._c_type, pointer)
        if not borrowed:
            raise ValueError(f"cannot borrow a {cls.__name__} from a NULL pointer")
        cls._library.load()
        return cls._holding(borrowed, {})

    @property
    def ptr(self) -> Any:
        """The cffi pointer, for calls through `lib`. It is valid while this object is open."""
        return self._library.ffi.cast(self._c_type, self._open_pointer())

    @property
    def closed(self) -> bool:
        """Whether `close` has been called, after which it cannot be used."""
        return self._ptr is None

    def close(self) -> None:
        """Destroy the object now, or once no other descriptor retains it. Safe to repeat."""
        self._ptr = None
        self._retained = {}

    def __enter__(self) -> Self:
        self._open_pointer()
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __eq__(self, other: object) -> bool:
        """True for two views of one C object, such as a descriptor and a getter's result."""
        return isinstance(other, Descriptor) and self._identity is other._identity

    def __hash__(self) -> int:
        return hash(self._identity)

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"a {type(self).__name__} cannot be copied or pickled; make a new one")

    def __repr__(self) -> str:
        state = "closed" if getattr(self, "_ptr", None) is None else self._summary()
        return f"<{type(self).__name__} {state}>"

    def _summary(self) -> str:
        describe = type(self)._describe
        if describe is None:
            return hex(int(self._library.ffi.cast("uintptr_t", self._ptr)))
        try:
            fields = describe(self)._asdict()
        except CudnnError:
            return "not set"
        return ", ".join(f"{name}={value!r}" for name, value in fields.items())

    def _open_pointer(self) -> Any:
        if (pointer := self._ptr) is None:
            raise ValueError(f"this {type(self).__name__} is closed; make a new one")
        return pointer

    @classmethod
    def _holding(cls, pointer: Any, retained: dict[Hashable, Any]) -> Self:
        self = cls.__new__(cls)
        self._ptr, self._retained, self._identity = pointer, retained, object()
        return self

    @classmethod
    def _own(cls, pointer: Any) -> Self:
        """Take charge of an object that cuDNN has just created."""
        retained: dict[Hashable, Any] = {}
        destructor = _Destructor(cls._library, cls._destroy, cls._destroy_takes_array, retained)
        return cls._holding(cls._library.ffi.gc(pointer, destructor), retained)

    def _become(self, other: Descriptor) -> None:
        self._ptr, self._retained, self._identity = other._ptr, other._retained, other._identity

    def _view(self) -> Self:
        """The same C object under a descriptor that closes on its own."""
        view = type(self).__new__(type(self))
        view._become(self)
        return view

    def _retain(self, slot: Hashable, value: object) -> None:
        """Keep `value` alive for as long as the C object points to it."""
        if value is not None:  # given NULL, a setter may keep the pointer that it has
            self._retained[slot] = value._view() if isinstance(value, Descriptor) else value

    def _disown(self) -> None:
        """Forget the C object: cuDNN has taken it over."""
        self._library.ffi.gc(self._ptr, None)
        self.close()

    @classmethod
    def _borrow_from(cls, owner: Descriptor, pointer: Any) -> Self:
        """A view of an object that `owner` retains or owns. It is safe after `owner` closes."""
        for retained in owner._retained.values():
            if isinstance(retained, cls) and retained._ptr == pointer:
                return retained._view()
        # The default argument is what keeps the owner alive.
        return cls._holding(cls._library.ffi.gc(pointer, lambda _, held=owner._ptr: None), {})
