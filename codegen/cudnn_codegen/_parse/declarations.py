"""Builds the model's declarations from pycparser's trees."""

from bisect import bisect_right
from dataclasses import replace
from typing import TypeVar

from pycparser import c_ast

from .._errors import CodegenError
from .._model import (
    Api,
    Callback,
    CType,
    Enum,
    Enumerator,
    Field,
    Function,
    Handle,
    Macro,
    Parameter,
    Record,
    Signature,
    Typedef,
    Version,
)
from .._model.api import Declaration
from .._model.names import UNSUPPORTED_TYPE, is_type_name, spell_type
from . import stubs
from .constants import (
    INT,
    LONG,
    UNSIGNED,
    UNSIGNED_LONG,
    NotConstantError,
    Scope,
    evaluate,
    integer_type,
)
from .split import Source, undeclared_types
from .syntax import Node, check_nesting, index_of, parse_declaration, syntax_error, token_of
from .tokens import Token

_Kind = TypeVar("_Kind", bound=Declaration)


class Declarations:
    """Collects a header's declarations, in order."""

    def __init__(self) -> None:
        self.scope = Scope()
        self._found: dict[str, Declaration] = {}
        self._complete_tags: set[str] = set()
        self._source = Source()
        # The name of each struct, union or enum body already met in the current declaration.
        self._body_names: dict[Node, str] = {}

    def add(self, source: Source) -> None:
        self._source, self._body_names = source, {}
        for token in undeclared_types(source.tokens, self.scope.type_names):
            if token.value.startswith("cudnn"):
                raise CodegenError(
                    f"{token.location}: the type {token.value} is not declared. "
                    "Is an #include missing?"
                )
            self.scope.type_names.add(token.value)
        nodes = parse_declaration(source.tokens, self.scope.type_names)
        marked = {bisect_right(source.commas, mark) for mark in source.outer_marks}
        for position, node in enumerate(nodes):
            if not isinstance(node, c_ast.Typedef | c_ast.Decl):
                raise syntax_error(source.tokens[0])
            # A mark before the first name is on every name.
            leads = bool(marked) and source.outer_marks[0] <= index_of(_innermost(nodes[0]))
            self._add_node(node, deprecated=leads or position in marked)

    def api(self, version: Version, macros: tuple[Macro, ...]) -> Api:
        found = [self._as_handle(each) or each for each in self._found.values()]

        def of_kind(kind: type[_Kind]) -> tuple[_Kind, ...]:
            return tuple(each for each in found if isinstance(each, kind))

        return Api(
            version=version,
            functions=of_kind(Function),
            enums=of_kind(Enum),
            records=of_kind(Record),
            handles=of_kind(Handle),
            callbacks=of_kind(Callback),
            typedefs=of_kind(Typedef),
            macros=macros,
        )

    def _as_handle(self, typedef: Declaration) -> Handle | None:
        """Only the end of the header tells whether a struct stays opaque."""
        if not isinstance(typedef, Typedef):
            return None
        target = typedef.type.name
        is_opaque = target == "void" or (
            target.startswith(("struct ", "union ")) and target not in self._complete_tags
        )
        if not is_opaque or typedef.type != CType(target, pointers=1):
            return None
        return Handle(
            name=typedef.name,
            target=target,
            deprecated=typedef.deprecated,
            location=typedef.location,
        )

    def _add_node(self, node: Node, *, deprecated: bool) -> None:
        declared: Declaration
        if isinstance(node, c_ast.Typedef):
            if not node.name:
                raise syntax_error(self._source.tokens[0])
            self.scope.type_names.add(node.name)
            # A type whose layout the model cannot state is left undeclared, as a foreign one is.
            if node.name in stubs.FOREIGN_TYPES or self._source.has_custom_layout:
                return
            declared = self._typedef(node)
        elif isinstance(node.type, c_ast.FuncDecl):
            if "static" in node.storage:
                return
            declared = Function(name=node.name, signature=self._signature(node.type))
        else:
            # A bare struct or enum, or a variable, whose type alone is of interest.
            if not self._source.has_custom_layout:
                self._base(_specifier(node), deprecated=deprecated and not node.name)
            return
        location = self._token(_innermost(node)).location
        self._keep(replace(declared, deprecated=deprecated, location=location))

    def _typedef(self, node: Node) -> Declaration:
        name, body = node.name, _specifier(node)
        is_plain = isinstance(node.type, c_ast.TypeDecl) and "const" not in node.type.quals
        if is_plain and _has_body(body) and body not in self._body_names:
            self._body_names[body] = name
            define = self._enum if isinstance(body, c_ast.Enum) else self._record
            return define(body, name)
        type_ = self._type(node.type)
        if isinstance(type_.inline, Signature) and type_.pointers == 1 and not type_.array:
            return Callback(name=name, signature=type_.inline)
        if not type_.depth and type_.name in self.scope.numeric_types:
            self.scope.numeric_types[name] = self.scope.numeric_types[type_.name]
        return Typedef(name=name, type=type_)

    def _keep(self, new: Declaration) -> None:
        # Enums of bare constants have no name to be told apart by.
        old = self._found.setdefault(new.name or str(len(self._found)), new)
        if old is new:
            return
        if _essence(old) != _essence(new):
            raise CodegenError(
                f"{new.location}: {new.name} is declared differently at {old.location}. "
                "Check that all the headers come from one cuDNN release."
            )
        self._found[new.name] = replace(old, deprecated=old.deprecated or new.deprecated)

    def _type(self, node: Node, *, in_record: bool = False) -> CType:
        sizes: list[int | None] = []
        pointers = 0
        while isinstance(node, c_ast.ArrayDecl):
            sizes.append(self._size(node.dim, required=in_record))
            node = node.type
        while isinstance(node, c_ast.PtrDecl):
            pointers += 1
            node = node.type
        check_nesting(pointers + len(sizes), self._token(node))
        if isinstance(node, c_ast.ArrayDecl):
            return CType(UNSUPPORTED_TYPE)
        if isinstance(node, c_ast.FuncDecl):
            return CType("", False, pointers, tuple(sizes), self._signature(node))
        const = False
        if isinstance(node, c_ast.TypeDecl):
            const, node = "const" in node.quals, node.type
        base = self._base(node, in_record=in_record)
        if isinstance(base, Record):
            return CType("", const, pointers, tuple(sizes), base)
        return CType(base, const, pointers, tuple(sizes))

    def _base(
        self, node: Node, *, in_record: bool = False, deprecated: bool = False
    ) -> str | Record:
        """The name of a type specifier, or the struct or union that it defines in place."""
        if isinstance(node, c_ast.IdentifierType):
            name = spell_type(node.names)
            if is_type_name(name):
                return name
            if {"_Complex", "__int128"}.isdisjoint(node.names):
                raise syntax_error(self._token(node))
        if not isinstance(node, c_ast.Struct | c_ast.Union | c_ast.Enum):
            return UNSUPPORTED_TYPE
        if not _has_body(node):
            return _tagged(node)
        if node in self._body_names:
            return self._body_names[node]
        name = _tagged(node)
        self._body_names[node] = name or UNSUPPORTED_TYPE
        declared: Enum | Record
        if isinstance(node, c_ast.Enum):
            declared = self._enum(node, name)
        elif name and not in_record:
            declared = self._record(node, name)
        else:
            return self._record(node, "")
        self._keep(replace(declared, deprecated=deprecated, location=self._token(node).location))
        return self._body_names[node]

    def _signature(self, node: Node) -> Signature:
        if isinstance(node.type, c_ast.FuncDecl | c_ast.ArrayDecl):  # C can return neither
            raise syntax_error(self._token(node))
        parameters = []
        variadic = False
        for each in node.args.params if node.args else ():
            if isinstance(each, c_ast.EllipsisParam):
                variadic = True
            elif isinstance(each, c_ast.Decl | c_ast.Typename):
                type_ = self._type(each.type)
                if isinstance(type_.inline, Signature) and not type_.depth:
                    type_ = replace(type_, pointers=1)
                parameters.append(Parameter(each.name or "", type_))
            else:
                raise syntax_error(self._token(each))
        if parameters == [Parameter("", CType("void"))]:
            parameters = []
        self._require_distinct([each.name for each in parameters], node)
        return Signature(self._type(node.type), tuple(parameters), variadic)

    def _record(self, node: Node, name: str) -> Record:
        self._complete_tags.add(_tagged(node))
        fields = tuple(
            Field(
                each.name or "",
                self._type(each.type, in_record=True),
                self._size(each.bitsize, required=True),
            )
            for each in node.decls
            if isinstance(each, c_ast.Decl)
        )
        self._require_distinct([each.name for each in fields], node)
        is_union = isinstance(node, c_ast.Union)
        return Record(name=name, fields=fields, is_union=is_union, tag=node.name)

    def _enum(self, node: Node, name: str) -> Enum:
        enumerators = []
        value = -1
        for each in node.values.enumerators:
            location = self._token(each).location
            if each.name in self.scope.enumerators:
                raise CodegenError(f"{location}: the enumerator {each.name} is declared twice.")
            value = value + 1 if each.value is None else self._integer(each.value, each.name)
            self.scope.enumerators[each.name] = value
            deprecated = index_of(each) + 1 in self._source.inner_marks
            enumerators.append(
                Enumerator(name=each.name, value=value, deprecated=deprecated, location=location)
            )
        try:
            values = [each.value for each in enumerators]
            kind = integer_type(values, (UNSIGNED, INT, UNSIGNED_LONG, LONG))
        except NotConstantError as error:
            raise CodegenError(f"{self._token(node).location}: in this enum, {error}.") from error
        self.scope.numeric_types.update({key: kind for key in (name, _tagged(node)) if key})
        if not name:
            size = "int" if kind.bits == 32 else "long long"
            self._body_names[node] = f"unsigned {size}" if kind.unsigned else size
        return Enum(name=name, enumerators=tuple(enumerators), tag=node.name)

    def _size(self, node: Node | None, *, required: bool) -> int | None:
        """An array's length or a field's width. A parameter's may name another parameter."""
        if node is None:
            return None
        if not required and isinstance(node, c_ast.ID) and node.name not in self.scope.enumerators:
            return None
        size = self._integer(node, "this size")
        if size < 0:
            raise CodegenError(f"{self._token(node).location}: this size is negative.")
        return size

    def _integer(self, node: Node, what: str) -> int:
        try:
            value = evaluate(node, self.scope)
            if not isinstance(value, int):
                raise NotConstantError("it is not an integer")
        except NotConstantError as error:
            where = self._token(node).location
            raise CodegenError(f"{where}: cannot evaluate {what}: {error}.") from error
        return value

    def _require_distinct(self, names: list[str], node: Node) -> None:
        seen = set()
        for name in filter(None, names):
            if name in seen:
                raise CodegenError(f"{self._token(node).location}: {name} is declared twice.")
            seen.add(name)

    def _token(self, node: Node) -> Token:
        return token_of(node, self._source.tokens)


def _innermost(node: Node) -> Node:
    """The part of a declaration that holds its name."""
    node = node.type
    while isinstance(node, c_ast.PtrDecl | c_ast.ArrayDecl | c_ast.FuncDecl):
        node = node.type
    return node


def _specifier(node: Node) -> Node:
    node = _innermost(node)
    return node.type if isinstance(node, c_ast.TypeDecl) else node


def _has_body(node: Node) -> bool:
    if isinstance(node, c_ast.Enum):
        return node.values is not None
    return isinstance(node, c_ast.Struct | c_ast.Union) and node.decls is not None


def _tagged(node: Node) -> str:
    """`struct tag`, `union tag` or `enum tag`; empty where there is no tag."""
    return f"{type(node).__name__.lower()} {node.name}" if node.name else ""


def _essence(declaration: Declaration) -> object:
    """What two declarations of one name must agree on."""
    if isinstance(declaration, Function):
        signature = declaration.signature
        types = [(each.type.name, each.type.depth) for each in signature.parameters]
        return signature.result, types, signature.variadic
    return replace(declaration, deprecated=False)
