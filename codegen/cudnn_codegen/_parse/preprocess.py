"""pcpp, held to our limits, with errors that stop it."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NoReturn

import pcpp

from .._errors import CodegenError, Location
from .._text import read_text
from . import limits, stubs
from .constants import NotConstantError, evaluate_condition
from .includes import find_include
from .syntax import parse_expression
from .tokens import NAME, NUMBER, SPACE, Lexer, Token, lines, strip_comments, tokenize

_IGNORED_DIRECTIVES = frozenset({"pragma", "warning", "line", "ident"})
_NO_WHITE_SPACE = str.maketrans("", "", " \t\r\n")


class Preprocessor(pcpp.Preprocessor):  # type: ignore[misc]
    """One run over one header. Its macros stay available afterwards."""

    def __init__(self) -> None:
        super().__init__()
        self.lexer = Lexer()
        self.rewrite_paths: list[tuple[str, str]] = []
        self.expand_filemacro = self.expand_linemacro = self.expand_countermacro = False
        self.macros: dict[str, Any] = {}
        for definition in stubs.MACROS:
            self.define(definition)
        self.possible_guards: set[str] = set()
        self.used_in_code: set[str] = set()
        self.files: set[Path] = set()
        self._where = Location("", 1)
        self._open: list[Path] = []
        self._includes = self._bytes = self._code = self._expanded = self._macro_depth = 0

    def run(self, path: Path) -> list[Token]:
        """The tokens that a compiler would parse, without white space."""
        self._where = Location(path.name, 1)
        try:
            return [token for token in self._read(path) if token.type != SPACE]
        except (LookupError, AttributeError, TypeError) as error:
            # pcpp indexes into a directive's tokens without checking that they are there.
            raise CodegenError(f"{self._where}: this directive or macro is malformed.") from error

    def expansion(self, name: str) -> list[Token]:
        """What an object-like macro stands for at the end of the header."""
        macro = self.macros[name]
        use = Token(NAME, name, macro.source, macro.lineno)
        self._where = use.location
        try:
            return [token for token in self._expand([use], ()) if token.type != SPACE]
        except (LookupError, AttributeError, TypeError) as error:
            raise CodegenError(f"{use.location}: the macro {name} is malformed.") from error

    def _read(self, path: Path) -> Iterator[Token]:
        identity = str(path.resolve())
        if identity in self.include_once:
            return
        text = read_text(path, max_bytes=limits.HEADER_BYTES)
        self._includes += 1
        self._bytes += len(text)
        self._check("the depth of includes", len(self._open), limits.INCLUDE_DEPTH)
        self._check("the number of includes", self._includes, limits.INCLUDES)
        self._check("the size of the headers in bytes", self._bytes, limits.HEADER_BYTES)
        if "\0" in text:
            raise CodegenError(f"{path}:1: this is not a text file. Save the header as UTF-8.")
        code = strip_comments(text, path.name)
        self._code += len(code.translate(_NO_WHITE_SPACE))
        self._check("the amount of code in characters", self._code, limits.CODE_CHARACTERS)
        self.files.add(path)
        self._open.append(path)
        # pcpp replaces trigraphs in the text it is given; compilers do not.
        self._pending = lines(code, path.name)
        yield from self.parsegen("", path.name, identity)
        self._open.pop()

    def _check(self, what: str, amount: int, limit: int) -> None:
        if amount > limit:
            raise limits.exceeded(self._where, what, limit)

    def _expand(self, tokens: list[Token], expanding_from: Sequence[str]) -> list[Token]:
        self._macro_depth += 1
        self._check("the depth of macro expansion", self._macro_depth, limits.MACRO_DEPTH)
        expanded: list[Token] = super().expand_macros(tokens, list(expanding_from))
        self._macro_depth -= 1
        return expanded

    def _charge(self, tokens: list[Token]) -> list[Token]:
        size = sum(len(token.value) for token in tokens)
        self._expanded += size + 1
        self._check("a macro's expansion in characters", size, limits.MACRO_CHARACTERS)
        self._check("macro expansion in characters", self._expanded, limits.EXPANDED_CHARACTERS)
        return tokens

    # The rest overrides pcpp.

    def group_lines(self, input: str, abssource: str) -> Iterator[list[Token]]:
        return self._pending

    def include(self, tokens: list[Token], original_line: list[Token]) -> Iterator[Token]:
        where = self._where = original_line[0].location
        text = "".join(token.value for token in tokens)
        if len(text) < 3 or text[0] + text[-1] not in ('""', "<>"):
            raise CodegenError(f'{where}: #include needs a "file" or a <file>.')
        path = find_include(
            text[1:-1], quoted=text[0] == '"', including=self._open[-1], where=where
        )
        if path:
            yield from self._read(path)

    def define(self, tokens: str | list[Token]) -> None:
        if isinstance(tokens, str):
            super().define(tokens)
            return
        name = tokens[0]
        self._where = name.location
        if name.type != NAME:
            raise CodegenError(f"{name.location}: #define needs a name.")
        size = sum(len(token.value) for token in tokens)
        self._check("a macro's length in characters", size, limits.MACRO_CHARACTERS)
        super().define(tokens)
        if name.value.startswith("CUDNN_DEPRECATED") and not self.macros[name.value].value:
            # These are empty unless a compiler is asked to warn.
            mark = tokenize(" __attribute__((deprecated))", name.source, name.lineno)
            super().define([*tokens, *mark])

    def expand_macros(self, tokens: list[Token], expanding_from: Sequence[str] = ()) -> list[Token]:
        if self._macro_depth:
            return self._charge(self._expand(self._charge(tokens), expanding_from))
        # pcpp's cost is the length of a list times the macros in it, so it gets short lists.
        expanded = []
        for run in _runs(tokens):
            if used := [token for token in run if token.value in self.macros]:
                self._where = used[0].location
                self._check("a declaration's length in tokens", len(run), limits.RUN_TOKENS)
                self.used_in_code.update(token.value for token in used)
                run = self._expand(run, ())
            expanded += run
        return expanded

    def evalexpr(self, tokens: list[Token]) -> tuple[bool, None]:
        where = self._where = self.lastdirective.location
        expanded = self._resolve_defined(self._expand(self._resolve_defined(tokens), ()))
        try:
            return evaluate_condition(parse_expression(_names_to_zero(expanded), ())), None
        except NotConstantError as error:
            raise CodegenError(f"{where}: cannot evaluate this condition: {error}.") from error

    def _resolve_defined(self, tokens: list[Token]) -> list[Token]:
        resolved = []
        rest = (token for token in tokens if token.type != SPACE)
        for token in rest:
            if token.value == "defined":
                name = next(rest, None)
                if name and name.value == "(":
                    name, closing = next(rest, None), next(rest, None)
                    name = name if closing and closing.value == ")" else None
                if name is None or name.type != NAME:
                    raise CodegenError(f"{token.location}: `defined` needs a macro's name.")
                value = "1" if name.value in self.macros else "0"
                token = Token(NUMBER, value, token.source, token.lineno)
            resolved.append(token)
        return resolved

    def on_directive_handle(self, directive: Token, *_: object) -> bool:
        self.lastdirective = directive
        self._where = directive.location
        return True

    def on_directive_unknown(self, directive: Token, toks: list[Token], *_: object) -> bool:
        text = "".join(token.value for token in toks)[:200]
        if directive.value == "error":
            raise CodegenError(
                f"{directive.location}: the header stops with #error {text!r}. "
                "Check that all the headers come from one cuDNN release."
            )
        if directive.value == "pragma" and toks and toks[0].value == "pack":
            raise CodegenError(
                f"{directive.location}: #pragma pack changes struct layouts, "
                "which cudnn-gen cannot follow. Look for a newer cudnn-gen."
            )
        if directive.value not in _IGNORED_DIRECTIVES:
            raise CodegenError(f"{directive.location}: unknown directive {directive.value[:80]!r}.")
        return True

    def on_potential_include_guard(self, macro: str | None) -> None:
        if macro:
            self.possible_guards.add(macro)

    def on_error(self, file: str, line: int, msg: str) -> NoReturn:
        raise CodegenError(f"{file}:{line}: {msg.strip()[:200]}.")


def _runs(tokens: list[Token]) -> Iterator[list[Token]]:
    """Cuts `tokens` where no macro's arguments can be open."""
    start = depth = 0
    for end, token in enumerate(tokens, 1):
        value = token.value
        if value == "(":
            depth += 1
        elif value == ")":
            depth -= 1
        elif depth <= 0 and value in (";", ","):
            yield tokens[start:end]
            start = end
    yield tokens[start:]


def _names_to_zero(tokens: list[Token]) -> list[Token]:
    """In a condition, an unknown name is 0. So is a query such as `__has_attribute(x)`."""
    result: list[Token] = []
    depth = 0
    after_name = False
    for token in tokens:
        if depth or (after_name and token.value == "("):
            depth += (token.value == "(") - (token.value == ")")
            after_name = False
        else:
            after_name = token.type == NAME
            result.append(Token(NUMBER, "0", token.source, token.lineno) if after_name else token)
    return result
