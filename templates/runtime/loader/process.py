"""The shared libraries in this process."""

from __future__ import annotations

import ctypes
import os
import sys
from pathlib import Path

if sys.platform == "win32":
    _LOAD_WITH_ALTERED_SEARCH_PATH = 8

    def open_library(path: Path) -> ctypes.CDLL:
        """Load one file for the life of the process."""
        try:
            return ctypes.CDLL(str(path))
        except OSError:
            # Python leaves PATH out of the search, but cuDNN 8 expects zlib and cuBLAS there.
            return ctypes.CDLL(str(path), winmode=_LOAD_WITH_ALTERED_SEARCH_PATH)

    def resident(name: str) -> Path | None:
        """The file that already answers to `name` in this process. Loads nothing."""
        kernel = ctypes.WinDLL("kernel32")
        kernel.GetModuleHandleW.restype = ctypes.c_void_p
        handle = kernel.GetModuleHandleW(name)
        if not handle:
            return None
        buffer = ctypes.create_unicode_buffer(32768)
        kernel.GetModuleFileNameW(ctypes.c_void_p(handle), buffer, len(buffer))
        return Path(buffer.value)

else:
    _RTLD_DI_LINKMAP = 2

    class _LinkMap(ctypes.Structure):
        _fields_ = (("address", ctypes.c_void_p), ("name", ctypes.c_char_p))

    def open_library(path: Path) -> ctypes.CDLL:
        """Load one file for the life of the process."""
        return ctypes.CDLL(str(path))

    def resident(name: str) -> Path | None:
        """The file that already answers to `name` in this process. Loads nothing."""
        try:
            handle = ctypes.c_void_p(ctypes.CDLL(name, os.RTLD_NOLOAD)._handle)
        except OSError:
            return None
        linker = ctypes.CDLL(None)
        link = ctypes.POINTER(_LinkMap)()
        linker.dlinfo(handle, _RTLD_DI_LINKMAP, ctypes.byref(link))
        path = Path(os.fsdecode(link.contents.name))
        linker.dlclose(handle)
        return path.absolute()


def opens(path: Path) -> bool:
    """Whether a file loads. If it does, it stays loaded."""
    try:
        open_library(path)
    except OSError:
        return False
    return True
