"""The user's pip settings, read as pip reads them. pip has no API, and may not be installed."""

import configparser
import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from unearth.utils import parse_netloc

from .._errors import CodegenError
from .._text import read_text

_Number = TypeVar("_Number", int, float)

_SECTIONS = ("global", "download", "install")
_ALIASES = {"default-timeout": "timeout", "pypi-url": "index-url"}
_TRUE = {"1", "on", "t", "true", "y", "yes"}


@dataclass(frozen=True, slots=True, repr=False)  # URLs can hold passwords
class PipSettings:
    index_url: str | None
    extra_index_urls: tuple[str, ...]
    find_links: tuple[str, ...]
    no_index: bool
    proxy: str | None
    cert: str | None
    client_cert: str | None
    trusted_hosts: tuple[str, ...]
    retries: int
    timeout: float


def read_pip_settings() -> PipSettings:
    values = _values()
    proxy = values.get("proxy")
    return PipSettings(
        index_url=values.get("index-url"),
        extra_index_urls=tuple(values.get("extra-index-url", "").split()),
        find_links=tuple(values.get("find-links", "").split()),
        no_index=values.get("no-index", "").lower() in _TRUE,
        proxy=f"http://{proxy}" if proxy and "://" not in proxy else proxy,
        cert=_existing_path(values, "cert"),
        client_cert=_existing_path(values, "client-cert"),
        trusted_hosts=tuple(filter(_is_host, values.get("trusted-host", "").lower().split())),
        retries=_number(values, "retries", int, default=5, least=0),
        timeout=_number(values, "timeout", float, default=15.0, least=0.001),
    )


def _values() -> dict[str, str]:
    """Later files win over earlier ones, a command's section over `global`, variables over all."""
    files = [_parse(path) for path in _config_files() if os.path.isfile(path)]  # noqa: PTH113
    pairs = [
        pair for name in _SECTIONS for file in files if name in file for pair in file.items(name)
    ]
    pairs += [(name[4:], value) for name, value in os.environ.items() if name.startswith("PIP_")]
    values = {}
    for spelling, value in pairs:
        key = spelling.lower().replace("_", "-").removeprefix("--")
        if value.strip():
            values[_ALIASES.get(key, key)] = value.strip()
    return values


def _config_files() -> list[Path]:
    from platformdirs import site_config_dir, user_config_path

    chosen = os.environ.get("PIP_CONFIG_FILE")
    if chosen == os.devnull:
        return []
    home = Path.home()
    shared = site_config_dir("pip", appauthor=False, multipath=True).split(os.pathsep)
    own = user_config_path("pip", appauthor=False, roaming=True)
    if sys.platform == "win32":
        name, old = "pip.ini", home / "pip"
    else:
        name, old = "pip.conf", home / ".pip"
        if sys.platform != "darwin":
            shared.append("/etc")
        elif not own.is_dir():
            own = home / ".config" / "pip"
    user = [] if chosen and Path(chosen).exists() else [old, own]
    files = [folder / name for folder in (*map(Path, shared), *user, Path(sys.prefix))]
    return [*files, Path(chosen)] if chosen else files


def _parse(path: Path) -> configparser.RawConfigParser:
    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read_string(read_text(path, max_bytes=2**20))
    except configparser.Error:
        # The parser's message quotes the line, which can hold a password.
        raise CodegenError(
            f"{path} is not a valid pip configuration file. `pip config list` shows the fault."
        ) from None
    return parser


def _is_host(text: str) -> bool:
    """An entry that names no host, such as a whole URL, trusts none."""
    try:
        return "/" not in text and bool(parse_netloc(text)[0])
    except ValueError:
        return False


def _existing_path(values: dict[str, str], key: str) -> str | None:
    if key not in values:
        return None
    path = Path(values[key]).expanduser()
    if not path.exists():
        raise CodegenError(f"pip's {key} setting names {path}, which does not exist. Correct it.")
    return str(path)


def _number(
    values: dict[str, str],
    key: str,
    parse: Callable[[str], _Number],
    *,
    default: _Number,
    least: _Number,
) -> _Number:
    try:
        number = parse(values[key]) if key in values else default
        if least <= number <= 10**6:
            return number
    except ValueError:
        pass
    raise CodegenError(f"pip's {key} setting is {values[key]!r}. Give a number such as {default}.")
