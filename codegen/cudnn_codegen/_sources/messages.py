"""What a fetch says on stderr."""

import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager


def note(text: str) -> None:
    print(text, file=sys.stderr)


def warn(text: str) -> None:
    note(f"warning: {text}")


def redact(url: str) -> str:
    """`url` without the parts that can hold a secret: user, password, conda token and query."""
    # Up to the last "@", because people leave "/" and "#" in passwords unescaped.
    url = re.sub(r"^(\w+://)?.*@", r"\1****@", url, flags=re.DOTALL)
    return re.sub(r"/t/[^/]+", "/t/****", re.split(r"[?#]", url)[0])


@contextmanager
def progress_bar(name: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Shows a download. Call the result with the number of bytes received so far."""
    from rich import progress
    from rich.console import Console

    note(f"Downloading {name}" + (f" ({total / 1e6:.0f} MB)" if total else ""))
    console = Console(stderr=True)
    with progress.Progress(
        progress.BarColumn(),
        progress.DownloadColumn(),
        progress.TransferSpeedColumn(),
        progress.TimeRemainingColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
    ) as bar:
        task = bar.add_task(name, total=total)
        yield lambda received: bar.update(task, completed=received)
