"""`python -m cudnn_codegen._pin RELEASE MAKEFILE` pins a major's bindings to that release."""

from __future__ import annotations

import re
import sys
from pathlib import Path

from ._errors import CodegenError
from ._sources import parse_release, resolve


def pinned(makefile: str, release: str) -> str:
    major = release.partition(".")[0]
    if not (pin := re.search(rf"(?m)^V{major} := (\S*)$", makefile)):
        raise CodegenError(
            f"cuDNN {major} is a new major. Add `V{major} := {release}` to the Makefile, "
            "and name it where the other pins are used."
        )
    if (parse_release(release) or ()) < (parse_release(pin[1]) or ()):
        raise CodegenError(
            f"{release} is older than the pinned {pin[1]}, whose names are promised. "
            f"For bindings of your own, run `cudnn-gen generate {release} --out DIR`."
        )
    return makefile[: pin.start(1)] + release + makefile[pin.end(1) :]


def main(source: str, makefile: Path) -> None:
    if (release := resolve(source).release) is None:
        raise CodegenError(f"{source} is no release. Name one like 9.30, or `latest`.")
    staged = makefile.with_name(f"{makefile.name}.new")
    staged.write_bytes(pinned(makefile.read_text(encoding="utf-8"), release).encode())
    staged.replace(makefile)
    print(f"Pinned {release}.")


if __name__ == "__main__":
    try:
        main(sys.argv[1], Path(sys.argv[2]))
    except (CodegenError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
