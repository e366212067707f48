"""What fits `scan` into a project's CI: the reports, `--fail-on`, a baseline and the hook."""

import json
import os
import random
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml
from typer.testing import CliRunner

from cudnn_codegen._cli import app
from cudnn_codegen._errors import CodegenError
from cudnn_codegen._scan.reading import languages
from tests.codegen.scan_support import GONE, write

GUARDED = "#if CUDNN_MAJOR < LIMIT\nGONE();\n#endif\n"
DEPRECATED = "cudnnConvolutionForward();\n"
(HOOK,) = yaml.safe_load((Path(__file__).parents[2] / ".pre-commit-hooks.yaml").read_text())


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")
    return tmp_path / "project"


def command(*options, path="."):
    arguments = ["scan", str(path), "--to", "9.1", *options]
    return CliRunner().invoke(app, arguments, catch_exceptions=False)


def new_lines(*options, **where):
    done = command("--format", "json", "--baseline", *(options or ["known.json"]), **where)
    return [each["line"] for each in json.loads(done.stdout)["findings"]]


@pytest.mark.parametrize(
    ("source", "statuses"),
    [
        ("GONE();", [1, 1, 1]),
        (GUARDED, [0, 1, 1]),
        (DEPRECATED, [0, 0, 1]),
        (GUARDED.replace("GONE();", DEPRECATED), [0, 0, 1]),
        ("cudnnCreate();", [0, 0, 0]),
    ],
)
def test_fail_on(folder, source, statuses):
    write(folder, {"a.c": source})
    levels = ("breaking", "guarded", "any")
    assert [command("--fail-on", each).exit_code for each in levels] == statuses
    assert command().exit_code == statuses[0]


def test_text_is_grouped_with_breaks_first_and_deprecations_folded(folder):
    source = f"{DEPRECATED * 2}CUDNN_STATUS_BAD_PARAM;\n{GUARDED}GONE();"
    write(folder, {"a.c": source, "b\x1b[2J\n.c": "GONE();"})
    outline = [line.split(" was ")[0].split(" has ")[0] for line in command().stdout.splitlines()]
    assert outline[:2] + outline[3:15] == [
        *("Breaking", f"  {GONE}", "    a.c:7", "    b\\x1b[2J\\n.c:1", ""),
        *("Guarded", f"  {GONE}", "    a.c:5", ""),
        *("Warnings", "  CUDNN_STATUS_BAD_PARAM", "    a.c:3", ""),
        "Deprecated: 2 uses of 1 symbol. Add --show-deprecated to list them.",
    ]
    for options in (["--show-deprecated"], ["--fail-on", "any"]):
        assert "[function-deprecated]" in (text := command(*options).stdout)
        assert "    a.c:1\n    a.c:2\n" in text


def test_sarif(folder):
    write(folder, {"my src/é#.c": f"GONE();\nGONE();\n{GUARDED}{DEPRECATED}", "b.c": b"\0\0\0"})
    done = command("--format", "sarif", path=folder)
    document = json.loads(done.stdout)
    (run,) = document["runs"]
    assert (done.exit_code, document["version"]) == (1, "2.1.0")
    assert [each["level"] for each in run["results"]] == ["error", "error", "warning", "note"]
    rules = run["tool"]["driver"]["rules"]
    assert all(rules[each["ruleIndex"]]["id"] == each["ruleId"] for each in run["results"])
    assert run["results"][1]["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "my%20src/%C3%A9%23.c", "uriBaseId": "%SRCROOT%"},
        "region": {"startLine": 2},
    }
    assert len({str(each["partialFingerprints"]) for each in run["results"]}) == 4
    (skipped,) = run["invocations"][0]["toolExecutionNotifications"]
    assert skipped["message"] == {"text": "it is a binary file"}


def test_a_baseline_survives_moved_lines_and_another_checkout(folder, monkeypatch):
    write(folder, {"src/a.c": f"GONE(a);\n{DEPRECATED}"})
    assert command("--write-baseline", "known.json").exit_code == 0
    moved = shutil.copytree(folder, folder.with_name("elsewhere"))
    write(moved, {"src/a.c": f"\r\n{DEPRECATED}\r\n    {GONE}( a );  // why\r\n".encode()})
    text = (moved / "known.json").read_text()
    (moved / "known.json").write_text(text, encoding="utf-8-sig", newline="\r\n")
    monkeypatch.chdir(moved / "src")
    done = command("--baseline", "../known.json", "--fail-on", "any", path=moved)
    assert done.exit_code == 0
    assert "no new findings.\nThe baseline accepts 2 findings.\n" in done.stdout
    assert "supports cuDNN 7.6.5 to 8.9.7." in done.stdout


