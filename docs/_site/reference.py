"""The reference as Markdown. mkdocstrings fills in each `:::` line from the docstrings."""

import enum
import importlib
import inspect
import subprocess
import sys
from collections import defaultdict
from types import ModuleType
from typing import Any, NamedTuple

import cudnn_bindings
import cudnn_gen
from cudnn_bindings._runtime.descriptor import Descriptor

_NEWEST = max(cudnn_bindings.MAJORS)
_TITLES = {"enums": "Enums and constants", "structs": "Structs", "backend": "Backend classes"}
# Most names are in every major, and a search should lead to the newest.
_OLDER_MAJOR = "---\nsearch: {boost: 0.05}\n---\n"


class Page(NamedTuple):
    title: str
    name: str
    text: str


def packages() -> list[Page]:
    operations = sorted(cudnn_gen.__all__, key=lambda name: _rank(getattr(cudnn_gen, name)))
    entries = "".join(_entry(f"cudnn_gen.{name}") for name in operations)
    # Its last part lists the shared arguments, which each operation's entry repeats.
    introduction = str(cudnn_gen.__doc__).partition("Every operation takes")[0]
    shared = f"::: cudnn_bindings\n\n{_entry(f'cudnn_bindings.v{_NEWEST}.check')}"
    return [
        Page("Operations", "cudnn_gen", f"# `cudnn_gen`\n\n{introduction}\n\n{entries}"),
        Page("Functions for fuse", "cudnn_gen.math", "# `cudnn_gen.math`\n\n::: cudnn_gen.math"),
        # These are read as source, so that the site builds without the frameworks.
        Page("PyTorch", "cudnn_gen.torch", "# `cudnn_gen.torch`\n\n::: cudnn_gen.torch"),
        Page("JAX", "cudnn_gen.jax", "# `cudnn_gen.jax`\n\n::: cudnn_gen.jax"),
        Page("Loading and errors", "cudnn_bindings", f"# `cudnn_bindings`\n\n{shared}"),
    ]


def bindings(major: int) -> list[Page]:
    """A page for each of the major's modules that defines public functions or classes."""
    package = importlib.import_module(f"cudnn_bindings.v{major}")
    by_module: dict[str, set[Any]] = defaultdict(set)
    for holder in filter(None, (package, getattr(package, "backend", None))):
        for value in (getattr(holder, name) for name in holder.__all__):
            if callable(value) and value.__module__.startswith(f"{package.__name__}."):
                by_module[value.__module__].add(value)
    pages = [_family(major, package, module, values) for module, values in by_module.items()]
    return sorted(pages, key=lambda page: page.title.lower())


def command_line() -> Page:
    command = ["typer", "cudnn_codegen._cli", "utils", "docs", "--name", "cudnn-gen"]
    text = subprocess.check_output([sys.executable, "-m", *command], encoding="utf-8")
    return Page("Command line", "command-line", text)


def _family(major: int, package: ModuleType, module: str, values: set[Any]) -> Page:
    name = module.rpartition(".")[2].lstrip("_")
    title = _TITLES.get(name) or str(sys.modules[module].__doc__).partition(":")[0]
    parts = [
        _OLDER_MAJOR * (major < _NEWEST),
        f"# {title} (cuDNN {major})\n\n",
        f"These are attributes of `{module if name == 'backend' else package.__name__}`.\n\n",
    ]
    for value in sorted(values, key=lambda each: (_rank(each), each.__name__)):
        # Other classes describe their members in their own docstring.
        has_methods = name != "backend" and inspect.isclass(value) and issubclass(value, Descriptor)
        parts.append(_entry(f"{module}.{value.__name__}", members=has_methods))
        if isinstance(value, enum.EnumType):
            parts.append(_members(value, package))
    if name == "enums":
        constants = {key: each for key, each in vars(package).items() if type(each) is int}
        rows = [f"| `{key}` | {each} |\n" for key, each in constants.items()]
        parts += ["## Constants\n\n| name | value |\n| --- | --- |\n", *rows]
    return Page(title, f"v{major}/{name}", "".join(parts))


def _rank(value: object) -> int:
    """Functions come first, then classes, and last the tuples that functions return."""
    return 1 + issubclass(value, tuple) if inspect.isclass(value) else 0


def _entry(path: str, *, members: bool = True) -> str:
    options = "show_root_heading: true, show_root_full_path: false"
    if not members:
        options += ", members: false, inherited_members: false"
    return f"::: {path}\n    options: {{{options}}}\n\n"


def _members(kind: enum.EnumType, package: ModuleType) -> str:
    c_names: dict[object, list[str]] = defaultdict(list)
    for name, value in vars(package).items():
        if isinstance(value, kind):
            c_names[value].append(f"`{name}`")
    members: dict[str, enum.Enum] = dict(kind.__members__)
    rows = (f"| `{key}` | {e.value} | {', '.join(c_names[e])} |\n" for key, e in members.items())
    return f"| member | value | also named |\n| --- | --- | --- |\n{''.join(rows)}\n"
