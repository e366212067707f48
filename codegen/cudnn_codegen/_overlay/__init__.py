"""Overlays: YAML that says what C cannot, such as ownership and the direction of a pointer."""

from collections.abc import Sequence
from pathlib import Path

from .._errors import CodegenError, Problems
from .._text import read_text
from .document import parse_document
from .reader import Reader
from .schema import Overlay
from .stale import report_stale_entries

__all__ = ["BUILT_IN", "Overlay", "read_overlays", "report_stale_entries"]

_FOLDER = Path(__file__).parents[1] / "overlays"
BUILT_IN = (*sorted(_FOLDER.glob("*.yaml")), *sorted(_FOLDER.glob("docs/*.yaml")))
MAX_BYTES = 2**20


def read_overlays(
    user_files: Sequence[Path], problems: Problems, built_in: Sequence[Path] = BUILT_IN
) -> Overlay:
    """The built-in overlays, with the user's on top. Mistakes go to `problems`."""
    overlay = Overlay(user_files={str(path) for path in user_files})
    labels = [_label(path) for path in built_in]
    labels += [str(path) for path in user_files]
    for path, label in zip([*built_in, *user_files], labels, strict=True):
        try:
            text = read_text(path, max_bytes=MAX_BYTES)
        except CodegenError as error:
            problems.add(None, str(error))
            continue
        if root := parse_document(text, label, problems):
            Reader(overlay, problems).read(root)
    return overlay


def _label(built_in: Path) -> str:
    name = built_in.relative_to(_FOLDER) if built_in.is_relative_to(_FOLDER) else built_in.name
    return Path("cudnn_codegen/overlays", name).as_posix()
