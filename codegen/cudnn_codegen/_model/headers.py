"""The names of cuDNN's header files.

Linux packages also ship each header under a versioned name, such as `cudnn_ops_v9.h`. That depends
on the package and not on the release, so a model holds the plain names alone.
"""

import re

UMBRELLA = "cudnn.h"

_NAME = re.compile(r"(cudnn\w{0,100}?)(?:_v[0-9]{1,9})?\.h", re.ASCII)


def plain_name(file: str) -> str | None:
    """`cudnn_ops.h` for itself and for `cudnn_ops_v9.h`. None if cuDNN would not name a file so."""
    return f"{match[1]}.h" if (match := _NAME.fullmatch(file)) else None


def versioned_name(plain: str, major: int) -> str:
    return f"{plain.removesuffix('.h')}_v{major}.h"
