"""`python -m cudnn_codegen._pin RELEASE MAKEFILE` pins a major's bindings to that release."""

from __future__ import annotations

import re
import sys
from pathlib import Path

from ._errors import CodegenError
from ._sources import resolve


def pinned(makefile: str, release: str) -> str:
    major = release.partition(".")[0]
    text, count = re.subn(rf"(?m)^V{major} := .*$", f"V{major} := {release}", makefile)
    if not count:
        raise CodegenError(
            f"cuDNN {major} is a new major. Add `V{major} := {release}` to the Makefile, "
            "and name it where the other pins are used."
        )
    return text


def main(source: str, makefile: Path) -> None:
    if (release := resolve(source).release) is None:
        raise CodegenError(f"{source} is no release. Name one like 9.30, or `latest`.")
    makefile.write_text(pinned(makefile.read_text(encoding="utf-8"), release), encoding="utf-8")
    print(f"Pinned {release}.")


if __name__ == "__main__":
    try:
        main(sys.argv[1], Path(sys.argv[2]))
    except CodegenError as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
