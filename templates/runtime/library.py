"""One major's view of the loaded library: its functions, what it lacks, and its errors."""

from __future__ import annotations

import os
import threading
from importlib import import_module
from typing import Any, NamedTuple

from .enums import Enum
from .errors import CudnnError, LibraryError, VersionError, error_class

Version = tuple[int, int, int]

_MAX_ERROR_TEXT = 8192


class Difference(NamedTuple):
    """Releases from `first` up to, but not including, `until` lack a symbol or differ in it."""

    first: Version
    until: Version | None
    how: str = "is missing"


def _dotted(version: Version) -> str:
    return ".".join(map(str, version))


class Library:
    """Loads at the first call, and then knows which symbols the wrappers must refuse."""

    def __init__(self, package: str, release: Version, ffi: Any, status: type[Enum]) -> None:
        self.ffi = ffi
        self.functions: Any = _Functions(self)
        self._package = package
        self._release = release
        self._status = status
        self._lib: Any = None
        self._description = ""
        self._refusals: dict[str, str] = {}
        self._companions: set[str] = set()
        self._lock = threading.RLock()

    def load(self, path: str | os.PathLike[str] | None = None) -> Any:
        """The raw cffi library. A `path` that conflicts with the loaded one is an error."""
        if self._lib is None or path is not None:
            from . import loader

            with self._lock:
                found = loader.load(self._release[0], path)
                if self._lib is None:
                    self._description = f"cuDNN {_dotted(found.version)} ({found.path})"
                    self._refuse_differences(found.version)
                    self._lib = self.ffi.dlopen(found.path)
        return self._lib

    def function(self, name: str) -> Any:
        lib = self.load()
        if name in self._refusals:
            raise VersionError(self._refusals[name], function=name)
        if name == "cudnnCreate":  # The first call that must start CUDA, as these checks do.
            from . import loader

            loader.check_releases(self._release[0])
        try:
            return getattr(lib, name)
        except AttributeError:
            raise VersionError(
                f"{name} is missing in {self._description}. These bindings are for "
                f"{_dotted(self._release)}: load that release, or regenerate them for this one.",
                function=name,
            ) from None

    def require(self, companion: str, user: str) -> None:
        """Refuse a call that would abort the process for want of one of CUDA's libraries."""
        if companion not in self._companions:
            from . import loader

            self.load()
            if lack := loader.lack_of(companion, self._release[0]):
                raise LibraryError(f"{user} needs {companion}, but {self._description} {lack}")
            self._companions.add(companion)

    def require_with_gpu(self, companion: str, user: str) -> None:
        """Without a driver the call fails before it needs anything, and cuDNN says why."""
        from .loader import driver

        if companion not in self._companions and driver.is_installed():
            self.require(companion, user)

    def error(self, code: int, function: str) -> CudnnError:
        """The exception for a failed call. Make it at once: the next failure replaces the text."""
        self.load()
        detail = self._last_error_text()
        status = self._status._from_c(code)
        name = f"CUDNN_STATUS_{status.name}"
        if status.name not in self._status.__members__:
            name = self.ffi.string(self._lib.cudnnGetErrorString(code)).decode(errors="replace")
        message = f"{function} failed with {name} ({code})" + (f": {detail}" if detail else "")
        return error_class(name)(message, status, function, detail)

    def _last_error_text(self) -> str:
        read = getattr(self._lib, "cudnnGetLastErrorString", None)  # new in cuDNN 9
        if read is None:
            return ""
        text = self.ffi.new("char[]", _MAX_ERROR_TEXT)
        read(text, _MAX_ERROR_TEXT)
        return str(self.ffi.string(text).decode(errors="replace").strip())

    def _refuse_differences(self, loaded: Version) -> None:
        enums = import_module("._enums", self._package)
        for symbol, spans in import_module("._differences", self._package).DIFFERENCES.items():
            for span in spans:
                if span.first <= loaded and (span.until is None or loaded < span.until):
                    self._refusals[symbol] = self._explain(symbol, span)
                    if isinstance(member := getattr(enums, symbol, None), Enum):
                        member._refusal = self._refusals[symbol]

    def _explain(self, symbol: str, span: Difference) -> str:
        if span.until is None:
            cure = f"Use a release before {_dotted(span.first)}"
        elif span.how == "is missing":
            cure = f"It was added in cuDNN {_dotted(span.until)}: upgrade to that or later"
        else:
            cure = f"Upgrade to cuDNN {_dotted(span.until)} or later"
        if span.how != "is missing":
            cure += ", or regenerate the bindings for the loaded one"
        return f"{symbol} {span.how} in {self._description}. {cure}."


class _Functions:
    """The C functions that are safe to call, each looked up once."""

    def __init__(self, library: Library) -> None:
        self._library = library

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):  # a debugger or `inspect` must not load the library
            raise AttributeError(name)
        function = self._library.function(name)
        setattr(self, name, function)
        return function
