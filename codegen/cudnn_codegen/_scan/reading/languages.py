"""The languages that are read, and what a comment or a string looks like in each."""

import re
from enum import Enum, auto
from pathlib import Path


class Language(Enum):
    C = auto()  # with C++ and CUDA
    GO = auto()
    RUST = auto()
    JULIA = auto()
    CYTHON = auto()
    PYTHON = auto()


_HEADERS = ".h .hh .hp .hpp .hxx .h++ .cuh .cuinc .muh .icc .inc .inl .ipp .tpp .tcc .txx .hin"
_MODULES = ".cppm .ccm .cxxm .ixx"
_SUFFIXES = {
    suffix: language
    for language, suffixes in {
        Language.C: f".c .cc .cp .cpp .cxx .c++ .cu .hip .mu .m .mm {_MODULES} {_HEADERS}",
        Language.GO: ".go",
        Language.RUST: ".rs",
        Language.JULIA: ".jl",
        Language.CYTHON: ".pyx .pxd .pxi",
        Language.PYTHON: ".py .pyi .pyw",
    }.items()
    for suffix in suffixes.split()
}
_TEMPLATE = re.compile(r"(?:\.(?:in|cmake|cmakein|meson|tpl|tmpl|template|j2|jinja2?)){1,2}\Z")


def language_of(path: Path) -> Language | None:
    return _SUFFIXES.get(_suffix(path))


def is_header(path: Path) -> bool:
    return _suffix(path) in _HEADERS.split()


def is_template(path: Path) -> bool:
    """Whether a build system fills it in, as it does `config.h.in`."""
    name = path.name.lower()
    return bool(_TEMPLATE.search(name)) or ".in." in name or name.endswith(".hin")


def without_template_suffix(name: str) -> str:
    return _TEMPLATE.sub("", name)


def _suffix(path: Path) -> str:
    """A template counts as what it becomes."""
    _, dot, suffix = without_template_suffix(path.name.lower()).rpartition(".")
    return dot + suffix


# What is never closed runs to the end of its line or file, so that no text is searched twice.
# Every alternative starts with a literal, which lets the regex engine skip ahead quickly.
def _quoted(quote: str, stop: str = "") -> str:
    plain = rf"[^{quote}\\{stop}]*"
    return rf"{quote}{plain}(?:\\.{plain})*{quote}?"


def _triple(quote: str) -> str:
    plain = rf"[^{quote}\\]*"
    return rf"{quote * 3}{plain}(?:(?:\\.|{quote}(?!{quote * 2})){plain})*(?:{quote * 3})?"


def _any_of(*alternatives: str) -> re.Pattern[str]:
    return re.compile("|".join(alternatives), re.DOTALL)


_SLASHES, _HASH = r"//[^\n]*", r"#[^\n]*"
_BLOCK = r"/\*.*?(?:\*/|\Z)"
_LINE_STRING = _quoted('"', r"\n")
# One character only: a lone apostrophe is a digit separator, a lifetime, a transpose or prose.
_CHARACTER = r"'(?:\\.[^'\n]{0,8}|[^'\\\n])'"
_C_RAW = r'"(?<=R")(?<![^\W8uUL]R")(?P<mark>[^\s()\\"]{0,16})\(.*?(?:\)(?P=mark)"|\Z)'
_RUST_RAW = r'r(?<![^\Wbc]r)(?P<mark>#{0,255})".*?(?:"(?P=mark)|\Z)'
_PYTHON = _any_of(_HASH, _triple('"'), _triple("'"), _LINE_STRING, _quoted("'", r"\n"))

PROSE = {
    Language.C: _any_of(_SLASHES, _BLOCK, _C_RAW, _LINE_STRING, _CHARACTER),
    Language.GO: _any_of(_SLASHES, _BLOCK, r"`[^`]*`?", _LINE_STRING, _CHARACTER),
    Language.RUST: _any_of(_SLASHES, r"/\*", _RUST_RAW, _quoted('"'), _CHARACTER),
    Language.JULIA: _any_of("#=", _HASH, _triple('"'), _quoted('"'), _quoted("`"), _CHARACTER),
    Language.CYTHON: _PYTHON,
    Language.PYTHON: _PYTHON,
}
# PROSE matches only the opening of a comment that nests. These find its openings and closings.
NESTED = {
    Language.RUST: ("/*", re.compile(r"/\*|\*/")),
    Language.JULIA: ("#=", re.compile("#=|=#")),
}
