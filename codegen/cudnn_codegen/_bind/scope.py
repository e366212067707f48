"""What every stage of binding one release shares: its types, their names, and the overlay."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple, TypeVar

from .._errors import Location, Problems
from .._model import Api
from .._overlay.schema import FunctionRule, Overlay, ParameterRule
from .ctypes import Kind, Resolved, Types
from .docs import Docs
from .lock import MajorLock
from .names import Namespace, Speller, class_name, usable

T = TypeVar("T")

STRUCTS_MODULE = "_structs."  # which is imported at its first use

# Every major's package has these besides what it binds.
PACKAGE_NAMES = (
    *(
        "ffi",
        "lib",
        "check",
        "backend",
        "RELEASE",
        "CudnnError",
        "NotInitializedError",
        "BadParamError",
    ),
    *("NotSupportedError", "OutOfMemoryError", "ExecutionFailedError", "InternalError"),
    *("LibraryError", "VersionError"),
)
IMPORTED_NAMES = (
    *("Any", "Callable", "ClassVar", "NamedTuple", "Sequence", "HostBuffer", "annotations"),
    *("CudaObject", "DevicePointer", "Descriptor", "Enum", "Flag", "dataclass", "deprecated"),
    *("Arguments", "Results", "Callbacks", "Labelled", "Library", "BackendBase", "Schema"),
    "TYPE_CHECKING",
)


class UnboundError(Exception):
    """A declaration cannot be wrapped safely. `where` is the overlay entry at fault, if any."""

    def __init__(
        self,
        reason: str,
        where: Location | None = None,
        proposals: tuple[tuple[str, str], ...] = (),
    ) -> None:
        self.reason, self.where, self.proposals = reason, where, proposals


class Stated(NamedTuple):
    """What the last entry that has a key says, and where it stands."""

    value: str | None = None
    where: Location | None = None


class Scope:
    def __init__(
        self, api: Api, overlay: Overlay, locks: Mapping[int, MajorLock], problems: Problems
    ) -> None:
        self.api = api
        self.overlay = overlay
        self.problems = problems
        self.docs = Docs(overlay)
        self.types = Types(api)
        self.speller = Speller({word: right for word, (right, _) in overlay.words.items()})
        self.macros = {each.name: each.value for each in api.macros}
        self.function_rules = {e.name: _matching(overlay.functions, e.name) for e in api.functions}
        self.struct_rules = {e.name: _matching(overlay.structs, e.name) for e in api.records}
        self._lock = locks.get(api.version.major, MajorLock())
        self._ever_locked = frozenset[str]().union(*(each.symbols for each in locks.values()))
        self.names = self.namespace([*PACKAGE_NAMES, *IMPORTED_NAMES])
        self.constants = self._name_constants()
        self.classes = self._name_classes()
        # Filled in as they are bound.
        self.members: dict[str, str] = {}  # enumerator: `Class.MEMBER`
        self.flags: set[str] = set()
        self.enum_classes: set[str] = set()  # with the flags
        self.structs: set[str] = set()
        self.proposed_structs: set[str] = set()  # bound once the report's proposals are taken
        self.tables: dict[tuple[str, tuple[tuple[str, str], ...]], str] = {}

    def oldest_first(self, items: Iterable[T], c_name: Callable[[T], str]) -> list[T]:
        """Locked symbols go first, so that a newcomer never takes a promised name."""
        ranks = (self._lock.symbols, self._ever_locked)
        return sorted(items, key=lambda item: [c_name(item) not in each for each in ranks])

    def namespace(self, taken: Iterable[str] = ()) -> Namespace:
        return Namespace(self.blame, taken)

    def claim(self, name: str, c_name: str, where: Location | None = None) -> str:
        """A name in the package for a C symbol, but none that is promised to another."""
        fallback = c_name.split()[-1]
        if self._lock.owners.get(name, c_name) != c_name:
            self.names.report_clash(name, where)
            name = fallback = usable(f"{name}_" if name == fallback else fallback)
        return self.names.claim(name, fallback, where)

    def blame(self, where: Location | None, reason: str) -> None:
        """An entry of the user's own that does not fit is their error, and no mere gap."""
        if self.overlay.is_users(where):
            self.problems.add(where, reason)

    def can_read(self, kind: Resolved) -> bool:
        try:
            self.read(kind, "")
        except UnboundError:
            return False
        return True

    def read(self, kind: Resolved, value: str) -> tuple[str, str]:
        """The annotation of a C value, and Python text that converts the cffi `value` to it."""
        match kind.kind, kind.depth:
            case Kind.INTEGER, 0 if kind.name != "char":
                return "int", value
            case Kind.REAL, 0 if kind.name != "long double":
                return "float", value
            case Kind.ENUM, 0:
                return self.classes[kind.name], f"{self.classes[kind.name]}._from_c({value})"
            case Kind.RECORD, 0 if kind.name in self.structs:
                struct = STRUCTS_MODULE + self.classes[kind.name]
                return struct, f"{struct}._from_c({value})"
            case Kind.INTEGER, 1 if kind.name == "char" and kind.const:
                return "str", f"_out.text({value})"
            case (Kind.CUDA_OBJECT, 0) | (Kind.VOID, 1):
                return "int", f"_out.address({value})"
        spelled = f"{kind.name or 'a nameless type'} {'*' * kind.depth}".rstrip()
        raise UnboundError(f"Python has no type for `{spelled}` here")

    def _name_constants(self) -> dict[str, str]:
        """Macros and enumerators keep their C names, unless Python or the package needs those."""
        enumerators = [each.name for enum in self.api.enums for each in enum.enumerators]
        numeric = [name for name, value in self.macros.items() if value is not None]
        c_names = self.oldest_first(dict.fromkeys([*enumerators, *numeric]), str)
        c_names.sort(key=lambda name: name != usable(name))
        return {name: self.claim(usable(name), name) for name in c_names}

    def _name_classes(self) -> dict[str, str]:
        stated = {c: Stated(e.name, e.where) for c, e in self.overlay.enums.items() if e.name}
        stated |= {c: Stated(e.name, e.where) for c, e in self.overlay.handles.items() if e.name}
        stated |= {c: last_stated(rules, "name") for c, rules in self.struct_rules.items()}
        classes = {}
        c_names = [*self.types.enums, *self.types.records, *self.types.handles]
        for c_name in self.oldest_first(c_names, str):
            name, where = stated.get(c_name, Stated())
            classes[c_name] = self.claim(name or class_name(c_name), c_name, where)
        return classes


def _matching(rules: Iterable[FunctionRule], c_name: str) -> list[FunctionRule]:
    return [rule for rule in rules if rule.pattern.matches(c_name)]


def last_stated(rules: Iterable[FunctionRule], key: str) -> Stated:
    found = [Stated(getattr(rule, key), rule.pattern.where) for rule in rules if getattr(rule, key)]
    return found[-1] if found else Stated()


def parameter_rules(
    rules: Iterable[FunctionRule], parameters: Iterable[str]
) -> dict[str, ParameterRule]:
    """What a declaration's entries say of each parameter, later ones on top."""
    merged = dict.fromkeys(parameters, ParameterRule())
    for rule in rules:
        for pattern, stated in rule.parameters:
            for name in filter(pattern.matches, merged):
                merged[name] = merged[name].then(stated)
    return merged
