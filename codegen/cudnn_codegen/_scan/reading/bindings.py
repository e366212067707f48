"""Uses of generated bindings by their Python names, whatever their package is called."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from .names import Mention, Role
from .python_names import changing_methods, changing_names, is_class, symbol_of
from .source import Source

_ROOT = "cudnn_bindings"  # stands for the package in a traced name
_FROM_IMPORT = re.compile(
    r"\bfrom[ \t]+([\w.]{1,200})[ \t]+import\b(\s*\([^()]*\)|(?:\\\n|[^\n;])*)"
)
_IMPORTED = re.compile(r"(\w+|\*)(?:\s+as\s+(\w+))?")
_IMPORT = re.compile(r"^[ \t]*import[ \t]([^\n;]*)", re.MULTILINE)
_MODULE = re.compile(r"([\w.]+)(?:[ \t]+as[ \t]+(\w+))?")
# A name, with the variable that it is assigned to or is the annotation of.
_DOTTED = re.compile(
    r"(?<![\w.])(?:([A-Za-z_][\w.]*+)[ \t]*(?::?=|:)[ \t]*(?=[A-Za-z_]))?(\.?[A-Za-z_][\w.]*)"
)
_CALL = re.compile(r"\((?:[^()]|\([^()]*\)){0,400}+\)(?:\s+as\s+(\w+)|(\.\w+))?")
_MAJOR = re.compile(rf"{_ROOT}\.(?:v([0-9]{{1,3}})|load)(?:\.|\Z)")
_MAJOR_HINT = re.compile(r"\b(?:v[0-9]+|load)\b")
_DEFINED = re.compile(r"\b(?:def|class)[ \t]+(\w+)")
_WORD = re.compile(r"\w+")


class Packages:
    """What is taken for bindings: vendored packages, and any with cudnn in its name."""

    def __init__(self, vendored: Iterable[str]) -> None:
        self._vendored = frozenset(vendored)
        # What to look out for even where no import leads to it, as through another module.
        self.telltales: set[str] = set()

    def look_out(self, texts: Iterable[str]) -> None:
        """For a project that is known to use bindings. Its own names tell nothing."""
        own = {name for text in texts for name in _DEFINED.findall(text)}
        self.telltales = {*changing_names(), *changing_methods()} - own

    def is_named_in(self, text: str) -> bool:
        """Only by a name that is sure to be that of bindings."""
        return any(name in text for name in (_ROOT, *self._vendored))

    def may_be_used_in(self, text: str) -> bool:
        if self.telltales and not self.telltales.isdisjoint(_WORD.findall(text)):
            return True
        if self.is_named_in(text):
            return True
        return "cudnn" in text and "import " in text and bool(_MAJOR_HINT.search(text))

    def traced(self, module: str) -> str | None:
        """A dotted name from its package on, with `_ROOT` in the package's place."""
        parts = module.split(".")
        for index in reversed(range(len(parts))):
            if parts[index] in self._vendored or "cudnn" in parts[index]:
                traced = ".".join([_ROOT, *parts[index + 1 :]])
                if traced == _ROOT or _MAJOR.match(traced):
                    return traced
        return None


@dataclass
class BindingUses:
    mentions: list[Mention] = field(default_factory=list)
    majors: dict[int | None, int] = field(default_factory=dict)  # where each is first named


def read_bindings(source: Source, packages: Packages) -> BindingUses:
    """`majors` has None for `load`, which gives the bindings of whichever cuDNN is installed."""
    return _Reader(source.code, packages).read()


