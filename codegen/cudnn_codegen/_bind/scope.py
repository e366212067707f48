"""What every stage of binding one release shares: its types, their names, and the overlay."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import TypeVar

from .._errors import Location, Problems
from .._model import Api
from .._overlay.schema import FunctionRule, Overlay, ParameterRule
from .ctypes import Kind, Resolved, Types
from .lock import MajorLock
from .names import Namespace, Speller, class_name

T = TypeVar("T")

# Every major's package has these besides what it binds.
PACKAGE_NAMES = (
    *("ffi", "lib", "backend", "RELEASE", "CudnnError", "NotInitializedError", "BadParamError"),
    *("NotSupportedError", "OutOfMemoryError", "ExecutionFailedError", "InternalError"),
    *("LibraryError", "VersionError"),
)
IMPORTED_NAMES = (
    *("Any", "Callable", "ClassVar", "NamedTuple", "Sequence", "Buffer", "annotations"),
    *("CudaObject", "DevicePointer", "Descriptor", "Enum", "Flag", "dataclass", "deprecated"),
    *("Arguments", "Results", "Callbacks", "Labelled", "Library", "BackendBase", "Schema"),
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


class Scope:
    def __init__(self, api: Api, overlay: Overlay, lock: MajorLock, problems: Problems) -> None:
        self.api = api
        self.overlay = overlay
        self.lock = lock
        self.problems = problems
        self.types = Types(api)
        self.speller = Speller({word: right for word, (right, _) in overlay.words.items()})
        self.macros = {each.name: each.value for each in api.macros}
        self.names = Namespace(
            [*PACKAGE_NAMES, *IMPORTED_NAMES, *self.macros]
            + [each.name for enum in api.enums for each in enum.enumerators]
        )
        self.classes = self._name_classes()
        # Filled in as they are bound.
        self.members: dict[str, str] = {}  # enumerator: `Class.MEMBER`
        self.flags: set[str] = set()
        self.structs: set[str] = set()

    def oldest_first(self, items: Iterable[T], c_name: Callable[[T], str]) -> list[T]:
        """Locked symbols go first, so that a newcomer never takes a promised name."""
        return sorted(items, key=lambda item: c_name(item) not in self.lock.symbols)

    def blame(self, error: UnboundError) -> None:
        """An entry of the user's own that does not fit is their error, and no mere gap."""
        if error.where and error.where.file in self.overlay.user_files:
            self.problems.add(error.where, error.reason)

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
                return self.classes[kind.name], f"{self.classes[kind.name]}._from_c({value})"
            case Kind.INTEGER, 1 if kind.name == "char" and kind.const:
                return "str", f"_out.text({value})"
            case (Kind.CUDA_OBJECT, 0) | (Kind.VOID, 1):
                return "int", f"_out.address({value})"
        raise UnboundError(f"Python has no type for {kind.name or 'a nameless type'} here")

    def _name_classes(self) -> dict[str, str]:
        stated = {name: rule.name for name, rule in self.overlay.enums.items()}
        stated |= {name: rule.name for name, rule in self.overlay.handles.items()}
        for name in self.types.records:
            stated[name] = merged_rule(self.overlay.structs, name, "name")
        c_names = [*self.types.enums, *self.types.records, *self.types.handles]
        return {
            name: self.names.claim(stated.get(name) or class_name(name), name.split()[-1])
            for name in self.oldest_first(c_names, str)
        }


def merged_rule(rules: Iterable[FunctionRule], c_name: str, key: str) -> str | None:
    """The last word that the matching entries have on `key`."""
    values = [getattr(r, key) for r in rules if getattr(r, key) and r.pattern.matches(c_name)]
    return values[-1] if values else None


def parameter_rules(
    rules: Iterable[FunctionRule], c_name: str, parameters: Iterable[str]
) -> dict[str, ParameterRule]:
    """What the matching entries say of each parameter, later ones on top."""
    merged = {name: ParameterRule() for name in parameters}
    for rule in rules:
        if rule.pattern.matches(c_name):
            for pattern, stated in rule.parameters:
                for name in filter(pattern.matches, merged):
                    merged[name] = merged[name].then(stated)
    return merged
