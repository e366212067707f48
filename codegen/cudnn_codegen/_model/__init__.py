"""The API model: what a release's headers declare, as frozen data."""

from .api import (
    Api,
    Callback,
    CType,
    Enum,
    Enumerator,
    Field,
    Function,
    Handle,
    Header,
    Macro,
    Parameter,
    Record,
    Signature,
    Typedef,
    Version,
)

__all__ = [
    "Api",
    "CType",
    "Callback",
    "Enum",
    "Enumerator",
    "Field",
    "Function",
    "Handle",
    "Header",
    "Macro",
    "Parameter",
    "Record",
    "Signature",
    "Typedef",
    "Version",
]
