"""Tells the kinds of SOURCE apart."""

import os
from dataclasses import dataclass
from pathlib import Path

from .._errors import CodegenError, did_you_mean
from . import cache
from .layouts import find_header, top_header
from .messages import redact, warn
from .releases import fetch_release
from .versions import parse_release

_KINDS = (
    "Give a release (9, 9.19, 9.19.0.56, latest), `installed`, a cudnn.h, an include or install "
    "folder, a wheel, a tar, zip or conda archive, or a model JSON."
)


@dataclass(frozen=True, slots=True)
class Source:
    """Either `header` or `model` is set."""

    header: Path | None = None
    """The top header: `cudnn.h`, or `cudnn_v9.h` or the like. Its folder holds the others."""
    model: Path | None = None
    release: str | None = None
    """The package's exact version, such as "9.19.0.56", when the source named a release."""


def resolve(source: str) -> Source:
    """Finds `source`, fetching or unpacking it into the cache where that is needed.

    A release or `installed` is never read as a path, so that a command means the same in every
    folder. `./9` names the path.
    """
    wanted = parse_release(source)
    if wanted is None and source != "installed":
        return _resolve_path(source)
    if os.path.lexists(source):
        warn(f"{source} is not read as the path of that name here. For the path, write ./{source}")
    if wanted is None:
        from .installed import installed_header

        return Source(header=installed_header())
    folder = fetch_release(wanted)
    return Source(header=top_header(folder), release=folder.name)


def _resolve_path(source: str) -> Source:
    if "://" in source:
        raise CodegenError(f"{redact(source)} is a URL. Download it first, and give the file.")
    if not source.strip() or "\0" in source:
        raise CodegenError(f"{source!r} is not a source. {_KINDS}")
    path = Path(os.path.expanduser(source)).absolute()  # noqa: PTH111 (keeps an unknown ~name)
    try:
        if path.is_dir():
            return _resolve_folder(path)
        if path.is_file():
            return _resolve_file(path)
        if path.exists():
            raise CodegenError(f"{source} is not a regular file or a folder. {_KINDS}")
    except OSError as error:
        raise CodegenError(f"cannot read {source}: {error.strerror or error}") from error
    hint = did_you_mean(source, ["installed", "latest"])
    raise CodegenError(f"{source} is not a release, and no such path exists.{hint} {_KINDS}")


def _resolve_folder(path: Path) -> Source:
    if header := find_header(path):
        return Source(header=header)
    raise CodegenError(
        f"{path} holds no cudnn.h, and no include folder with one. "
        "Give the folder that holds cudnn.h, or a release such as 9.19."
    )


def _resolve_file(path: Path) -> Source:
    suffix = path.suffix.lower()
    if suffix == ".h":
        return Source(header=path)
    if suffix == ".json":
        return Source(model=path)
    from . import archives

    with path.open("rb") as file:
        start = file.read(archives.SIGNATURE_SIZE)
    if archives.is_archive(start):
        entry = cache.shelf("archives") / _fingerprint(path)
        cache.ensure(entry, lambda folder: archives.headers_of_file(path).write(folder))
        return Source(header=top_header(entry))
    if start.lstrip().startswith(b"{"):
        return Source(model=path)
    raise CodegenError(
        f"{path} is not a header, an archive or a model. If it was downloaded, "
        f"download it again. {_KINDS}"
    )


def _fingerprint(path: Path) -> str:
    """Changes when the file does. Hashing the contents would read gigabytes on each run."""
    from hashlib import sha256

    status = path.stat()
    identity = (path.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    return sha256(ascii(identity).encode()).hexdigest()[:32]
