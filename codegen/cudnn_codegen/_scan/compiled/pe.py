"""Reads the tables of a Windows DLL or executable."""

from mmap import mmap

import pefile

from .model import Binding, Import, Tables, UnreadableError

# Its default is meant for malware, and stops short of the imports of a large C++ library.
pefile.MAX_IMPORT_SYMBOLS = 2**20
_IMPORTS = {"IMPORT": Binding.NORMAL, "DELAY_IMPORT": Binding.DELAYED}
_CONSTANTS = (b".rdata", b".data", b".text")  # .NET keeps the names of its native calls in .text


def read_pe(data: mmap) -> Tables:
    pe = pefile.PE(data=data, fast_load=True, max_symbol_exports=2**16)
    tables = Tables()
    for section in pe.sections:
        start, end = section.PointerToRawData, section.PointerToRawData + section.SizeOfRawData
        if end > len(data):
            raise UnreadableError("it is a damaged PE file (it is cut short)")
        if section.Name.startswith(_CONSTANTS):
            tables.data.append((start, end))
    if len(pe.sections) < pe.FILE_HEADER.NumberOfSections:
        raise UnreadableError("it is a damaged PE file (a section's header is unreadable)")
    for directory, binding in _IMPORTS.items():
        known_warnings = len(pe.get_warnings())
        pe.parse_data_directories([pefile.DIRECTORY_ENTRY[f"IMAGE_DIRECTORY_ENTRY_{directory}"]])
        if problems := pe.get_warnings()[known_warnings:]:  # pefile reads on past damage
            raise UnreadableError(f"it is a damaged PE file ({problems[0]})")
        for entry in getattr(pe, f"DIRECTORY_ENTRY_{directory}", ()):
            library = entry.dll.decode("latin-1")
            tables.needed.append(library)
            for each in entry.imports:
                name = each.name.decode("latin-1") if each.name else f"#{each.ordinal}"
                tables.imports.append(Import(name, library, binding))
    pe.parse_data_directories([pefile.DIRECTORY_ENTRY["IMAGE_DIRECTORY_ENTRY_EXPORT"]])
    if exports := getattr(pe, "DIRECTORY_ENTRY_EXPORT", None):
        tables.defined = {each.name.decode("latin-1") for each in exports.symbols if each.name}
    return tables
