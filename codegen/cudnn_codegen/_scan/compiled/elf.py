"""Reads the tables of an ELF file."""

from collections.abc import Iterator
from typing import IO

from elftools.elf.constants import SH_FLAGS
from elftools.elf.dynamic import DynamicSection
from elftools.elf.elffile import ELFFile
from elftools.elf.gnuversions import GNUVerNeedSection, GNUVerSymSection
from elftools.elf.sections import Section, Symbol, SymbolTableSection

from .model import Binding, Import, Tables, UnreadableError

_VERSION_INDEX = 0x7FFF  # the top bit marks a hidden version


def read_elf(file: IO[bytes]) -> Tables:
    elf = ELFFile(file)
    sections = list(elf.iter_sections())
    if not sections:
        raise UnreadableError("its section headers were stripped. Scan it as it was linked.")
    tables = Tables()
    imports_are_in = "SHT_SYMTAB" if elf["e_type"] == "ET_REL" else "SHT_DYNSYM"
    for section in sections:
        start, end = section["sh_offset"], section["sh_offset"] + section["sh_size"]
        if section["sh_type"] != "SHT_NOBITS" and end > elf.stream_len:
            raise UnreadableError("it is a damaged ELF file (it is cut short)")
        if isinstance(section, DynamicSection) and section["sh_type"] == "SHT_DYNAMIC":
            tables.needed += (vars(tag)["needed"] for tag in section.iter_tags("DT_NEEDED"))
        elif isinstance(section, SymbolTableSection) and section["sh_type"] == imports_are_in:
            _add_symbols(tables, section, sections)
        elif isinstance(section, SymbolTableSection):
            # A full symbol table can have millions of entries, so only its names are searched.
            if b"\0cudnnCreate\0" in section.stringtable.data():
                tables.defined.add("cudnnCreate")
        elif _holds_constants(section):
            tables.data.append((start, end))
    tables.defined -= {each.name for each in tables.imports}
    return tables


def _holds_constants(section: Section) -> bool:
    is_loaded = section["sh_type"] == "SHT_PROGBITS" and section["sh_flags"] & SH_FLAGS.SHF_ALLOC
    return bool(is_loaded) and section.name.startswith((".rodata", ".lrodata", ".data"))


def _add_symbols(tables: Tables, symbols: SymbolTableSection, sections: list[Section]) -> None:
    versions = next((each for each in sections if isinstance(each, GNUVerSymSection)), None)
    libraries = {
        version["vna_other"]: need.name
        for section in sections
        if isinstance(section, GNUVerNeedSection)
        for need, needed in section.iter_versions()
        for version in needed
    }
    for index, symbol in _cudnn_symbols(symbols):
        if symbol["st_shndx"] != "SHN_UNDEF":
            tables.defined.add(symbol.name)
            continue
        version = versions.get_symbol(index)["ndx"] if versions else None
        library = libraries.get(version & _VERSION_INDEX) if isinstance(version, int) else None
        binding = Binding.WEAK if symbol["st_info"]["bind"] == "STB_WEAK" else Binding.NORMAL
        tables.imports.append(Import(symbol.name, library, binding))


def _cudnn_symbols(symbols: SymbolTableSection) -> Iterator[tuple[int, Symbol]]:
    """Parsing every symbol of a framework takes seconds, so each name is looked at first."""
    names, table = symbols.stringtable.data(), symbols.data()
    is_little = symbols.elffile.little_endian
    for index in range(symbols.num_symbols()):
        start = index * symbols["sh_entsize"]  # `st_name` comes first, in 32 and in 64 bits
        offset = int.from_bytes(table[start : start + 4], "little" if is_little else "big")
        if names.startswith(b"cudnn", offset):
            yield index, symbols.get_symbol(index)
