"""Rough times of an RNN's calls, from an H100. They only have to tell unlike cases apart.

Counting with these, and not with a clock, makes a program take the same paths in every run.
"""

from __future__ import annotations

from ..._core.dtypes import FLOAT32
from .call import Call
from .settings import STANDARD, Settings

# In seconds, for one step of one layer in one direction.
_LAUNCHES, _IN_GRAPH, _PERSISTENT = 12e-6, 4.5e-6, 1e-6
_CALL = 50e-6
_TRAINING = 2.5  # times a forward call
# Operations in a second, on matrices as narrow as a step's.
_IN_16_BITS, _IN_TF32, _WITHOUT_TENSOR_CORES = 350e12, 100e12, 40e12


def _arithmetic(s: Settings, batch: int, tf32: bool) -> float:
    rate = _IN_TF32 if s.dtype is FLOAT32 and tf32 else _WITHOUT_TENSOR_CORES
    columns = s.state_size + (s.input_size if s.num_layers == 1 else s.directions * s.state_size)
    operations = 2 * batch * s.gates * s.hidden_size * columns
    return operations / (_IN_16_BITS if s.dtype.size == 2 else rate)


def is_launch_bound(s: Settings, batch: int, tf32: bool) -> bool:
    """Whether the GPU would wait for the standard algorithm's launches."""
    return _IN_GRAPH + _arithmetic(s, batch, tf32) < _LAUNCHES


def _steps(s: Settings, call: Call) -> float:
    return call.steps * s.num_layers * s.directions * (_TRAINING if call.training else 1)


def launch_time(s: Settings, call: Call) -> float:
    """Of the standard algorithm with no graph."""
    return _steps(s, call) * _LAUNCHES


def least_time(s: Settings, call: Call, algorithm: str, tf32: bool) -> float:
    step = _IN_GRAPH if algorithm == STANDARD else _PERSISTENT
    return _CALL + _steps(s, call) * (step + _arithmetic(s, call.batch, tf32))
