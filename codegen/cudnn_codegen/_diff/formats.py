"""Writes a comparison as text, Markdown, JSON or HTML."""

from __future__ import annotations

import json
import re
import textwrap
from collections.abc import Iterator
from itertools import groupby

from .._templates import templates_folder
from . import outline
from .model import CATEGORIES, Break, Diff
from .outline import Entry, Group
from .side_by_side import side_by_side

JSON_FORMAT = 1
_WIDTH = 100


def as_json(diff: Diff) -> str:
    changes = [
        {
            "rule": each.rule,
            "symbol": each.symbol,
            "breaking": bool(each.breaks),
            "breaks": each.breaks,
            "family": each.family,
            "enum": each.enum,
            "python": each.python,
            "detail": each.detail,
            "old": each.old,
            "new": each.new,
            "replacement": (", ".join(each.advice.use) or None) if each.advice else None,
            "note": each.advice.note if each.advice else "",
        }
        for each in diff.changes
    ]
    document = {"format": JSON_FORMAT, "old": str(diff.old), "new": str(diff.new)}
    return json.dumps({**document, "changes": changes}, indent=2) + "\n"


def as_text(diff: Diff) -> str:
    lines = [outline.title(diff), *outline.summary(diff)]
    if diff.changes:
        rows = outline.table(diff)
        width = max(len(row[0]) for row in rows)
        lines.append("")
        lines += [f"  {name:<{width}}{''.join(f'{n:>12}' for n in rest)}" for name, *rest in rows]
    for section in outline.sections(diff):
        lines += ["", f"{section.title.upper()} ({len(section.changes)})"]
        for family, groups in groupby(section.groups, lambda each: each.family):
            lines += ["", family] if section.is_breaking else [family]
            for group in groups:
                lines += _text_group(group)
    return "\n".join(lines) + "\n"


def _text_group(group: Group) -> Iterator[str]:
    indent = "    " if group.label else "  "
    if group.label:
        yield f"  {_heading(group)}:"
    width = max((len(each.symbols[0]) for each in group.entries if each.detail), default=0)
    for entry in group.entries:
        names = ", ".join(entry.symbols)
        advice = entry.advice
        if entry.detail:
            names, remark = f"{names:<{width}}", entry.detail
        else:
            remark = f"-> {advice}{f'. {advice.note}' if advice.note else ''}" if advice else ""
        line = f"{indent}{names}  {remark}".rstrip()
        if len(line) <= _WIDTH:
            yield line
        else:
            yield from _wrapped(names, indent, indent)
            yield from _wrapped(remark, f"{indent}    ", f"{indent}       ")


def _wrapped(text: str, first: str, rest: str) -> list[str]:
    """A tag stays on the line of its keyword."""
    lines = textwrap.wrap(
        re.sub(r"\b(struct|union|enum) (?=cudnn)", "\\1\0", text),
        _WIDTH,
        initial_indent=first,
        subsequent_indent=rest,
        break_long_words=False,
        break_on_hyphens=False,
    )
    return [line.replace("\0", " ") for line in lines]


def _heading(group: Group) -> str:
    return f"{group.label} (breaks {', '.join(group.breaks)})" if group.breaks else group.label


def as_markdown(diff: Diff) -> str:
    """Only breaking changes are unfolded, so that a pull request stays short."""
    lines = [f"## {outline.title(diff)}", "", " ".join(map(_escaped, outline.summary(diff)))]
    if diff.changes:
        headings, *rows = outline.table(diff)
        alignment = ["---", *["---:"] * (len(headings) - 1)]
        lines += ["", *(f"| {' | '.join(row)} |" for row in (headings, alignment, *rows))]
    for section in outline.sections(diff):
        heading = f"{section.title} ({len(section.changes)})"
        folded = f"<details><summary>{heading}</summary>"
        lines += ["", f"### {heading}" if section.is_breaking else folded]
        for group in section.groups:
            label = f": {_heading(group)}" if group.label else ""
            lines += ["", f"**{group.family}**{label}", "", *map(_bullet, group.entries)]
        lines += [] if section.is_breaking else ["", "</details>"]
    return "\n".join(lines) + "\n"


def _bullet(entry: Entry) -> str:
    text = "- " + ", ".join(f"`{name}`" for name in entry.symbols)
    if entry.detail:
        text += f": `{entry.detail}`"
    if advice := entry.advice:
        use = " and ".join(f"`{name}`" for name in advice.use)
        text += f": {f'use {use}' if use else advice}. {_escaped(advice.note)}".rstrip()
    return text


def _escaped(text: str) -> str:
    return text.replace("*", r"\*").replace("<", "&lt;")


def as_html(diff: Diff) -> str:
    # Imported here, since no other format needs Jinja.
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(templates_folder() / "diff"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    return environment.get_template("report.html.j2").render(
        title=outline.title(diff),
        summary=outline.summary(diff),
        table=outline.table(diff),
        sections=[
            (each, outline.grouped(each.changes, lambda change: change.family))
            for each in outline.sections(diff)
        ],
        versions=(diff.old, diff.new),
        side_by_side=side_by_side,
        families=sorted({each.family for each in diff.changes}),
        kinds=list(dict.fromkeys(each.rule.kind for each in diff.changes)),
        categories=CATEGORIES,
        breaks=list(Break),
    )


FORMATS = {"text": as_text, "markdown": as_markdown, "json": as_json, "html": as_html}
