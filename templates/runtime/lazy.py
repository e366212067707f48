"""Puts off an import until it is needed."""

from importlib import import_module
from typing import Any


class LazyModule:
    def __init__(self, name: str, package: str) -> None:
        self._import = (name, package)

    def __getattr__(self, attribute: str) -> Any:
        value = getattr(import_module(*self._import), attribute)
        setattr(self, attribute, value)
        return value
