"""`python -m cudnn_codegen._history [RELEASE...]`, for maintainers."""

import argparse
import sys

from .._errors import CodegenError
from . import PATH
from .update import add_releases


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m cudnn_codegen._history",
        description="Add cuDNN releases to the packaged history.",
    )
    parser.add_argument(
        "releases", nargs="*", metavar="RELEASE", help="default: all that the history lacks"
    )
    try:
        changed = add_releases(PATH, parser.parse_args().releases)
    except (CodegenError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    print(f"Took in {', '.join(changed)}." if changed else "The history is up to date.")
    return 0


if __name__ == "__main__":
    sys.exit(main())
