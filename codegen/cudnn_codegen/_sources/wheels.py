"""Lists NVIDIA's wheels in the places that pip would search."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import cast

from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import InvalidVersion
from unearth import Link, PackageFinder, collector
from unearth.fetchers import Fetcher

from .._errors import CodegenError
from . import limits
from .messages import redact
from .network import Client, NetworkError
from .package import Listing, Package
from .pip_settings import PipSettings
from .versions import parse_exact

# In order of preference. The first has the most releases.
_PROJECTS = ("nvidia-cudnn-cu12", "nvidia-cudnn-cu13", "nvidia-cudnn-cu11")

_JSON_PAGE = "application/vnd.pypi.simple.v1+json"
_PAGE_HEADERS = {"Accept": f"{_JSON_PAGE}, text/html;q=0.1", "Accept-Encoding": "gzip"}


def list_wheels(client: Client) -> Listing:
    """The wheels of every platform, because all have the same headers."""
    places = [(place, False) for place in client.settings.find_links]
    places += [(place, True) for place in _indexes(client.settings)]
    listing = Listing()
    failures = []
    for place, is_index in places:
        try:
            url = _as_url(place, client)
            if is_index:
                listing += _list_index(client, url)
            else:
                listing += Listing(tuple(_wheels_among(_links(client, Link(url), is_index=False))))
        except CodegenError as error:
            failures.append(str(error))
        except OSError as error:
            failures.append(f"cannot read {redact(place)}: {error.strerror or error}")
        except (ValueError, LookupError, TypeError, AttributeError):
            failures.append(f"{redact(place)} is not a package index. Check your pip settings.")
    return Listing(tuple(sorted(listing.packages, key=_preference)), (*listing.failures, *failures))


def _list_index(client: Client, url: str) -> Listing:
    """One project's page may fail without hiding the others."""
    packages: list[Package] = []
    errors = []
    for name in _PROJECTS:
        try:
            page = Link(f"{url.rstrip('/')}/{name}/")
            packages += _wheels_among(_links(client, page, is_index=True))
        except NetworkError as error:
            errors.append(error)
            if error.status is None:  # The server itself is out of reach.
                break
    if packages:  # An index kept in a storage bucket answers 403 for a project that it lacks.
        errors = [error for error in errors if error.status != 403]
    return Listing(tuple(packages), tuple(map(str, errors[:1])))


def _indexes(settings: PipSettings) -> list[str]:
    if settings.no_index:
        return []
    # A finder that is told nothing holds the client library's default index.
    return [settings.index_url or PackageFinder().sources[0]["url"], *settings.extra_index_urls]


def _as_url(place: str, client: Client) -> str:
    if "://" not in place and not place.startswith("file:"):
        return Path(os.path.expanduser(place)).absolute().as_uri()  # noqa: PTH111
    link = Link(place)
    if link.parsed.scheme == "http" and not collector.is_secure_origin(cast(Fetcher, client), link):
        raise CodegenError(
            f"{redact(place)} is skipped, as pip would, because it is not secure. "
            "Use https, or add its host to pip's trusted-host setting."
        )
    return place


def _links(client: Client, place: Link, is_index: bool) -> Iterable[Link]:
    if place.is_wheel:
        return [place]
    if place.is_file:
        links = collector.collect_links_from_location(cast(Fetcher, client), place, not is_index)
        usable = (each for each in links if not each.is_file or each.file_path.is_file())
        return sorted(usable, key=lambda link: link.filename)
    # For a server, the collector would hide failures, and read a page of any size.
    try:
        page = client.retry(place.url, lambda: _get_page(client, place.url))
    except NetworkError as error:
        if error.status == 404:
            return []
        raise
    is_json = page.content_type.lower().startswith(_JSON_PAGE)
    return collector.parse_json_response(page) if is_json else collector.parse_html_page(page)


def _get_page(client: Client, url: str) -> collector.IndexPage:
    content = bytearray()
    with client.open(url, _PAGE_HEADERS) as response:
        for chunk in response.iter_content(2**16):
            content += chunk
            limits.PAGE_SIZE.check(len(content), redact(url))
    kind = response.headers.get("Content-Type", "")
    return collector.IndexPage(Link(response.url), bytes(content), response.encoding, kind)


def _wheels_among(links: Iterable[Link]) -> Iterator[Package]:
    for link in links:
        try:
            project, version, _, _ = parse_wheel_filename(link.filename)
        except (InvalidWheelFilename, InvalidVersion):
            continue
        if project in _PROJECTS and (release := parse_exact(str(version))):
            digests = (link.hash_option or {}).get("sha256")
            sha256 = digests[0] if digests else None
            yield Package(release, link.filename, link.url_without_fragment, sha256, link.is_yanked)


def _preference(wheel: Package) -> tuple[bool, bool, int]:
    """A file on disk first. Then the same wheel on every machine, so that line ends agree."""
    project = parse_wheel_filename(wheel.filename)[0]
    is_usual = "linux" in wheel.filename and "x86_64" in wheel.filename
    return not wheel.url.startswith("file:"), not is_usual, _PROJECTS.index(project)
