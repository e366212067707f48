"""What a training call hands to its backward call."""

from __future__ import annotations

from typing import Any, ClassVar, TypeVar

from .._core.arguments import Array, outputs

_PICKLE_FORMAT = 1


class Saved:
    """The backward operation's inputs after dy, and its parameters."""

    __slots__ = ("_arrays", "_parameters")
    _record: ClassVar[Any]  # the class of the parameters

    def __init__(self, arrays: tuple[Array, ...], parameters: Any) -> None:
        self._arrays, self._parameters = arrays, parameters

    def __getstate__(self) -> dict[str, Any]:
        parameters = self._parameters._asdict()
        return {"format": _PICKLE_FORMAT, "arrays": self._arrays, "parameters": parameters}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state["format"] != _PICKLE_FORMAT:
            kind = type(self).__name__
            raise ValueError(f"a newer cudnn-gen pickled this {kind}; upgrade to load it")
        self._arrays, self._parameters = state["arrays"], self._record(**state["parameters"])


S = TypeVar("S", bound=Saved)


def checked(saved: Any, kind: type[S], source: str) -> S:
    if not isinstance(saved, kind):
        raise TypeError(f"saved must come from {source}, not be a {type(saved).__name__}")
    return saved


def alias(y: Array) -> Array:
    """How `saved` holds a result, which a user's `torch.autograd.Function` may return.

    The tensor itself would refer to that function's context, and the context to `saved`. Such a
    cycle keeps every step's arrays until Python's collector runs. y need not be an array: in a
    rehearsal it is a placeholder, which has no framework to ask.
    """
    return y.detach() if hasattr(y, "detach") else y


def y_of(out: Any) -> Any:
    """A training call's `out` may be y alone, or a tuple like the result."""
    return out if out is None else outputs(out, ("y", "saved"))[0]
