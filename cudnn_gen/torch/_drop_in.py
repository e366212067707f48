"""What all of our subclasses of `torch.nn`'s modules share."""

from __future__ import annotations

from typing import Any

import torch


class DropIn(torch.nn.Module):  # type: ignore[misc]
    """It stands before a `torch.nn` class, which a module can be changed to and from in place."""

    def _adopt(self) -> None:
        """Called once a module of PyTorch's has become one of these."""

    def _release(self) -> None:
        """Called before it becomes PyTorch's again."""

    def __prepare_scriptable__(self) -> Any:
        """TorchScript gets PyTorch's own module, with the same parameters."""
        if type(self).__module__ != "cudnn_gen.torch":  # a user's subclass
            return self
        plain: Any = object.__new__(type(self))
        vars(plain).update(vars(self))
        plain._release()
        plain.__class__ = type(self).__bases__[-1]
        return plain

    def _as_leaf(self, proxy: Any, *arguments: Any) -> Any:
        """`torch.fx` records a call of the module, as it does of its own."""
        return proxy.tracer.create_proxy(
            "call_module", proxy.tracer.path_of_module(self), arguments, {}
        )
