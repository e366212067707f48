"""What batch normalization returns."""

from dataclasses import asdict
from typing import Any, NamedTuple

from ..._core.arguments import Array
from ..._core.operation import Outcome, Trace
from ..._core.options import Options, changed
from ..saved import alias
from .infer import NormParameters

_PICKLE_FORMAT = 2
_PICKLED_PARAMETERS = ("eps", "mode", "activation", "channel_axis")


class BatchNormSaved:
    """What `batch_norm_backward` needs of a training call, and the statistics of that call.

    It holds the call's arrays themselves, so leave those unchanged until the backward call.

    Examples:
        >>> saved = cg.batch_norm_train(np.array([[1.0], [5.0]]), None, None, eps=0).saved
        >>> saved.mean, saved.inv_std
        (array([3.]), array([0.5]))
    """

    __slots__ = ("_arrays", "_has_residual", "_running", "_trace")

    def __init__(self, forward: Outcome) -> None:
        inputs, (y, statistics, new_mean, new_var), reserve, self._trace = forward
        x, scale, bias, mean, var, residual = inputs
        if not self._trace.parameters.activation:  # then the gradients need neither
            y = bias = None
        self._arrays: tuple[Array, ...] = (x, alias(y), scale, bias, statistics, reserve)
        self._has_residual = residual is not None
        self._running = (
            mean if new_mean is None else new_mean,
            var if new_var is None else new_var,
        )

    @property
    def mean(self) -> Array:
        """The batch's mean of each feature."""
        return self._arrays[4][0]

    @property
    def inv_std(self) -> Array:
        """`1 / sqrt(variance + eps)` of each feature, with the batch's biased variance."""
        return self._arrays[4][1]

    @property
    def running_mean(self) -> Array | None:
        """The updated one: the array that was passed, or a new one if that was read-only."""
        return self._running[0]

    @property
    def running_var(self) -> Array | None:
        """The updated running variance, in the same way."""
        return self._running[1]

    def __getstate__(self) -> dict[str, Any]:
        parameters, route, options = self._trace
        return {
            "format": _PICKLE_FORMAT,
            "arrays": self._arrays,
            "running": self._running,
            "has_residual": self._has_residual,
            "parameters": {name: getattr(parameters, name) for name in _PICKLED_PARAMETERS},
            "route": route,
            "options": asdict(options),
        }

    def __setstate__(self, state: Any) -> None:
        if isinstance(state, tuple):
            state = _from_format_1(state[1])
        elif state["format"] != _PICKLE_FORMAT:
            raise ValueError("a newer cudnn-gen pickled this BatchNormSaved; upgrade to load it")
        self._arrays, self._running = state["arrays"], state["running"]
        self._has_residual = state["has_residual"]
        options = changed(Options(), **state["options"])
        self._trace = Trace(NormParameters(**state["parameters"]), state["route"], options)


def _from_format_1(slots: dict[str, Any]) -> dict[str, Any]:
    """It has the slots of that release, whose private records `_pickles.py` stands in for."""
    return {
        "arrays": slots["_arrays"],
        "running": slots["_running"],
        "has_residual": slots["_problem"].has_residual,
        "parameters": dict(zip(_PICKLED_PARAMETERS, slots["_problem"].settings, strict=True)),
        "route": slots["_route"],
        "options": vars(slots["_options"]),
    }


class BatchNormResult(NamedTuple):
    """What `batch_norm_train` returns.

    Attributes:
        y: The normalized array.
        saved: For `batch_norm_backward`. It also has the batch's statistics.

    Examples:
        >>> y, saved = cg.batch_norm_train(np.array([[1.0], [5.0]]), None, None)
    """

    y: Array
    saved: BatchNormSaved


class BatchNormGradients(NamedTuple):
    """What batch normalization's backward calls return.

    Attributes:
        dx: The gradient of x.
        dscale: The gradient of the scale, with its shape and dtype. It is computed even if the
            forward call had no scale.
        dbias: The gradient of the bias, with the shape and dtype of dscale.
        dresidual: The gradient of the residual, or None if there was none.

    Examples:
        >>> y, saved = cg.batch_norm_train(np.array([[1.0], [5.0]]), None, None)
        >>> dx, dscale, dbias, dresidual = cg.batch_norm_backward(np.ones_like(y), saved)
    """

    dx: Array
    dscale: Array
    dbias: Array
    dresidual: Array | None
