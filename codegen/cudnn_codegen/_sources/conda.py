"""Lists the releases that only conda-forge has."""

import asyncio
import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Final

import rattler
import yaml
from rattler.config import Config

from .._errors import CodegenError
from .._text import read_text
from .cache import shelf
from .messages import redact
from .package import FIRST_WHEEL, Listing, Package
from .pip_settings import PipSettings
from .versions import format_release, parse_exact

_CHANNEL = "conda-forge"
# Every platform has the same headers, and this one has every release.
_PLATFORM: Final = "linux-64"


def list_conda_packages(settings: PipSettings) -> Listing:
    """The builds of each release, smallest first."""
    channel = _mirror() or _CHANNEL
    # A thread of its own, because the caller's may be running an event loop, as in a notebook.
    pool = ThreadPoolExecutor(1)
    try:
        records = pool.submit(asyncio.run, _query(channel, settings)).result()
    except Exception:  # rattler's errors share no base class, and quote URLs in full
        failure = (
            f"cannot get the package list of {redact(channel)}. Check your network and proxy, "
            "and channel_alias or custom_channels in your .condarc."
        )
        return Listing(failures=(failure,))
    finally:
        pool.shutdown(wait=False)
    packages = (
        Package(release, record.file_name, record.url, (record.sha256 or b"").hex() or None)
        for record in sorted(records, key=lambda record: (record.size or 0, record.file_name))
        if (release := parse_exact(str(record.version)))
    )
    return Listing(tuple(packages))


async def _query(channel: str, settings: PipSettings) -> list[rattler.RepoDataRecord]:
    proxy = json.dumps(settings.proxy)
    config = f"[proxy-config]\nhttp = {proxy}\nhttps = {proxy}" if settings.proxy else ""
    client = rattler.Client.from_config(
        Config.from_toml(config),
        max_retries=min(settings.retries, 2),  # its pauses grow quickly
        timeout=max(round(settings.timeout), 1),
    )
    gateway = rattler.Gateway(cache_dir=shelf("conda"), client=client)
    wanted = f"cudnn <{format_release(FIRST_WHEEL)}"
    found = await gateway.query([channel], [_PLATFORM], [wanted], recursive=False)
    return [record for records in found for record in records]


def _mirror() -> str | None:
    """The channel's URL, where the user's conda or mamba settings move it."""
    alias = custom = None
    for path in _config_files():
        try:
            config = yaml.safe_load(read_text(path, max_bytes=2**20)) or {}
            alias = config.get("channel_alias") or alias
            custom = (config.get("custom_channels") or {}).get(_CHANNEL) or custom
        except (yaml.YAMLError, AttributeError):
            raise CodegenError(
                f"{path} is not a valid conda configuration. `conda config --show` shows the fault."
            ) from None
    server = custom or os.environ.get("CONDA_CHANNEL_ALIAS") or alias
    return f"{os.path.expandvars(str(server)).rstrip('/')}/{_CHANNEL}" if server else None


def _config_files() -> list[Path]:
    """From the weakest to the strongest."""
    home = Path.home()
    folders = [
        "C:/ProgramData/conda" if os.name == "nt" else "/etc/conda",
        os.environ.get("CONDA_ROOT"),
        home / ".config" / "conda",
        home / ".conda",
        home,
        os.environ.get("CONDA_PREFIX"),
    ]
    names = (".condarc", "condarc", ".mambarc")
    files = [Path(folder, name) for folder in folders if folder for name in names]
    files += [Path(os.environ[name]) for name in ("CONDARC", "MAMBARC") if name in os.environ]
    return [file for file in files if os.path.isfile(file)]  # noqa: PTH113 (never raises)
