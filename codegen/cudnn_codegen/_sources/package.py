"""What an index or a channel offers."""

from dataclasses import dataclass, field

from .versions import Release

# Earlier releases have no wheel, and come from conda-forge.
FIRST_WHEEL = (8, 5)


@dataclass(frozen=True, slots=True)
class Package:
    """One wheel or conda archive."""

    release: Release
    filename: str
    url: str = field(repr=False)  # it can hold a password
    sha256: str | None = None
    yanked: bool = False


@dataclass(frozen=True, slots=True)
class Listing:
    packages: tuple[Package, ...] = ()
    """For each release, the best to fetch comes first."""
    failures: tuple[str, ...] = ()
    """One message for each place that gave no answer, so that packages may be missing."""

    def __add__(self, other: "Listing") -> "Listing":
        return Listing(self.packages + other.packages, self.failures + other.failures)
