"""Breaks generated Python over lines. These are the templates' filters."""

from __future__ import annotations

from collections.abc import Sequence

from .._bind.model import (
    BoundAttribute,
    BoundFunction,
    BoundHandle,
    BoundStruct,
    Call,
    Difference,
    Statement,
)

WIDTH = 100
INDENT = "    "


def bracketed(opening: str, items: Sequence[str], closing: str, depth: int) -> str:
    """On one line if that fits, else the items on one, else one item to a line."""
    extra = (len(opening) - len(opening.lstrip())) // len(INDENT)
    indent, opening = INDENT * (depth + extra), opening.lstrip()
    joined = ", ".join(items)
    if len(line := f"{indent}{opening}{joined}{closing}") <= WIDTH or not items:
        return line
    inner = indent + INDENT
    body = [inner + joined] if len(inner + joined) <= WIDTH else [f"{inner}{e}," for e in items]
    return "\n".join([indent + opening, *body, indent + closing])


def signature(function: BoundFunction) -> str:
    inputs = [str(each) for each in function.inputs]
    return bracketed(f"def {function.name}(", inputs, f") -> {function.returns}:", 0)


def statements(body: Sequence[Statement], depth: int = 1) -> str:
    return "\n".join(
        bracketed(f"{each.prefix}{each.callee}(", each.arguments, ")", depth)
        if isinstance(each, Call)
        else (INDENT * depth + each).rstrip()
        for each in body
    )


def initializer(handle: BoundHandle) -> str:
    assert handle.create is not None
    inputs = () if handle.creates_many else handle.create.inputs
    names = "1" if handle.creates_many else ", ".join(each.name for each in inputs)
    created = f"{handle.create.name}({names}){'[0]' * handle.creates_many}"
    head = bracketed("def __init__(", ["self", *map(str, inputs)], ") -> None:", 1)
    return f"{head}\n{bracketed('self._become(', [created], ')', 2)}"


def attribute_definition(attribute: BoundAttribute) -> str:
    declared = f"Attribute[{attribute.annotation}, {attribute.keyword or 'Never'}]"
    return bracketed(f"{attribute.name}: {declared} = Attribute(", attribute.arguments, ")", 1)


def difference(span: Difference) -> str:
    how = f', "{span.how}"' if span.how else ""
    return f"Difference({tuple(span.first)}, {span.until and tuple(span.until)}{how})"


def string_tuple(items: Sequence[str]) -> str:
    return repr(tuple(items)).replace("'", '"')


def keyword_only(struct: BoundStruct) -> bool:
    """A dataclass takes no positional field without a default after one that has a default."""
    return any(each.variable.default for each in struct.fields)


FILTERS = {
    each.__name__: each
    for each in (
        attribute_definition,
        difference,
        initializer,
        signature,
        statements,
        string_tuple,
    )
}
