"""Everything that is known of one file by itself. Each part is worked out when first asked for."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from .bindings import BindingUses, Packages, read_bindings
from .blocks import read_blocks
from .branches import Branches
from .directives import Directives, read_directives
from .languages import Language
from .names import Mention, mentions_in
from .scopes import Scopes
from .source import Source, Span, sources_in
from .tags import has_version_tag, rust_branches
from .versions import version_reads


@dataclass(frozen=True, eq=False)
class Unit:
    source: Source
    is_tagged: bool  # a Go build tag that names a version stands over all of it
    packages: Packages | None  # where it may use generated bindings

    @cached_property
    def directives(self) -> Directives | None:
        return read_directives(self.source) if self.source.language is Language.C else None

    @cached_property
    def mentions(self) -> list[Mention]:
        found = list(mentions_in(self.source, self.directives))
        return [*found, *self.bindings.mentions] if self.bindings else found

    @cached_property
    def bindings(self) -> BindingUses | None:
        return read_bindings(self.source, self.packages) if self.packages else None

    @cached_property
    def scopes(self) -> Scopes:
        return Scopes(self.source.code)

    @cached_property
    def version_reads(self) -> list[Span]:
        uses_bindings = bool(self.bindings and self.bindings.majors)
        return version_reads(self.source, uses_bindings=uses_bindings)

    @cached_property
    def build_branches(self) -> Branches:
        """What decides whether code is compiled."""
        if self.directives:
            return self.directives.branches
        if self.source.language is Language.RUST:
            return rust_branches(self.source)
        if self.source.language is Language.CYTHON:
            return read_blocks(self.source, self.version_reads, compile_time=True)
        return Branches(self.source)

    @cached_property
    def run_branches(self) -> Branches:
        """What decides whether code is run."""
        return read_blocks(self.source, self.version_reads)


def units_in(
    path: Path, language: Language, text: str, packages: Packages | None
) -> Iterator[Unit]:
    sources = list(sources_in(path, language, text))
    is_tagged = language is Language.GO and has_version_tag(sources[0])
    return (Unit(source, is_tagged, packages) for source in sources)
