"""What a binary says about cuDNN."""

from dataclasses import dataclass, field
from enum import Enum, auto
from pathlib import Path
from typing import NamedTuple


class UnreadableError(Exception):
    """The message says why, as a sentence about "it"."""


class Binding(Enum):
    NORMAL = auto()
    WEAK = auto()  # the address is null where the library lacks the symbol
    DELAYED = auto()  # Windows looks for it at the first call


class Import(NamedTuple):
    name: str  # or `#12`, for an import by ordinal
    library: str | None  # where the file says which library it comes from
    binding: Binding = Binding.NORMAL


@dataclass
class Tables:
    """As read from one file. Symbols that have nothing to do with cuDNN may be missing."""

    needed: list[str] = field(default_factory=list)
    imports: list[Import] = field(default_factory=list)
    defined: set[str] = field(default_factory=set)
    data: list[tuple[int, int]] = field(default_factory=list)  # where its constants start and end


@dataclass(frozen=True)
class Binary:
    path: Path
    libraries: tuple[str, ...] = ()  # cuDNN's, as the file names them
    imports: tuple[Import, ...] = ()
    looked_up: tuple[str, ...] = ()  # functions that it names only in strings
    hidden: str | None = None  # how it uses cuDNN in a way that no import shows
