"""What C allows as a name, and the one spelling of each builtin type."""

import re
from collections.abc import Iterable

KEYWORDS = frozenset(
    {"auto", "break", "case", "const", "continue", "default", "do", "else", "enum", "extern"}
    | {"for", "goto", "if", "inline", "register", "restrict", "return", "sizeof", "static"}
    | {"struct", "switch", "typedef", "union", "volatile", "while", "_Alignas", "_Alignof"}
    | {"_Atomic", "_Complex", "_Noreturn", "_Static_assert", "_Thread_local", "__int128"}
    | {"_Bool", "char", "double", "float", "int", "long", "short", "signed", "unsigned", "void"}
)

BUILTIN_TYPES = frozenset(
    {"void", "_Bool", "float", "double", "long double", "signed char"}
    | {
        sign + size
        for sign in ("", "unsigned ")
        for size in ("char", "short", "int", "long", "long long")
    }
)

# Names a type that the model cannot describe, such as a pointer to an array. No Api declares it.
UNSUPPORTED_TYPE = "__unsupported_type"

_WORD = re.compile(r"[A-Za-z_][A-Za-z0-9_]*")


def is_word(text: str) -> bool:
    """Whether `text` can name a macro, which unlike anything else may be a keyword."""
    return _WORD.fullmatch(text) is not None


def is_identifier(text: str) -> bool:
    return is_word(text) and text not in KEYWORDS


def is_type_name(text: str) -> bool:
    keyword, _, tag = text.partition(" ")
    if keyword in ("struct", "union", "enum"):
        return is_identifier(tag)
    return text in BUILTIN_TYPES or is_identifier(text)


def spell_type(specifiers: Iterable[str]) -> str:
    """The model's name for a list of type specifiers: `long unsigned int` is `unsigned long`."""
    words = sorted(specifiers, key=lambda word: (not word.endswith("signed"), word != "long"))
    if "int" in words and ("long" in words or "short" in words):
        words.remove("int")
    if words in (["signed"], ["unsigned"]):
        words.append("int")
    if words[:1] == ["signed"] and words[1] in ("short", "int", "long"):
        del words[0]
    return " ".join(words)
