"""The output folder: the same bytes each time, whole or not at all, and only our own files."""

import errno
import itertools
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from cudnn_codegen._errors import CodegenError
from cudnn_codegen._output import folder
from cudnn_codegen._output.manifest import Manifest, Origin
from tests.codegen.generator_support import (
    PINNED,
    ROOT,
    command,
    environment,
    generate,
    imported,
    run,
    snapshot,
    tiny_header,
    written,
)

MANIFEST = "cudnn-gen.json"


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    project = tmp_path_factory.mktemp("original")
    headers = [tiny_header(project / f"h{n}", "int cudnnOld(void);", n) for n in (12, 13)]
    overlay = written(project / "mine.yaml", "functions: {cudnnOld: {name: mine}}")
    assert generate(*headers, "--overlay", overlay, out=project / "out").status == 0
    return project


@pytest.fixture
def out(original, tmp_path):
    """A package of v12 and v13, in a copy of the project, beside h12, h13 and mine.yaml."""
    return shutil.copytree(original, tmp_path / "my prøject") / "out"


def regenerate_12(out, *options):
    header = tiny_header(out.parent / "new", "int cudnnNew(void);")
    return generate(header, "--no-overlays", *options, out=out)


def test_the_bytes_depend_on_neither_hash_seed_nor_folder_nor_kind_of_source(tmp_path):
    written(tmp_path / "model.json", run("model", PINNED).out)
    runs = [
        subprocess.Popen(
            command("generate", source, "--out", name),
            cwd=cwd,
            env=environment(PYTHONHASHSEED=seed, LC_ALL="C"),
            stdout=subprocess.DEVNULL,
        )
        for source, name, cwd, seed in (
            (PINNED, tmp_path / "a", ROOT, "1"),
            ("model.json", "b", tmp_path, "2"),
        )
    ]
    assert [each.wait() for each in runs] == [0, 0]
    a, b = snapshot(tmp_path / "a"), snapshot(tmp_path / "b")
    assert [name for name in a.keys() | b.keys() if a[name] != b[name]] == [MANIFEST]


def test_vendored_output_works_under_any_name_without_cudnn_gen(tmp_path):
    written(tmp_path / "app/vendor/__init__.py", "")
    (tmp_path / "app/vendor/nn").mkdir()  # an empty folder will do
    assert generate(PINNED, out=tmp_path / "app/vendor/nn").status == 0
    program = """if True:
        import sys
        sys.modules.update(dict.fromkeys(["cudnn_codegen", "cudnn_bindings", "cudnn_gen"]))
        sys.modules.update(dict.fromkeys(["jinja2", "yaml", "pycparser", "pcpp"]))
        from app.vendor import nn
        cudnn = nn.load()
        x = cudnn.TensorDescriptor()
        x.set_nd(cudnn.DataType.HALF, [2, 3, 4], [12, 4, 1])
        tensor = cudnn.backend.Tensor(unique_id=7, finalize=False)
        try:
            tensor.finalize()
        except nn.CudnnError as error:
            print(cudnn.__name__, x.get_nd().dims, error.function)
    """
    done = subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.stdout == "app.vendor.nn.v9 [2, 3, 4] cudnnBackendFinalize\n", done.stderr


def test_other_majors_and_other_files_are_kept(out):
    for name in ("notes.txt", "v12/mine.py", "v13/mine.py", "v5/mine.py"):
        written(out / name, "mine")
    before = snapshot(out)
    assert regenerate_12(out).status == 0
    after = snapshot(out)
    changed = {name for name in before if before[name] != after[name]}
    rewritten = ("REPORT.md", "_api.py", "_core.py", "_ffi.py", "cudnn.cdef")
    assert changed == {MANIFEST, *(f"v12/{name}" for name in rewritten)}
    assert (hasattr(imported(out, 12), "new"), hasattr(imported(out, 13), "mine")) == (True, True)


def test_a_deleted_major_is_dropped_and_a_damaged_one_is_mended(out):
    (out / "v13/_api.py").unlink()
    assert regenerate_12(out).status == 0
    assert hasattr(imported(out, 13), "mine")
    shutil.rmtree(out / "v13")
    assert regenerate_12(out).status == 0
    assert "MAJORS: tuple[int, ...] = (12,)" in (out / "__init__.py").read_text()