@pytest.mark.parametrize(
    ("before", "after", "new"),
    [
        ("GONE(a);", "GONE(a);\nGONE(a);", [2]),
        ("GONE(a);", "GONE(b);", [1]),
        ("GONE(a);", "GONE(a); GONE(a);", [1]),
        (GUARDED, "GONE();", [1]),
        ("GONE();", GUARDED, []),
        (f"GONE();\n{GUARDED}", f"{GUARDED}GONE();\nGONE();", [5]),
    ],
)
def test_a_baseline_hides_no_new_use(folder, before, after, new):
    write(folder, {"a.c": before})
    command("--write-baseline", "known.json")
    write(folder, {"a.c": after})
    assert new_lines() == new


@pytest.mark.parametrize("seed", range(5))
def test_a_baseline_leaves_exactly_the_added_lines(folder, seed):
    rng = random.Random(seed)
    old = [f"GONE({rng.randrange(6)});" for _ in range(20)]
    write(folder, {"a.c": "\n".join(old)})
    command("--write-baseline", "known.json")
    added = [f"GONE({rng.randrange(9)});" for _ in range(5)]
    lines = rng.sample([*old, *added, "", ""], 27)
    write(folder, {"a.c": "\n".join(lines)})
    assert sorted(lines[each - 1] for each in new_lines()) == sorted(added)


def test_format_1_stays_readable(folder):
    entry = {"path": "a.c", "symbol": GONE, "rule": "function-removed", "grade": "breaking"}
    entry |= {"code": "c94f3b7f14143efc", "count": 3}
    document = {"kind": "cudnn-gen scan baseline", "format": 1, "findings": [entry]}
    write(folder, {"a.c": "GONE(a);", "known.json": json.dumps(document)})
    done = command("--baseline", "known.json")
    assert "accepts 1 finding, and lists 2 that this scan did not find." in done.stdout


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("int main() {}", "not a baseline"),
        ("[]", "not a baseline"),
        ('{"format": 1, "findings": []}', "kind: required"),
        ('{"kind": "cudnn-gen scan baseline", "format": 2}', "format 2.*upgrade"),
        (
            '{"kind": "cudnn-gen scan baseline", "format": 1, "findings": [{}]}',
            r"\[0\].code: required",
        ),
    ],
)
def test_another_file_is_neither_read_nor_replaced(folder, text, message):
    write(folder, {"a.c": "GONE();", "other": text})
    for flag in ("--baseline", "--write-baseline"):
        with pytest.raises(CodegenError, match=message):
            command(flag, "other")
    assert (folder / "other").read_text() == text


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs a named pipe")
def test_a_pipe_is_not_waited_for(folder):
    write(folder, {"a.c": "GONE();"})
    os.mkfifo(folder / "pipe")
    with pytest.raises(CodegenError, match="not a regular file"):
        command("--write-baseline", "pipe")


def test_a_failed_write_keeps_the_old_baseline(folder, monkeypatch):
    write(folder, {"a.c": "GONE();"})
    with pytest.raises(CodegenError, match="Create it with --write-baseline"):
        command("--baseline", "known.json")
    command("--write-baseline", "known.json")
    write(folder, {"a.c": "GONE();\nGONE(b);"})

    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr("os.fsync", full_disk)
    with pytest.raises(CodegenError, match="No space left"):
        command("--write-baseline", "known.json")
    assert sorted(each.name for each in folder.iterdir()) == ["a.c", "known.json"]
    assert new_lines() == [2]


@pytest.mark.skipif(not shutil.which("git"), reason="needs git")
def test_the_hook_reads_what_git_tracks(folder):
    def hook(*options):
        arguments = [*shlex.split(HOOK["entry"])[1:], *HOOK["args"], *options]
        return CliRunner().invoke(app, arguments, catch_exceptions=False).exit_code

    write(folder, {"v.h": "#define OLD (CUDNN_MAJOR < 9)", "é/a.c": "#if OLD\nGONE();\n#endif"})
    write(folder, {"deleted.c": ""})
    with pytest.raises(CodegenError, match="needs a git checkout"):
        hook()
    subprocess.run("git init -q && git add .", shell=True, check=True)
    (folder / "deleted.c").unlink()
    write(folder, {"build/untracked.c": "GONE();"})
    assert hook("--fail-on", "guarded") == 0
    write(folder, {"v.h": "#define OLD 1"})
    assert (hook(), hook("--exclude", "é")) == (1, 0)


def test_the_hook_runs_for_every_source_and_nothing_else():
    names = [f"src/a{each}{end}" for each in languages._SUFFIXES for end in ("", ".cmake.in")]
    assert [each for each in names if not re.search(HOOK["files"], each)] == []
    assert not any(re.search(HOOK["files"], each) for each in ("README.md", "a.cmake", "a.css"))
