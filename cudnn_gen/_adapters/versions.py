"""The oldest release of each framework that the operations work with."""

from __future__ import annotations

import sys
from functools import cache

from packaging.version import Version

from cudnn_bindings import LibraryError

# By module.
OLDEST = {
    "torch": ("PyTorch", "2.4"),
    "cupy": ("CuPy", "13.2"),
    "jax": ("JAX", "0.4.30"),
    "cuda.core": ("cuda-core", "1.0"),
}


def is_supported(module: str) -> bool:
    """Of an imported module."""
    return _reaches(str(sys.modules[module].__version__), OLDEST[module][1])


def require_supported(module: str, oldest: str = "") -> None:
    """`oldest` is for a part of the package that needs a later release than the rest."""
    name, oldest = OLDEST[module][0], oldest or OLDEST[module][1]
    if not _reaches(str(sys.modules[module].__version__), oldest):
        raise LibraryError(
            f"cudnn_gen needs {name} {oldest} or later, but {sys.modules[module].__version__} is "
            f"installed. Upgrade {name}."
        )


@cache
def _reaches(version: str, oldest: str) -> bool:
    """A build from source, such as 2.4.0a0+git1234, counts as the release that it leads to."""
    return Version(version).release >= Version(oldest).release
