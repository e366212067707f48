"""The C declarations for cffi, and their precompiled form."""

from __future__ import annotations

import io
import warnings
from collections.abc import Iterator
from contextlib import redirect_stdout
from dataclasses import dataclass

from .._bind.ctypes import CUDA_OBJECTS, Kind, Types
from .._errors import CodegenError
from .._model import Api, Callback, CType, Enum, Record, Signature, Typedef


@dataclass(frozen=True, slots=True)
class Cdef:
    text: str
    left_out: tuple[str, ...]  # functions that take or return by value a type of unknown size


class _Writer:
    def __init__(self, api: Api) -> None:
        self.api = api
        self.types = Types(api)
        self.pending = {each.name: each for each in (*api.typedefs, *api.records, *api.callbacks)}
        self.sizeless: set[str] = set()
        self.lines: list[str] = []

    def write(self) -> Cdef:
        self.lines += [f"typedef {target} *{name};" for name, target in CUDA_OBJECTS.items()]
        self.lines += [f"typedef {each.target} *{each.name};" for each in self.api.handles]
        self.lines += [_enum(each) for each in self.api.enums if each.enumerators]
        while self.pending:
            self._declare(next(iter(self.pending)))
        left_out = []
        for function in self.api.functions:
            if self._prepare(function.signature):
                signature = self.types.callable_signature(function.signature)
                self.lines.append(f"{signature.declare(function.name)};")
            else:
                left_out.append(function.name)
        enumerators = {each.name for enum in self.api.enums for each in enum.enumerators}
        self.lines += [
            f"#define {each.name} {each.value}"
            for each in self.api.macros
            if isinstance(each.value, int) and each.name not in enumerators
        ]
        return Cdef("\n".join(self.lines) + "\n", tuple(left_out))

    def _declare(self, name: str) -> None:
        """Write a type after those that it uses. One of unknown size becomes opaque."""
        match self.pending.pop(name):
            case Record() as record if self._prepare(record):
                body = record.body()
                self.lines.append(f"{body};" if " " in name else f"typedef {body} {name};")
            case Callback(signature=signature) if self._prepare(signature):
                self.lines.append(f"typedef {signature.declare(f'(*{name})')};")
            case Callback():
                self.lines.append(f"typedef void *{name};")
            case Typedef(type=c_type):
                if not self._prepare(c_type):
                    self.sizeless.add(name)
                self.lines.append(f"typedef {c_type.declare(name)};")
            case _:
                self._opaque(name)

    def _opaque(self, name: str) -> None:
        if name not in self.sizeless and " " not in name:
            self.lines.append(f"typedef struct {name} {name};")
        self.sizeless.add(name)

    def _prepare(self, part: CType | Signature | Record) -> bool:
        """Declare what `part` names. False if it holds by value something of unknown size."""
        if not isinstance(part, CType):
            return all([self._prepare(each) for each in _types_in(part)])  # noqa: C419
        if part.inline:
            return self._prepare(part.inline)
        resolved = self.types.resolve(part)
        for name in (part.name, resolved.name):
            if name in self.pending:
                self._declare(name)
        if resolved.kind is Kind.OPAQUE and part.name not in self.types.typedefs:
            self._opaque(part.name)
        return bool(part.pointers) or self.sizeless.isdisjoint((part.name, resolved.name))


def _types_in(part: Signature | Record) -> Iterator[CType]:
    if isinstance(part, Record):
        yield from (each.type for each in part.fields)
    else:
        yield part.result
        yield from (each.type for each in part.parameters)


def _enum(enum: Enum) -> str:
    members = "".join(f"    {each.name} = {each.value},\n" for each in enum.enumerators)
    body = f"enum {f'{enum.tag} ' if enum.tag else ''}{{\n{members}}}"
    return f"typedef {body} {enum.name};" if enum.name and " " not in enum.name else f"{body};"


def write_cdef(api: Api) -> Cdef:
    return _Writer(api).write()


def precompile(cdef: str) -> str:
    """Python that builds the `ffi` object from tables, so that importing it parses no C."""
    import cffi

    ffi, code = cffi.FFI(), io.StringIO()
    refusals = (cffi.CDefError, cffi.FFIError, cffi.VerificationError, NotImplementedError)
    try:
        # cffi warns of an enum with no body, which only pointers can use.
        with redirect_stdout(io.StringIO()), warnings.catch_warnings(action="ignore"):
            ffi.cdef(cdef)
            ffi.set_source("_ffi", None)
            ffi.emit_python_code(code)  # type: ignore[arg-type]
    except (*refusals, AssertionError, RecursionError) as error:  # it asserts on its own names
        raise CodegenError(
            f"cffi cannot declare what these headers do: {str(error) or type(error).__name__}"
        ) from error
    return code.getvalue().partition("\n")[2]  # the first line is cffi's own banner
