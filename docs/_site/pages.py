"""MkDocs hooks for the pages that have no file in docs/: home, linked sources and the reference."""

import re
from pathlib import Path
from typing import Any

import reference
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files, InclusionLevel

import cudnn_bindings

ROOT = Path(__file__).parents[2]
# A link out of docs/ works in the repository. The site shows that file as a page of its own.
_SOURCE_LINK = re.compile(r"\]\(\.\./([\w/.-]+\.(?:py|yaml))\)")


def on_files(files: Files, config: MkDocsConfig) -> Files:
    def add(path: str, text: str, inclusion: InclusionLevel = InclusionLevel.INCLUDED) -> str:
        files.append(File.generated(config, path, content=text, inclusion=inclusion))
        return path

    def listed(pages: list[reference.Page]) -> list[dict[str, Any]]:
        return [{page.title: add(f"reference/{page.name}.md", page.text)} for page in pages]

    texts = [each.content_string for each in files.documentation_pages()]
    for source in {link for text in texts for link in _SOURCE_LINK.findall(text)}:
        listing = f"```{Path(source).suffix[1:]}\n{_read(source)}```\n"
        add(_page_of(source), f"# {source}\n\n{listing}", InclusionLevel.NOT_IN_NAV)
    add("index.md", _read("README.md").replace("](docs/", "]("))

    sections = listed(reference.packages())
    for major in sorted(cudnn_bindings.MAJORS, reverse=True):
        sections.append({f"Bindings for cuDNN {major}": listed(reference.bindings(major))})
    sections += listed([reference.command_line()])
    config.nav = [*(config.nav or ()), {"Reference": sections}]
    return files


def on_page_markdown(markdown: str, **_: object) -> str:
    return _SOURCE_LINK.sub(lambda link: f"]({_page_of(link[1])})", markdown)


def _read(path: str) -> str:
    return (ROOT / path).read_text(encoding="utf-8")


def _page_of(source: str) -> str:
    return f"source/{source}.md"
