"""An operation's parameters as JSON, which is how a compiler's graph holds them."""

from __future__ import annotations

import json
from typing import Any

from .._core.operation import Operation
from .._runtime.arguments import frozen
from .rnn.settings import Settings, checked_settings


def to_json(parameters: Any) -> str:
    """Of frozen parameters that `infer` has accepted."""
    return json.dumps(parameters._asdict(), default=_plain, separators=(",", ":"))


def from_json(operation: Operation, text: str) -> Any:
    fields = json.loads(text)
    if "settings" in fields:
        fields["settings"] = checked_settings(**fields["settings"])
    return frozen(operation.parameters(**fields), operation.name)


def _plain(value: Any) -> Any:
    """What else `infer` accepts is a real number, such as a Fraction."""
    return value.plain() if isinstance(value, Settings) else float(value)
