"""MkDocs hooks for the pages that have no file in docs/: home, linked sources and the reference."""

import importlib
import pkgutil
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel

import cudnn_bindings

ROOT = Path(__file__).parents[2]
# A link out of docs/ works in the repository. The site shows that file as a page of its own.
_SOURCE_LINK = re.compile(r"\]\(\.\./([\w/.-]+\.(?:py|yaml))\)")
_OLDER_MAJOR = "---\nsearch: {boost: 0.05}\n---\n"


def on_files(files: Files, config: MkDocsConfig) -> Files:
    def add(path: str, text: str, inclusion: InclusionLevel = InclusionLevel.INCLUDED) -> str:
        files.append(File.generated(config, path, content=text, inclusion=inclusion))
        return path

    pages = [each.content_string for each in files.documentation_pages()]
    for source in {link for page in pages for link in _SOURCE_LINK.findall(page)}:
        listing = f"```{Path(source).suffix[1:]}\n{_read(source)}```\n"
        add(_page_of(source), f"# {source}\n\n{listing}", InclusionLevel.NOT_IN_NAV)
    add("index.md", _read("README.md").replace("](docs/", "]("))

    reference: list[dict[str, Any]] = [
        {title: add(f"reference/{name}.md", f"# `{name}`\n\n::: {name}\n")}
        for title, name in (
            ("Operations", "cudnn_gen"),
            ("PyTorch", "cudnn_gen.torch"),
            ("Loading and errors", "cudnn_bindings"),
        )
    ]
    for major in sorted(cudnn_bindings.MAJORS, reverse=True):
        section = [{title: add(path, text)} for title, path, text in _bindings(major)]
        reference.append({f"Bindings for cuDNN {major}": section})
    reference.append({"Command line": add("reference/command-line.md", _command_line())})
    config.nav = [*(config.nav or ()), {"Reference": reference}]
    return files


def on_page_markdown(markdown: str, **_: object) -> str:
    return _SOURCE_LINK.sub(lambda link: f"]({_page_of(link[1])})", markdown)


def _read(path: str) -> str:
    return (ROOT / path).read_text(encoding="utf-8")


def _page_of(source: str) -> str:
    return f"source/{source}.md"


def _bindings(major: int) -> Iterator[tuple[str, str, str]]:
    """The title, path and text of a page for each module that defines public names."""
    package = importlib.import_module(f"cudnn_bindings.v{major}")
    homes = {getattr(getattr(package, name), "__module__", "") for name in package.__all__}
    titles = {"_enums": "Enums and constants", "_structs": "Structs", "backend": "Backend classes"}
    for _, name, _ in pkgutil.iter_modules(package.__path__):
        module = f"{package.__name__}.{name}"
        if name in titles or module in homes:
            family = str(importlib.import_module(module).__doc__).partition(":")[0]
            title = titles.get(name, family)
            owner = module if name == "backend" else package.__name__
            text = (
                f"# {title} (cuDNN {major})\n\nThese are attributes of `{owner}`.\n\n"
                f"::: {module}\n    options: {{show_docstring_modules: false}}\n"
            )
            is_older = major < max(cudnn_bindings.MAJORS)
            yield title, f"reference/v{major}/{name.lstrip('_')}.md", _OLDER_MAJOR * is_older + text


def _command_line() -> str:
    command = ["typer", "cudnn_codegen._cli", "utils", "docs", "--name", "cudnn-gen"]
    return subprocess.check_output([sys.executable, "-m", *command], encoding="utf-8")