def test_a_major_of_another_cudnn_gen_needs_its_source(out):
    manifest = json.loads((out / MANIFEST).read_text())
    manifest["majors"]["v13"]["generator"] = "0.0.1"
    written(out / MANIFEST, json.dumps(manifest))
    shutil.rmtree(out.parent / "h13")
    before, outcome = snapshot(out), regenerate_12(out)
    assert (outcome.status, snapshot(out)) == (2, before)
    assert "is from cudnn-gen 0.0.1 and must be regenerated too" in outcome.err


@pytest.mark.parametrize("name", ["__init__.py", "v12/_api.py", "v12", "py.typed/inside"])
def test_a_foreign_file_is_never_overwritten(tmp_path, name):
    written(tmp_path / "out" / name, "mine")
    before, outcome = snapshot(tmp_path / "out"), regenerate_12(tmp_path / "out")
    assert (outcome.status, snapshot(tmp_path / "out")) == (2, before)
    assert "did not write these" in outcome.err


def test_nothing_is_written_through_a_link(out):
    (out / "v12").rename(out.parent / "elsewhere")
    (out / "v12").symlink_to(out.parent / "elsewhere")
    before = snapshot(out.parent / "elsewhere")
    assert (regenerate_12(out).status, snapshot(out.parent / "elsewhere")) == (2, before)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("<<<<<<< HEAD", "is damaged"),
        ("[]", "is damaged"),
        ('{"format": 2}', "has format 2"),
        ('{"format": 1, "majors": {"v-1": {}}, "files": []}', "is damaged"),
        ('{"format": 1, "majors": {}, "files": ["../mine.yaml"]}', "must be a generated file"),
        ('{"format": 1, "majors": {}, "files": ["setup.py"]}', "must be a generated file"),
    ],
)
def test_a_damaged_manifest_stops_everything(out, text, message):
    written(out / MANIFEST, text)
    before, outcome = snapshot(out), regenerate_12(out)
    assert (outcome.status, message in outcome.err, snapshot(out)) == (2, True, before)


def test_arguments_that_cannot_work_are_explained(out):
    project = out.parent
    for outcome, message in (
        (generate(project / "h12", project / "h12", out=out), "are both cuDNN 12"),
        (generate(project / "h12", out=project / "mine.yaml"), "is a file"),
        (generate(project / "h12", out=project / "mine.yaml" / "out"), "cannot write"),
        (generate("--check", out=project / "none"), "to check against"),
        (generate("--check", "--overlay", "x", out=out), "name a SOURCE too"),
    ):
        assert (outcome.status, message in outcome.err) == (2, True), outcome


def test_a_bare_check_follows_the_manifest_and_shows_what_differs(out):
    api = out / "v13/_core.py"
    api.write_bytes(api.read_bytes().replace(b"\n", b"\r\n"))  # as git may check it out
    assert generate("--check", out=out).status == 0
    written(api, api.read_text().replace("def mine", "def edited"))
    (out / "v12/_enums.py").unlink()
    before, outcome = snapshot(out), generate("--check", out=out)
    assert (outcome.status, snapshot(out)) == (1, before)
    assert "-def edited() -> int:\n  +def mine() -> int:" in outcome.out
    assert "_enums.py: missing" in outcome.out


def test_a_check_with_sources_compares_the_manifest_too(out):
    options = ("--check", "--overlay", out.parent / "mine.yaml")
    assert generate(out.parent / "h12/cudnn.h", *options, out=out).status == 0
    outcome = generate(shutil.copytree(out.parent / "h12", out.parent / "moved"), *options, out=out)
    assert outcome.status == 1
    assert [line for line in outcome.out.splitlines() if "differs" in line] == [
        f"{out / MANIFEST}: differs"
    ]
    assert generate(out.parent / "h12", *options, out=out.parent / "none").status == 1
    assert not (out.parent / "none").exists()


