"""Where the generator's data is."""

from pathlib import Path


def templates_folder() -> Path:
    """Inside the installed package, or at the top of a checkout."""
    package = Path(__file__).parent
    packaged = package / "templates"
    return packaged if packaged.is_dir() else package.parents[1] / "templates"
