"""The project as a user gets it: built, installed in a new environment, and run from elsewhere."""

import json
import os
import subprocess
import sys
import tarfile
import tomllib
import zipfile
from importlib import metadata
from pathlib import Path

import pytest
from packaging.requirements import Requirement

from tests.codegen.generator_support import PINNED, snapshot, written

pytestmark = pytest.mark.install

ROOT = Path(__file__).parents[1]
IMPORT_NAMES = {"cudnn_bindings", "cudnn_codegen", "cudnn_gen"}
# Where each folder of the checkout lands in site-packages.
PACKAGED = {
    "codegen/cudnn_codegen": "cudnn_codegen",
    "templates": "cudnn_codegen/templates",
    "generated/cudnn_bindings": "cudnn_bindings",
    "cudnn_gen": "cudnn_gen",
}
USE_THE_BINDINGS = """
import importlib, sys
package = importlib.import_module(sys.argv[1])
cudnn = package.load()
with cudnn.TensorDescriptor() as x:
    cudnn.set_tensor_4d_descriptor(x, cudnn.TensorFormat.NHWC, cudnn.DataType.FLOAT, 2, 3, 4, 5)
    print(x.get_nd().strides)
try:
    cudnn.backend.Tensor(unique_id=7)
except package.CudnnError as error:
    print(error.function)
"""
BINDINGS_OUTPUT = "[60, 1, 15, 3]\ncudnnBackendFinalize\n"


def call(*command, cwd, status=0, **variables):
    inherited = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(
        command, cwd=cwd, env=inherited | variables, capture_output=True, text=True
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


class Environment:
    """A new virtual environment. It borrows only the cuDNN library, which is large."""

    def __init__(self, folder, *requirements):
        self.folder = folder
        self.bin = folder / "venv" / ("Scripts" if os.name == "nt" else "bin")
        call(sys.executable, "-m", "venv", "--without-pip", "venv", cwd=folder)
        pip = [sys.executable, "-m", "pip", "--python", "venv"]
        call(*pip, "install", "--no-compile", *requirements, cwd=folder)
        purelib = "import sysconfig; print(sysconfig.get_path('purelib'))"
        self.site = Path(self.run("python", "-X", "utf8", "-c", purelib).strip())

    def run(self, program, *arguments, status=0, **variables):
        library = metadata.distribution("nvidia-cudnn-cu12").locate_file("nvidia/cudnn")
        variables["CUDNN_GEN_LIBRARY"] = str(library)
        return call(self.bin / program, *arguments, cwd=self.folder, status=status, **variables)


def built(kind, folder):
    call(sys.executable, "-m", "build", f"--{kind}", "--outdir", folder, ROOT, cwd=folder)
    (file,) = folder.iterdir()
    return file


def oldest_dependencies():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    return [
        f"{requirement.name}=={bound.version}"
        for requirement in map(Requirement, project["dependencies"])
        for bound in requirement.specifier
        if bound.operator == ">="
    ]


def files_in(folder):
    return {name for name, data in snapshot(folder).items() if data is not None}


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    return built("wheel", tmp_path_factory.mktemp("wheel"))


@pytest.fixture(scope="module")
def sdist(tmp_path_factory):
    return built("sdist", tmp_path_factory.mktemp("sdist"))


@pytest.fixture(scope="module", params=["wheel", "sdist", "git", "oldest"])
def installed(request, tmp_path_factory):
    if request.param == "git":
        requirements = [f"git+{ROOT.as_uri()}"]
    elif request.param == "oldest":
        if sys.version_info >= (3, 12):
            pytest.skip("the oldest dependencies are for the oldest Python")
        requirements = [request.getfixturevalue("wheel"), *oldest_dependencies()]
    else:
        requirements = [request.getfixturevalue(request.param)]
    folder = tmp_path_factory.mktemp(request.param) / "José's project"
    folder.mkdir()
    return Environment(folder, *requirements)


def test_the_wheel_holds_the_packages_and_their_data_and_no_more(wheel):
    with zipfile.ZipFile(wheel) as archive:
        held = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert held == {
        f"{target}/{name}"
        for source, target in PACKAGED.items()
        for name in files_in(ROOT / source)
    }


def test_the_sdist_holds_no_stray_files(sdist):
    with tarfile.open(sdist) as archive:
        held = {name.partition("/")[2] for name in archive.getnames()}
    known = call("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT)
    assert held - set(known.splitlines()) == {"PKG-INFO"}


def test_three_import_names_each_typed(installed):
    (record,) = installed.site.glob("cudnn_gen-*.dist-info/RECORD")
    tops = {line.partition("/")[0] for line in record.read_text(encoding="utf-8").splitlines()}
    assert tops - {"..", record.parent.name} == IMPORT_NAMES
    for name in IMPORT_NAMES:
        assert (installed.site / name / "py.typed").is_file()
        where = installed.run("python", "-c", f"import {name}; print({name}.__file__)")
        assert Path(where.strip()).is_relative_to(installed.site)


@pytest.mark.parametrize("name", ["generate", "fetch", "model", "diff", "show", "scan", "doctor"])
def test_help(installed, name):
    assert f"cudnn-gen {name}" in installed.run("cudnn-gen", name, "--help", TERM="dumb")


def test_generate_gives_the_bindings_that_are_shipped(installed):
    installed.run("cudnn-gen", "generate", PINNED, "--strict", "--out", "mine")
    installed.run("cudnn-gen", "generate", "--check", "--out", "mine")
    for part in ("v9", "_runtime"):
        shipped = snapshot(installed.site / "cudnn_bindings" / part)
        assert snapshot(installed.folder / "mine" / part) == shipped


@pytest.mark.parametrize("release", [PINNED, "7.6.5"])
def test_fetch_from_the_index_and_from_conda_forge(installed, release, tmp_path):
    said = installed.run("cudnn-gen", "fetch", release, CUDNN_GEN_CACHE=str(tmp_path))
    assert (Path(said.splitlines()[-1]) / "cudnn.h").is_file()


@pytest.mark.parametrize("form", ["text", "markdown", "json", "html"])
def test_diff(installed, form):
    arguments = ["8.9.7", "installed", "--format", form, "--fail-on", "breaking"]
    assert "cudnnRNNForwardInference" in installed.run("cudnn-gen", "diff", *arguments, status=1)


def test_scan(installed):
    written(installed.folder / "src/a.c", "void f(void) { cudnnRNNForwardInference(h); }\n")
    said = installed.run("cudnn-gen", "scan", "src", "--to", "9", "--format", "json", status=1)
    (finding,) = json.loads(said)["findings"]
    assert (finding["rule"], finding["replacement"]) == ("function-removed", "cudnnRNNForward")


def test_show(installed):
    assert "rnn_forward(" in installed.run("cudnn-gen", "show", "cudnnRNNForward")


def test_doctor(installed):
    said = installed.run("cudnn-gen", "doctor")
    assert "v9, generated from" in said
    assert "chosen for v9" in said


def test_the_bindings(installed):
    assert installed.run("python", "-c", USE_THE_BINDINGS, "cudnn_bindings") == BINDINGS_OUTPUT


def test_vendored_output_needs_only_cffi(installed, tmp_path):
    installed.run("cudnn-gen", "generate", "--out", tmp_path / "app/nn")
    bare = Environment(tmp_path, "cffi")
    assert not list(bare.site.glob("cudnn*"))
    assert bare.run("python", "-c", USE_THE_BINDINGS, "app.nn") == BINDINGS_OUTPUT
