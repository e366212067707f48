"""Runs the Python examples of the README and of each page in docs/."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^(<!-- gpu -->\n)?```python\n(.*?)^```", re.MULTILINE | re.DOTALL)


def programs():
    """A page's blocks share one namespace. With a GPU all of them run, and else the unmarked."""
    for page in PAGES:
        blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
        if plain := [code for needs_gpu, code in blocks if not needs_gpu]:
            yield pytest.param("\n".join(plain), id=page.name)
        if len(plain) < len(blocks):
            everything = "\n".join(code for _, code in blocks)
            yield pytest.param(everything, id=f"{page.name}-gpu", marks=pytest.mark.gpu)


@pytest.mark.parametrize("program", list(programs()))
def test_examples_run(program, tmp_path):
    script = tmp_path / "example.py"
    if "CUDNN_GEN_LIBRARY" in os.environ:  # else PyTorch, if imported first, would bring its own
        program = f"__import__('cudnn_bindings').load()\n{program}"
    script.write_text(program, encoding="utf-8")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    done = subprocess.run(
        [sys.executable, script], cwd=tmp_path, env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!\w+:|#)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
