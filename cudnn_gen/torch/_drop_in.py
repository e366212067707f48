"""What all of our subclasses of `torch.nn`'s modules share."""

from __future__ import annotations

from typing import Any

import torch
from torch.nn.utils.parametrize import type_before_parametrizations

_PUBLIC = "cudnn_gen.torch"


class DropIn(torch.nn.Module):  # type: ignore[misc]
    """It stands before a `torch.nn` class, which a module can be changed to and from in place."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._become_leaf()

    def _become_leaf(self) -> None:
        """`torch.fx` keeps a module as one call if the instance names a module of `torch.nn`."""
        if (kind := type_before_parametrizations(self)).__module__ == _PUBLIC:
            self.__dict__["__module__"] = kind.__bases__[-1].__module__

    def _adopt(self) -> None:
        """Called once a module of PyTorch's has become one of these."""
        self._become_leaf()

    def _release(self) -> None:
        """Called before it becomes PyTorch's again."""
        self.__dict__.pop("__module__", None)

    def __prepare_scriptable__(self) -> Any:
        """TorchScript puts this in the module's place, so the two share all their state."""
        if type(self).__module__ != _PUBLIC:  # a user's subclass
            return self
        plain: Any = object.__new__(type(self).__bases__[-1])
        object.__setattr__(plain, "__dict__", self.__dict__)
        return plain
