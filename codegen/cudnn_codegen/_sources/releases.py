"""Chooses a release, and gets its headers into the cache."""

from pathlib import Path
from typing import TYPE_CHECKING

from .._errors import CodegenError
from . import cache
from .messages import warn
from .package import FIRST_WHEEL, Listing, Package
from .versions import Release, format_release, is_exact, matches, nearest, parse_exact

if TYPE_CHECKING:
    from .network import Client

# An empty file in a cache entry, so that being offline never makes a yanked release the newest.
_YANKED = ".yanked"


def list_releases() -> list[str]:
    """Every release that can be fetched, oldest first. Raises rather than leave some out."""
    from .conda import list_conda_packages
    from .network import Client
    from .wheels import list_wheels

    with Client() as client:
        listing = list_wheels(client) + list_conda_packages(client.settings)
    if listing.failures:
        raise CodegenError("\n".join(["cannot list cuDNN's releases:", *listing.failures]))
    return [format_release(release) for release in sorted(_offered(listing))]


def fetch_release(wanted: Release) -> Path:
    """The cached include folder of the newest match. The folder's name is the exact release."""
    if is_exact(wanted) and cache.is_whole(_entry(wanted)):
        return _entry(wanted)
    from .network import Client

    with Client() as client:
        listing = search(client, wanted)
        package = _newest(listing, wanted)
        cached = _newest_cached(wanted)
        if package is None and cached is None:
            raise _not_found(wanted, listing)
        for failure in listing.failures:
            warn(failure)
        if cached and (package is None or (listing.failures and cached > package.release)):
            warn(f"using {format_release(cached)}, the newest match in the cache")
            return _entry(cached)
        assert package is not None
        return cache.ensure(_entry(package.release), lambda to: _fill(client, package, to))


def cached_folders() -> dict[Release, Path]:
    """The include folder of each release that needs no network."""
    return {
        release: entry
        for entry in cache.shelf("releases").glob("*")
        if (release := parse_exact(entry.name)) and cache.is_whole(entry)
    }


def search(client: "Client", wanted: Release) -> Listing:
    """Asks only the places that can have the newest match of `wanted`."""
    listing = Listing()
    if wanted >= FIRST_WHEEL[: len(wanted)]:
        from .wheels import list_wheels

        listing = list_wheels(client)
    if wanted and wanted < FIRST_WHEEL and not (listing.failures or _newest(listing, wanted)):
        from .conda import list_conda_packages

        listing += list_conda_packages(client.settings)
    return listing


def _entry(release: Release) -> Path:
    return cache.shelf("releases") / format_release(release)


def _offered(listing: Listing) -> set[Release]:
    return {package.release for package in listing.packages if not package.yanked}


def _newest(listing: Listing, wanted: Release) -> Package | None:
    candidates = (
        package
        for package in listing.packages
        if matches(package.release, wanted) and (is_exact(wanted) or not package.yanked)
    )
    return max(candidates, key=lambda package: (package.release, not package.yanked), default=None)


def _newest_cached(wanted: Release) -> Release | None:
    candidates = (
        release
        for release, entry in cached_folders().items()
        if matches(release, wanted) and not (entry / _YANKED).exists()
    )
    return max(candidates, default=None)


def _fill(client: "Client", package: Package, folder: Path) -> None:
    from .remote import headers_of_package

    if package.yanked:
        warn(f"cuDNN {format_release(package.release)} has been yanked by its publisher")
        (folder / _YANKED).touch()
    headers_of_package(client, package).write(folder)


def _not_found(wanted: Release, listing: Listing) -> CodegenError:
    name = format_release(wanted)
    if listing.failures:
        lines = [
            f"cannot fetch cuDNN {name}, and the cache has no match:",
            *listing.failures,
            "To work offline, give a wheel, an archive or an include folder as the source.",
        ]
        return CodegenError("\n".join(lines))
    if near := nearest(wanted, _offered(listing)):
        choices = ", ".join(map(format_release, near))
        return CodegenError(f"no cuDNN release matches {name}. The nearest are {choices}.")
    return CodegenError(
        f"cannot fetch cuDNN {name}: no cuDNN package is on offer. Check pip's index-url, no-index "
        "and find-links settings or, for releases before 8.5, your conda-forge mirror."
    )
