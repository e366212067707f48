"""Turns cuDNN's headers into the API model, with no compiler and no CUDA toolkit.

The stages: `tokens` reads a file, `preprocess` follows includes and expands macros, `split` cuts
the result into plain C declarations, `syntax` parses each, and `declarations` builds the model.
"""

from dataclasses import replace
from pathlib import Path

from .._errors import CodegenError
from .._model import Api, Macro, Version
from .declarations import Declarations
from .headers import own_headers
from .macros import public_macros
from .preprocess import Preprocessor
from .split import split_declarations

__all__ = ["parse_header"]

_VERSION_MACROS = ("CUDNN_MAJOR", "CUDNN_MINOR", "CUDNN_PATCHLEVEL")


def parse_header(path: Path) -> Api:
    """Everything that a `cudnn.h` and the cuDNN headers that it includes declare."""
    preprocessor = Preprocessor()
    tokens = preprocessor.run(path)
    for name in _VERSION_MACROS:
        if name not in preprocessor.macros:
            raise CodegenError(
                f"{path}:1: this is not a cuDNN header: it does not define {name}. "
                "Give the cudnn.h of a cuDNN install."
            )
    found = Declarations()
    for declaration in split_declarations(tokens):
        found.add(declaration)
    macros = public_macros(preprocessor, found.scope)
    api = found.api(_version(path, macros), macros)
    return replace(api, headers=own_headers(path, preprocessor.files, api.version.major))


def _version(path: Path, macros: tuple[Macro, ...]) -> Version:
    by_name = {macro.name: macro for macro in macros}
    numbers = []
    for name in _VERSION_MACROS:
        macro = by_name.get(name)
        if macro is None or not isinstance(macro.value, int) or macro.value < 0:
            where = macro.location if macro else f"{path}:1"
            raise CodegenError(f"{where}: {name} must be a whole number, such as 9.")
        numbers.append(macro.value)
    return Version(*numbers)