class _Reader:
    def __init__(self, code: str, packages: Packages) -> None:
        self._code, self._packages = code, packages
        self._found = BindingUses()
        self._meanings: dict[str, str] = {}  # a local name, and the traced name behind it
        self._instances: dict[str, str] = {}  # a variable, and the traced name of its class
        self._starred: str | None = None
        self._imported: set[int] = set()  # offsets of names that an import has accounted for

    def read(self) -> BindingUses:
        for offset, local, module in self._imports():
            if traced := self._packages.traced(module):
                self._import(offset, local, traced)
        for found in _DOTTED.finditer(self._code) if self._may_find_names() else ():
            if found[1]:  # as in `if desc.get_v8: ...`, or an assignment to an attribute
                self._name(found[1], found.start(), is_target=True)
            if found.start(2) not in self._imported:
                self._bind(found, self._name(found[2], found.start(2)))
        is_traced = any(each.role is Role.FOREIGN for each in self._found.mentions)
        if not is_traced and not self._packages.is_named_in(self._code):
            self._found.majors.clear()  # some other package, with cudnn in its name
        return self._found

    def _may_find_names(self) -> bool:
        """Many files import something called cudnn, such as PyTorch's, and never reach a major."""
        if self._starred or self._packages.telltales:
            return True
        return any(
            traced != _ROOT or f"{local}.v" in self._code or f"{local}.load" in self._code
            for local, traced in self._meanings.items()
        )

    def _imports(self) -> Iterator[tuple[int, str, str]]:
        for found in _IMPORT.finditer(self._code):
            for each in _MODULE.finditer(self._code, *found.span(1)):
                yield each.start(), each[2] or each[1], each[1]
                package = re.sub(r"\.v[0-9]+(?:\..*)?\Z", "", each[1])
                if not each[2] and package != each[1]:
                    yield each.start(), package, package
        for found in _FROM_IMPORT.finditer(self._code):
            for each in _IMPORTED.finditer(self._code, *found.span(2)):
                if each[1] == "*":
                    yield each.start(), "*", found[1]
                else:
                    yield each.start(), each[2] or each[1], f"{found[1]}.{each[1]}"

    def _import(self, offset: int, local: str, traced: str) -> None:
        if local == "*":
            self._starred = traced
        else:
            self._meanings[local] = traced
        self._imported.add(offset)
        self._use(traced, offset)

    def _name(self, name: str, offset: int, *, is_target: bool = False) -> str | None:
        """Notes what the name uses, and gives it as traced."""
        parts = name.split(".", 8)
        for length in range(len(parts), 0, -1):
            head, rest = ".".join(parts[:length]), parts[length:]
            if head in self._instances:
                if rest:
                    self._member(self._instances[head], rest[0], offset)
                return None
            if head in self._meanings and (rest or not is_target):
                traced = ".".join([self._meanings[head], *rest])
                self._use(traced, offset)
                return traced
        if is_target and len(parts) == 1:
            return None
        if self._starred and self._use(traced := f"{self._starred}.{name}", offset):
            return traced
        for index, part in enumerate(parts):
            if part not in self._packages.telltales:
                continue
            if part in changing_names():
                self._found.mentions.append(Mention(changing_names()[part], offset, Role.UNTRACED))
            elif index and (symbol := symbol_of(changing_methods()[part])):
                self._found.mentions.append(Mention(symbol, offset, Role.METHOD))
        return None

    def _member(self, owner: str, member: str, offset: int) -> None:
        """The class itself was reported where it was named."""
        symbol = symbol_of(_within_major(f"{owner}.{member}"))
        if symbol and symbol != symbol_of(_within_major(owner)):
            self._found.mentions.append(Mention(symbol, offset, Role.FOREIGN))

    def _use(self, traced: str, offset: int) -> bool:
        if not (major := _MAJOR.match(traced)):
            return False
        self._found.majors.setdefault(int(major[1]) if major[1] else None, offset)
        if symbol := symbol_of(_within_major(traced)):
            self._found.mentions.append(Mention(symbol, offset, Role.FOREIGN))
        return symbol is not None

    def _bind(self, found: re.Match[str], traced: str | None) -> None:
        """Follows a major, or an instance of a class, into the variable that takes it."""
        target = found[1]
        if traced and is_class(_within_major(traced)):
            call = _CALL.match(self._code, found.end())
            if call and call[2]:
                self._member(traced, call[2][1:], call.start(2))
                self._imported.add(call.start(2))
            elif variable := (call and call[1]) or target:
                self._instances[variable] = traced
        elif target and traced and _MAJOR.fullmatch(traced):
            self._meanings[target] = traced
        elif target and found[2] != "None":
            self._instances.pop(target, None)


def _within_major(traced: str) -> str:
    return traced[major.end() :] if (major := _MAJOR.match(traced)) else ""
