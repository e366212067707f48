"""The oldest release of each framework that the operations work with."""

from __future__ import annotations

from functools import cache
from typing import Any

from packaging.version import Version

from cudnn_bindings import LibraryError

# By module.
OLDEST = {
    "torch": ("PyTorch", "2.4"),
    "cupy": ("CuPy", "13.2"),
    "jax": ("JAX", "0.4.30"),
    "cuda.core": ("cuda-core", "1.0"),
}


@cache
def is_supported(module: Any) -> bool:
    """A build from source, such as 2.4.0a0+git1234, counts as the release that it leads to."""
    return Version(str(module.__version__)).release >= Version(OLDEST[module.__name__][1]).release


def require_supported(module: Any) -> None:
    if not is_supported(module):
        name, oldest = OLDEST[module.__name__]
        raise LibraryError(
            f"cudnn_gen needs {name} {oldest} or later, but {module.__version__} is installed. "
            f"Upgrade {name}."
        )
