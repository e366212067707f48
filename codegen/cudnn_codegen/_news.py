"""`python -m cudnn_codegen._news PINNED` reports a cuDNN release that is newer than PINNED.

The report is Markdown whose first line is its title. With no such release, nothing is printed.
"""

import sys

from ._diff import compare
from ._diff.formats import as_markdown
from ._errors import CodegenError
from ._load import load_api
from ._sources import list_releases
from ._sources.versions import parse_exact

# GitHub refuses an issue of more than 65,536 characters.
MAX_CHARACTERS = 60_000


def report(pinned: str) -> str:
    if (current := parse_exact(pinned)) is None:
        raise CodegenError(f"{pinned} is not an exact release. Give one such as 9.19.0.56.")
    if not (releases := list_releases()):
        raise CodegenError("no cuDNN release is on offer. Check the index settings of pip.")
    newest = releases[-1]
    if (parse_exact(newest) or ()) <= current:
        return ""
    try:
        changes = as_markdown(compare(load_api(pinned), load_api(newest)))
    except CodegenError as error:
        # Headers that cannot be read are the most pressing news of all.
        changes = f"The comparison failed:\n\n```\n{error}\n```\n"
    if len(changes) > MAX_CHARACTERS:
        kept = changes[:MAX_CHARACTERS].rpartition("\n")[0]
        changes = f"{kept}\n\nFor the rest, run `cudnn-gen diff {pinned} {newest}`.\n"
    return (
        f"cuDNN {newest} is out\n\n"
        f"The bindings come from {pinned}. To take it in, run `make release RELEASE={newest}`.\n\n"
        f"{changes}"
    )


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit("usage: python -m cudnn_codegen._news PINNED")
    try:
        print(report(sys.argv[1]), end="")
    except (CodegenError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2)
