"""Running a function in a fresh interpreter, where a library can crash or stay loaded."""

from __future__ import annotations

import pickle
import subprocess
import sys
from collections.abc import Callable
from typing import TypeVar, cast

from ..errors import LibraryError

_Result = TypeVar("_Result")
_TIMEOUT_SECONDS = 120

# The answer goes through a copy of stdout, since libraries print to the original.
_CHILD = """
import os, pickle, sys
answer = os.fdopen(os.dup(1), "wb")
os.dup2(2, 1)
sys.path[:] = pickle.load(sys.stdin.buffer)
function, arguments = pickle.load(sys.stdin.buffer)
try:
    outcome = function(*arguments), None
except Exception as error:
    outcome = None, str(error) or repr(error)
pickle.dump(outcome, answer)
answer.close()
os._exit(0)
"""


def isolated(what: str, function: Callable[..., _Result], *arguments: object) -> _Result:
    """The function's result. Raises LibraryError if it raises, hangs or kills its process."""
    try:
        child = subprocess.run(
            [sys.executable, "-P", "-c", _CHILD],
            input=pickle.dumps(sys.path) + pickle.dumps((function, arguments)),
            capture_output=True,
            timeout=_TIMEOUT_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        reason = error if isinstance(error, OSError) else f"no answer in {_TIMEOUT_SECONDS} s"
        raise LibraryError(f"Could not try {what}: {reason}.") from None
    if child.returncode != 0:
        said = " ".join(child.stderr.decode(errors="replace").strip().splitlines()[-2:])
        raise LibraryError(
            f"Trying {what} ended the process with status {child.returncode}. Reinstall it. {said}"
        )
    result, failure = pickle.loads(child.stdout)
    if failure is not None:
        raise LibraryError(failure)
    return cast("_Result", result)
