"""`cudnn-gen doctor`, run as a user runs it."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import cudnn_bindings
from tests.bindings.drivers import fake_driver

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="builds ELF files")

(_PACKAGE,) = importlib.util.find_spec("nvidia.cudnn").submodule_search_locations
WHEEL = Path(_PACKAGE, "lib")
_HEADER = Path(_PACKAGE, "include/cudnn_version.h").read_text()
RELEASE = ".".join(re.findall(r"#define CUDNN_(?:MAJOR|MINOR|PATCHLEVEL) +(\d+)", _HEADER))


def doctor(**variables):
    env = {name: value for name, value in os.environ.items() if name != "CUDNN_GEN_LIBRARY"}
    env |= {name: str(value) for name, value in variables.items()}
    roots = [env.get("PYTHONPATH"), *sys.path]
    env["PYTHONPATH"] = os.pathsep.join(filter(None, roots))
    command = [sys.executable, "-c", "from cudnn_codegen._cli import main; main()", "doctor"]
    child = subprocess.run(command, env=env, capture_output=True, text=True)
    assert child.stderr == ""
    assert child.returncode == (1 if "\nProblems\n" in child.stdout else 0)
    report, _, problems = child.stdout.partition("\nProblems\n")
    return report, problems


def build(path, code):
    if not shutil.which("gcc"):
        pytest.skip("needs gcc")
    command = ["gcc", "-shared", "-fPIC", "-o", path, "-xc", "-"]
    subprocess.run(command, input=code, text=True, check=True)
    return path


def stand_in(folder, major, number, cuda):
    code = f"long cudnnGetVersion(void) {{ return {number}; }}"
    code += f"long cudnnGetCudartVersion(void) {{ return {cuda}; }}"
    return build(folder / f"libcudnn.so.{major}", code)


def test_a_healthy_install_without_a_gpu_has_no_findings():
    report, problems = doctor(CUDA_VISIBLE_DEVICES="")
    assert problems == ""
    assert f"(wheel), chosen for v9\n    {WHEEL / 'libcudnn.so.9'}\n" in report
    assert f"  {RELEASE} for CUDA 1" in report
    assert "No GPU" in report
    for major in cudnn_bindings.MAJORS:
        release = importlib.import_module(f"cudnn_bindings.v{major}").RELEASE
        assert f"v{major}, generated from {release}" in report


def test_every_install_is_listed_and_one_is_chosen_for_each_major(tmp_path):
    (tmp_path / "system").mkdir()
    stand_in(tmp_path, 9, 91002, 12080), stand_in(tmp_path / "system", 8, 8907, 11080)
    report, _ = doctor(CUDNN_GEN_LIBRARY=tmp_path, LD_LIBRARY_PATH=tmp_path / "system")
    assert "9.10.2 for CUDA 12.8 (CUDNN_GEN_LIBRARY), chosen for v9\n" in report
    assert "8.9.7 for CUDA 11.8 (system), chosen for v8\n" in report
    assert f"(wheel)\n    {WHEEL}" in report


def test_an_incomplete_install_is_a_finding(tmp_path):
    for path in WHEEL.glob("libcudnn*.so.9"):
        if "heuristic" not in path.name:
            (tmp_path / path.name).symlink_to(path)
    report, problems = doctor(CUDNN_GEN_LIBRARY=tmp_path)
    assert "9, unusable" in report
    assert "lacks libcudnn_heuristic.so.9. Reinstall" in problems


def test_a_library_that_kills_its_process_is_a_finding(tmp_path):
    code = "#include <signal.h>\n__attribute__((constructor)) void f(void) { raise(SIGKILL); }"
    main = build(tmp_path / "libcudnn.so.9", code)
    assert f"{main} ended the process" in doctor(CUDNN_GEN_LIBRARY=main)[1]


def test_a_wrong_variable_is_a_finding(tmp_path):
    report, problems = doctor(CUDNN_GEN_LIBRARY=tmp_path / "\udcff")
    assert "(from CUDNN_GEN_LIBRARY) does not exist" in problems
    assert "chosen" not in report


def test_an_unsupported_major_is_a_finding(tmp_path):
    _, problems = doctor(CUDNN_GEN_LIBRARY=stand_in(tmp_path, 10, 100000, 14000))
    assert "cudnn-gen generate 10" in problems


def test_wheels_that_overwrite_each_other_are_a_finding(tmp_path):
    for name in ("nvidia_cudnn_cu12", "nvidia_cudnn_cu13"):
        info = tmp_path / f"{name}-9.19.0.56.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Name: {name}\nVersion: 9.19.0.56\n")
    (tmp_path / "damaged-1.dist-info").mkdir()
    _, problems = doctor(PYTHONPATH=tmp_path)
    assert "pip uninstall nvidia-cudnn-cu12 nvidia-cudnn-cu13" in problems


def test_a_cudnn_newer_than_the_driver_and_without_cublas_is_a_finding(tmp_path):
    fake_driver(tmp_path, cuda=12040)
    main = stand_in(tmp_path, 9, 91900, 99000)
    report, problems = doctor(CUDNN_GEN_LIBRARY=main, LD_LIBRARY_PATH=tmp_path)
    assert "Driver for CUDA 12.4\n  0: Test GPU, compute capability 8.6, 24 GiB\n" in report
    assert "built for CUDA 99, but the driver runs only CUDA 12" in problems
    assert "cannot find cublasLt, nvrtc for CUDA 99" in problems


def test_a_gpu_that_the_chosen_cudnn_has_dropped_is_a_finding(tmp_path):
    fake_driver(tmp_path, capabilities=(75, 70))
    _, problems = doctor(LD_LIBRARY_PATH=tmp_path)
    assert f"cuDNN {RELEASE} needs compute capability 7.5" in problems
    assert "GPU 1 (Test GPU, compute capability 7.0" in problems and "GPU 0" not in problems
    older = stand_in(tmp_path, 9, 91002, 12080)
    assert "GPU 1" not in doctor(CUDNN_GEN_LIBRARY=older, LD_LIBRARY_PATH=tmp_path)[1]


def test_a_driver_that_does_not_start_is_a_finding(tmp_path):
    fake_driver(tmp_path, status=803)
    assert "driver does not start (SOME_ERROR)" in doctor(LD_LIBRARY_PATH=tmp_path)[1]


@pytest.mark.parametrize("text", ["", "this is not Python"])
def test_empty_or_damaged_bindings_are_a_finding(tmp_path, text):
    (tmp_path / "cudnn_bindings").mkdir()
    (tmp_path / "cudnn_bindings/__init__.py").write_text(text)
    assert "make generate" in doctor(PYTHONPATH=tmp_path)[1]
