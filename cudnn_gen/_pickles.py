"""The private names that pickles of the first release hold.

Each private module of that release is entered in `sys.modules`, where `pickle` looks first. Its
classes keep their former `__module__` too, since `torch.load` allows a class by that name.
"""

import inspect
import sys
from collections.abc import Mapping
from types import ModuleType, SimpleNamespace
from typing import Any

from ._runtime.engine import Candidates


class _Tuple(tuple[Any, ...]):
    """Stands in for a NamedTuple whose fields nothing reads."""

    def __new__(cls, *fields: Any) -> "_Tuple":
        return super().__new__(cls, fields)


# By module, the public names that it defined.
_PUBLIC = {
    "_api.activation": "activation activation_backward",
    "_api.batch_norm": "BatchNormGradients BatchNormResult BatchNormSaved batch_norm_backward "
    "batch_norm_infer batch_norm_infer_backward batch_norm_train",
    "_api.conv": "conv conv_backward_bias conv_backward_data conv_backward_filter conv_transpose",
    "_api.plan": "Plan plan",
    "_api.pool": "avg_pool avg_pool_backward max_pool max_pool_backward",
    "_api.rnn": "RNN RNNGradients RNNResult RNNSaved RNNTrainingResult",
    "_api.softmax": "log_softmax log_softmax_backward softmax softmax_backward",
    "_arrays.device_array": "DeviceArray",
    "_options": "options set_options",
    "_run.capture": "Replay capture",
    "_run.dispatch": "clear_caches",
    "_run.program": "Engine",
    "_run.tuning": "Candidate",
}
# All but the first are parts of a BatchNormSaved, which takes what it needs from them.
_PRIVATE: dict[str, dict[str, Any]] = {
    "_run.tuning": {"Candidates": Candidates},
    "_checks.batch_norm": {"NormProblem": SimpleNamespace},
    "_checks.common": {"Channels": SimpleNamespace},
    "_dtypes": dict.fromkeys(["FLOAT16", "BFLOAT16", "FLOAT32", "FLOAT64"]),
    "_layout": {"Layout": _Tuple},
    "_operation": {"Blend": _Tuple},
    "_options": {"Options": SimpleNamespace},
}


def install(exports: Mapping[str, Any]) -> None:
    for path in {"_api", "_arrays", "_checks", "_run", *_PUBLIC, *_PRIVATE}:
        former = f"{__package__}.{path}"
        names = {name: exports[name] for name in _PUBLIC.get(path, "").split()}
        names |= _PRIVATE.get(path, {})
        module = sys.modules[former] = ModuleType(former)
        for value in filter(inspect.isclass, names.values()):
            if value.__module__.startswith(f"{__package__}._") and value is not _Tuple:
                # `inspect` and `typing` look in a class's module for its file and its globals.
                home = vars(sys.modules[value.__module__])
                vars(module).update({k: v for k, v in home.items() if k not in vars(module)})
                value.__module__ = former
        vars(module).update(names)
