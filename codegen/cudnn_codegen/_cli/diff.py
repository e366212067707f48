"""`cudnn-gen diff`."""

import enum
import sys
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from .._model import Api

_SOURCE = (
    "A release (8.9.7, 9, latest), installed, or the path of a cudnn.h, a folder, a wheel, "
    "an archive or a model."
)


class Format(enum.StrEnum):
    TEXT = "text"
    MARKDOWN = "markdown"
    JSON = "json"
    HTML = "html"


class FailOn(enum.StrEnum):
    BREAKING = "breaking"
    ANY = "any"


def diff(
    old: Annotated[str, typer.Argument(metavar="OLD", help=_SOURCE)],
    new: Annotated[str, typer.Argument(metavar="NEW", help="Likewise. It may be the older one.")],
    output_format: Annotated[
        Format, typer.Option("--format", help="How to write the report.")
    ] = Format.TEXT,
    fail_on: Annotated[
        FailOn | None, typer.Option(help="Exit with 1 if there is such a change.")
    ] = None,
) -> None:
    """Compare two cuDNN releases, and say what each change breaks and what to use instead."""
    from .._diff import compare
    from .._diff.formats import FORMATS

    apis = {source: _api(source) for source in (old, new)}
    for source in (source for source, api in apis.items() if not api.headers):
        print(
            f"note: {source} does not say which header files its release has, so those are not "
            "compared. Give the release, its cudnn.h, or a model that is made from either again.",
            file=sys.stderr,
        )
    found = compare(apis[old], apis[new])
    print(FORMATS[output_format](found), end="", flush=True)
    if fail_on and (found.changes if fail_on is FailOn.ANY else found.breaking):
        raise typer.Exit(1)


def _api(source: str) -> "Api":
    """From the packaged history where that has the release, so that nothing is fetched."""
    from .. import _history
    from .._load import load_api
    from .._sources import parse_release

    wanted = parse_release(source)
    release = None if wanted is None else _history.find(wanted)
    if release is None:
        return load_api(source)
    if release == _history.releases()[-1] and len(wanted or ()) < 2:
        print(
            f"note: {source} is {release}, the newest that this cudnn-gen knows. "
            "A later release is fetched if you give its number.",
            file=sys.stderr,
        )
    return _history.api(release)
