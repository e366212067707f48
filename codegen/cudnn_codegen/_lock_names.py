"""`python -m cudnn_codegen._lock_names RELEASE...` adds those releases' names to the name lock."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from pathlib import Path

from ._bind import Bindings
from ._bind.lock import PATH, MajorLock, lock_text, public_names, read_lock
from ._errors import CodegenError
from ._generate import bind_jobs, job_for


def extended(lock: MajorLock, bindings: Bindings) -> MajorLock:
    """The lock with the new names. A name is for good, so none may vanish or be provisional."""
    version, names = bindings.declared.version, public_names(bindings)
    if broken := sorted(lock.entries.keys() - names.keys()):
        raise CodegenError(
            f"the bindings for {version} would lose these promised names. "
            "Keep them with overlay entries:\n  " + "\n  ".join(broken)
        )
    if unsettled := [*(gap.c_name for gap in bindings.gaps), *bindings.unprefixed_enums]:
        raise CodegenError(
            f"the names of {version} cannot be locked until the overlays cover "
            f"{', '.join(unsettled)}. `cudnn-gen generate` prints the YAML to add."
        )
    return MajorLock.of({**names, **lock.entries})


def main(releases: Sequence[str]) -> None:
    locks = dict(read_lock())
    for bindings in bind_jobs([job_for(release, (), Path()) for release in releases]):
        major = bindings.declared.version.major
        locks[major] = extended(locks.get(major, MajorLock()), bindings)
    staged = PATH.with_suffix(".new")
    staged.write_bytes(lock_text(locks).encode())
    staged.replace(PATH)


if __name__ == "__main__":
    try:
        main(sys.argv[1:])
    except (CodegenError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