def fail_at(monkeypatch, step, error, *, after=False):
    """Makes the file system's `step`th change raise, before or after it takes effect."""
    steps = itertools.count()

    def failing(real):
        def call(*arguments, **options):
            if next(steps) != step:
                return real(*arguments, **options)
            if after:
                real(*arguments, **options)
            raise error

        return call

    for name in ("write_bytes", "replace", "unlink", "mkdir"):
        monkeypatch.setattr(Path, name, failing(getattr(Path, name)))
    monkeypatch.setattr(shutil, "copy2", failing(shutil.copy2))


def manifest_of(files):
    return Manifest({12: Origin("12", (), "1")}, frozenset(files))


@pytest.mark.parametrize("old", [{}, {"py.typed": "a", "v12/a.py": "a", "v12/stale.py": "a"}])
@pytest.mark.parametrize(
    ("error", "after"), [(OSError(errno.ENOSPC, "Disk full"), False), (KeyboardInterrupt(), True)]
)
def test_a_failure_at_any_step_leaves_the_folder_as_it_was(tmp_path, old, error, after):
    out, new = tmp_path / "a/out", {"py.typed": "a", "v12/a.py": "b", "_runtime/deep/c.py": "c"}
    before = manifest_of(old) if old else Manifest()
    if old:
        folder.write(out, old, Manifest(), before)
    whole = snapshot(tmp_path)
    for step in itertools.count():
        with pytest.MonkeyPatch.context() as patch:
            fail_at(patch, step, error, after=after)
            try:
                folder.write(out, new, before, manifest_of(new))
                break
            except (CodegenError, KeyboardInterrupt) as failure:
                assert failure is error or "Disk full. It is left as it was" in str(failure)
        assert snapshot(tmp_path) == whole, step
    assert step > 10
    assert {name for name, data in snapshot(out).items() if data} == {*new, MANIFEST}


SIGNALLED = """
import os, sys
from cudnn_codegen._cli import main

def replace(source, target, real=os.replace):
    real(source, target)
    if str(target).endswith("_api.py") and str(source).endswith(".new"):
        os.kill(os.getpid(), int(os.environ["SIGNAL"]))

os.replace = replace
main()
"""


def signalled_midway(out, number):
    header = tiny_header(out.parent / "new", "int cudnnNew(void);")
    return subprocess.run(
        [sys.executable, "-c", SIGNALLED, "generate", header, "--no-overlays", "--out", out],
        env=environment(SIGNAL=str(number.value)),
        capture_output=True,
        text=True,
        preexec_fn=lambda: signal.signal(
            signal.SIGINT, signal.SIG_DFL
        ),  # background jobs ignore it
    )


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_ctrl_c_undoes_the_run(out):
    before, done = snapshot(out), signalled_midway(out, signal.SIGINT)
    assert (done.returncode, "Traceback" in done.stderr, snapshot(out)) == (130, False, before)


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
def test_after_a_kill_any_run_makes_the_package_whole(out):
    before = snapshot(out)
    assert signalled_midway(out, signal.SIGKILL).returncode == -signal.SIGKILL
    assert snapshot(out)["v12/_api.py"] != before["v12/_api.py"]
    assert generate("--check", out=out).status == 1
    other = out.parent / "h13/cudnn.h"
    assert generate(other, "--overlay", out.parent / "mine.yaml", out=out).status == 0
    assert snapshot(out) == before


def test_runs_at_once_take_turns_and_lose_no_major(tmp_path):
    out, headers = tmp_path / "out", [tiny_header(tmp_path / f"h{n}", major=n) for n in (12, 13)]
    with folder.exclusive(out):
        runs = [
            subprocess.Popen(
                command("generate", header, "--out", out),
                env=environment(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                text=True,
            )
            for header in headers
        ]
        assert all(each.stderr.readline().startswith("Waiting") for each in runs)
        assert not out.exists()
    assert [(each.communicate()[1], each.returncode) for each in runs] == [("", 0)] * 2
    assert list(json.loads((out / MANIFEST).read_text())["majors"]) == ["v12", "v13"]
    assert generate("--check", out=out).status == 0
