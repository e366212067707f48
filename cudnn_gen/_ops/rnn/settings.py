"""What defines a recurrent network, checked once."""

from __future__ import annotations

from dataclasses import asdict, astuple, dataclass
from functools import cached_property
from typing import Any

from ..._core import checks
from ..._core.dtypes import DType, element_type, require_dtype

# In the order of both cuDNN and PyTorch.
GATES = {
    "lstm": ("input", "forget", "cell", "output"),
    "gru": ("reset", "update", "new"),
    "tanh": ("hidden",),
    "relu": ("hidden",),
}
STANDARD, STATIC = "standard", "persist_static"
SMALL, DYNAMIC = "persist_static_small_h", "persist_dynamic"
ALGORITHMS = (STANDARD, STATIC, SMALL, DYNAMIC)
SOURCES = ("input", "recurrent")


@dataclass(frozen=True, kw_only=True)
class Settings:
    cell: str
    input_size: int
    hidden_size: int
    num_layers: int
    bidirectional: bool
    bias: bool | str
    input_mode: str
    dropout: float
    proj_size: int
    cell_clip: tuple[float, float] | None
    batch_first: bool
    dtype: DType
    algorithm: str

    def __hash__(self) -> int:
        return self._hash

    @cached_property
    def _hash(self) -> int:
        """Every call hashes the settings."""
        return hash(astuple(self))

    def plain(self) -> dict[str, Any]:
        """As `checked_settings` takes them, in Python's own types."""
        return asdict(self) | {"dtype": self.dtype.name}

    @property
    def drops(self) -> bool:
        """Dropout comes only between layers."""
        return self.dropout > 0 and self.num_layers > 1

    @property
    def directions(self) -> int:
        return 1 + self.bidirectional

    @property
    def gates(self) -> int:
        return len(GATES[self.cell])

    @property
    def state_size(self) -> int:
        """Of h. The cell state c always has `hidden_size`."""
        return self.proj_size or self.hidden_size

    @property
    def biased_sources(self) -> tuple[str, ...]:
        return tuple(each for each in SOURCES if self.bias in (True, each))


def checked_settings(**given: Any) -> Settings:
    checks.choice(given["cell"], GATES, "cell")
    checks.choice(given["bias"], (True, False, *SOURCES), "bias")
    checks.choice(given["input_mode"], ("linear", "skip"), "input_mode")
    checks.choice(given["algorithm"], ("auto", *ALGORITHMS), "algorithm")
    for name in ("bidirectional", "batch_first"):
        checks.choice(given[name], (False, True), name)
        given[name] = bool(given[name])
    for name in ("input_size", "hidden_size", "num_layers", "proj_size"):
        given[name] = checks.integer(given[name], name, int(name != "proj_size"))
    given["dropout"] = checks.number(given["dropout"], "dropout")
    given["dtype"] = require_dtype(element_type(given["dtype"], "dtype"), "dtype")
    given["cell_clip"] = _clip(given["cell_clip"])
    settings = Settings(**given)
    if not 0 <= settings.dropout <= 1:
        raise ValueError(f"dropout must be from 0 to 1, not {settings.dropout}")
    if settings.cell != "lstm" and (settings.proj_size or settings.cell_clip):
        raise ValueError(f"only an LSTM takes proj_size and cell_clip, not {settings.cell!r}")
    if settings.proj_size >= settings.hidden_size:
        raise ValueError(f"proj_size must be less than hidden_size, {settings.hidden_size}")
    if settings.input_mode == "skip" and settings.input_size != settings.hidden_size:
        raise ValueError(
            'input_mode="skip" adds x to the gates, so it needs input_size == hidden_size'
        )
    return settings


def _clip(given: Any) -> tuple[float, float] | None:
    if given is None:
        return None
    pair = (
        given if isinstance(given, (tuple, list)) else (-checks.number(given, "cell_clip"), given)
    )
    bounds = [checks.number(each, "cell_clip") for each in pair]
    if len(bounds) != 2 or bounds[0] > bounds[1]:
        raise ValueError(f"cell_clip must be a positive number or (low, high), not {given!r}")
    return bounds[0], bounds[1]
