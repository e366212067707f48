"""The file names of cuDNN's libraries."""

import re

_PART = r"(?:_(?:(?:adv|cnn|ops)(?:_infer|_train)?|graph|heuristic|ext|engines_[a-z_]+?))?"
_HASH = r"(?:-[0-9a-f]{6,64})*"  # which auditwheel and delvewheel add to a bundled copy
_SHARED = re.compile(
    rf"libcudnn{_PART}{_HASH}\.so(?:\.([0-9]{{1,3}})(?:\.[0-9]+)*)?"
    rf"|cudnn{_PART}(?:32|64)_([0-9]{{1,3}}){_HASH}\.dll",
    re.IGNORECASE,
)
_STATIC = re.compile(rf"libcudnn{_PART}_static(?:_v[0-9]+)?\.a|cudnn{_PART}(?:64_[0-9]+)?\.lib")


def is_cudnn_file(name: str) -> bool:
    return bool(_SHARED.fullmatch(_base(name)) or _STATIC.fullmatch(name))


def major_of(library: str) -> int | None:
    found = _SHARED.fullmatch(_base(library))
    return int(digits) if found and (digits := found[1] or found[2]) else None


def _base(library: str) -> str:
    return library.rpartition("/")[2]
