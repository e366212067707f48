"""The source `installed`, against what the committed bindings choose and load."""

import json
import os
import random
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest

from cudnn_bindings._runtime import loader
from cudnn_codegen._errors import CodegenError
from cudnn_codegen._sources import resolve, runtime
from tests.codegen.generator_support import environment
from tests.codegen.sources_support import write_files

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's folders")
VARIABLES = ("CUDNN_GEN_LIBRARY", "CONDA_PREFIX", "LD_LIBRARY_PATH", "CUDNN_PATH", "CUDA_HOME")


def headers(folder, release="9.1.0", suffix=""):
    parts = zip(("MAJOR", "MINOR", "PATCHLEVEL"), release.split("."), strict=True)
    version = "".join(f"#define CUDNN_{name} {number}\n" for name, number in parts)
    files = {f"cudnn{suffix}.h": '#include "cudnn_version.h"', f"cudnn_version{suffix}.h": version}
    write_files(folder, {name: text.encode() for name, text in files.items()})
    return folder / f"cudnn{suffix}.h"


def installed():
    return resolve("installed").header


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Both copies of the loader see only what the test puts in `tmp_path` and its variables."""
    for name in (*VARIABLES, "CUDA_PATH"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(sys, "prefix", "")
    monkeypatch.setitem(sys.modules, "cuda.pathfinder", SimpleNamespace(__version__="1.7.0"))
    monkeypatch.setattr(runtime.candidates, "ask_pathfinder_apart", lambda: None)
    for copy in (runtime, loader):

        def own(every=copy.folders.system_folders):
            return [each for each in every() if each.is_relative_to(tmp_path)]

        monkeypatch.setattr(copy.folders, "system_folders", own)
        monkeypatch.setattr(copy.folders, "_import_folders", lambda: [tmp_path / "site"])
        monkeypatch.setattr(copy.candidates, "resident", lambda name: None)
    return tmp_path


@pytest.mark.parametrize("seed", range(40))
def test_among_several_installs_it_is_the_loaders_choice(machine, monkeypatch, seed):
    rng = random.Random(seed)
    roots = {name: machine / name for name in (*VARIABLES, "site/nvidia/cudnn", "site/torch")}
    with_library = rng.sample(sorted(roots), rng.randint(1, 4))
    for name, root in roots.items():
        # The first has bindings; the loader passes over a major that has none.
        major = rng.choice([8, 9] if name in (with_library[0], VARIABLES[0]) else [6, 8, 9, 99])
        if name in with_library:
            write_files(root, {f"lib/libcudnn.so.{major}": b""})
        elif name == "CUDNN_GEN_LIBRARY":
            continue
        headers(root / "include", f"{major}.1.0")
        if name in VARIABLES:
            monkeypatch.setenv(name, str(root / "lib" if name == "LD_LIBRARY_PATH" else root))
    library = loader.choosing.choose(loader.choose_major([7, 8, 9]), None).path
    assert installed() == library.parents[1] / "include/cudnn.h"


def test_it_is_the_release_that_really_loads_and_loads_nothing_itself():
    program = """if True:
        import json, sys
        from cudnn_codegen._load import load_api
        version = load_api("installed").version
        assert "cudnn_bindings" not in sys.modules
        assert "libcudnn" not in open("/proc/self/maps").read()
        import cudnn_bindings
        print(json.dumps([version, cudnn_bindings.load().get_version()]))
    """
    printed = subprocess.check_output([sys.executable, "-c", program], env=environment())
    (major, minor, patch), loaded = json.loads(printed)
    assert major * 10000 + minor * 100 + patch == loaded


def test_pathfinder_is_asked_in_a_process_of_its_own(tmp_path, monkeypatch):
    answer = "lambda name: type('Found', (), {'abs_path': str(__import__('os').getpid())})"
    stub = {"cuda/__init__.py": "", "cuda/pathfinder.py": f"load_nvidia_dynamic_lib = {answer}"}
    write_files(tmp_path, {name: text.encode() for name, text in stub.items()})
    monkeypatch.syspath_prepend(tmp_path)
    assert int(runtime.candidates.ask_pathfinder_apart()) != os.getpid()


def test_a_major_with_no_bindings_is_found_if_it_is_alone(machine):
    write_files(machine, {"site/nvidia/cudnn/lib/libcudnn.so.99": b""})
    header = headers(machine / "site/nvidia/cudnn/include", "99.0.0")
    assert installed() == header


@pytest.mark.parametrize(
    ("variable", "include"),
    [
        ("CUDNN_GEN_LIBRARY", "."),
        ("CUDNN_GEN_LIBRARY", "include"),
        ("CONDA_PREFIX", "include"),
        ("CUDNN_PATH", "include/12.6"),
        ("CUDA_HOME", "include"),
        ("CUDA_PATH", "include"),
        ("UNUSED", "site/nvidia/cudnn/include"),
    ],
)
def test_headers_with_no_library(machine, monkeypatch, variable, include):
    header = headers(machine / include)
    monkeypatch.setenv(variable, str(machine))
    assert installed() == header


def test_nothing_installed(machine):
    with pytest.raises(CodegenError, match=r"no installed cuDNN.*its library\.$"):
        installed()
    sys.modules["cuda.pathfinder"].__version__ = "1.2.0"
    with pytest.raises(CodegenError, match=r"pathfinder 1\.2\.0 is too old.*pathfinder>=1\.7"):
        installed()


@pytest.mark.parametrize(
    ("library", "header"),
    [
        ("usr/lib/arch/libcudnn.so.9", "usr/include/cudnn.h"),
        ("usr/lib/arch/libcudnn.so", "usr/include/cudnn.h"),
        ("usr/lib/arch/libcudnn.so.8", "usr/include/arch/cudnn_v8.h"),
        ("v9.1/bin/12.6/cudnn64_9.dll", "v9.1/include/12.6/cudnn.h"),
        ("usr/lib/arch/libcudnn.so.7", None),
        ("alone/libcudnn.so.9", None),
    ],
)
def test_the_headers_are_those_of_the_named_library(machine, monkeypatch, library, header):
    for folder in ("usr/include", "v9.1/include/12.6", "site/nvidia/cudnn/include"):
        headers(machine / folder)
    headers(machine / "usr/include/arch", "8.9.7", "_v8")
    monkeypatch.setenv("CUDNN_GEN_LIBRARY", str(machine / library))
    with pytest.raises(CodegenError, match="does not exist"):
        installed()
    write_files(machine, {library: b""})
    if header:
        assert installed() == machine / header
    else:
        with pytest.raises(CodegenError, match="no headers of that release"):
            installed()


@pytest.mark.skipif(not shutil.which("gcc"), reason="needs gcc")
def test_a_library_that_states_its_release_gets_the_headers_of_that_release(machine, monkeypatch):
    library = Path(machine, "usr/lib/libcudnn.so.9.4.0")
    headers(machine / "usr/include", "9.1.0")
    library.parent.mkdir()
    subprocess.run(["gcc", "-shared", "-xc", os.devnull, "-o", library], check=True)
    monkeypatch.setenv("LD_LIBRARY_PATH", str(library.parent))
    with pytest.raises(CodegenError, match=r"no headers of that release.*`9\.4\.0`"):
        installed()
    monkeypatch.setenv("CUDA_HOME", str(machine / "cuda"))
    header = headers(machine / "cuda/include", "9.4.0")
    assert installed() == header
