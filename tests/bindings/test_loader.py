"""The loader against the real libraries. A process holds one cuDNN, so each case gets its own."""

import importlib.util
import json
import os
import re
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

import cudnn_bindings
from cudnn_bindings._runtime.loader import driver
from tests.bindings.drivers import STARTS, fake_driver

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses ELF files and /proc")

(_PACKAGE,) = importlib.util.find_spec("nvidia.cudnn").submodule_search_locations
WHEEL = Path(_PACKAGE, "lib")
_HEADER = Path(_PACKAGE, "include/cudnn_version.h").read_text()
RELEASE = list(map(int, re.findall(r"#define CUDNN_(?:MAJOR|MINOR|PATCHLEVEL) +(\d+)", _HEADER)))
DOTTED = ".".join(map(str, RELEASE))
MAIN = "libcudnn.so.9"
PARTS = sorted(path.name for path in WHEEL.glob("libcudnn_*.so.9"))
FAILING_CHECK = "int cudnnCnnVersionCheck(void) { return 1002; }"

without_driver = pytest.mark.skipif(driver.is_installed(), reason="there is a driver")

PRELUDE = """
import ctypes, json, os, sys
from cudnn_bindings._runtime import loader
from cudnn_bindings._runtime.errors import LibraryError
from cudnn_bindings._runtime.loader import folders

def mapped(word="libcudnn"):
    lines = open("/proc/self/maps").read().splitlines()
    return sorted({line.split(None, 5)[5] for line in lines if word in line})

def refusal(function, *arguments):
    try:
        function(*arguments)
    except LibraryError as error:
        return str(error)
    raise SystemExit("not refused")

def use(library):
    "Calls into the ops, cnn and adv families, each of which cuDNN opens at its first use."
    cudnn = ctypes.CDLL(library.path)
    for kind in ("Tensor", "Convolution", "RNN"):
        assert cudnn[f"cudnnCreate{kind}Descriptor"](ctypes.byref(ctypes.c_void_p())) == 0
    return [library.path, library.version]

def hide_installed():
    "Leaves only what the test's environment variables point to."
    sys.path[:] = [p for p in sys.path if not os.path.isdir(os.path.join(p, "nvidia"))]
    sys.modules["cuda"] = None
    folders.system_folders = folders.library_path
"""


def run(code, cwd=None, **variables):
    """The value that `code` leaves in `result`, in a process that must end well."""
    dropped = ("CUDNN_GEN_LIBRARY", "CUDNN_PATH", "CONDA_PREFIX")
    env = {name: value for name, value in os.environ.items() if name not in dropped}
    env |= {name: str(value) for name, value in variables.items()}
    roots = [str(Path(cudnn_bindings.__file__).parents[1]), env.get("PYTHONPATH")]
    env["PYTHONPATH"] = os.pathsep.join(filter(None, roots))
    script = f"{PRELUDE}\n{textwrap.dedent(code)}\nprint(json.dumps(result))"
    child = subprocess.run(
        [sys.executable, "-c", script], env=env, cwd=cwd, capture_output=True, text=True
    )
    assert child.returncode == 0, child.stderr
    return json.loads(child.stdout.splitlines()[-1])


def refused(folder, major=9, **variables):
    return run(f"result = refusal(loader.load, {major}, {str(folder)!r})", **variables)


def links(folder, source=WHEEL, without=(), suffix=""):
    folder.mkdir(parents=True, exist_ok=True)
    for path in source.glob("libcudnn*.so.?"):
        if path.name not in without:
            (folder / (path.name + suffix)).symlink_to(path)
    return folder


def build(path, code="", soname=None, flags=()):
    if not shutil.which("gcc"):
        pytest.skip("needs gcc")
    path.parent.mkdir(parents=True, exist_ok=True)
    command = ["gcc", "-shared", "-fPIC", f"-Wl,-soname,{soname or path.name}", "-o", path]
    subprocess.run([*command, "-xc", "-", "-xnone", *flags], input=code, text=True, check=True)
    return path


def reporting(number, cuda=12000):
    return (
        f"unsigned long cudnnGetVersion(void) {{ return {number}; }}"
        f"unsigned long cudnnGetCudartVersion(void) {{ return {cuda}; }}"
    )


def stand_in(folder, major=9, number=90100, cuda=12000, code=""):
    """An install that only reports a version."""
    return build(folder / f"libcudnn.so.{major}", reporting(number, cuda) + code)


def split_stand_in(folder, suffix="", parts=("graph", "ops")):
    """A 9.1.0 with sub-libraries, named in the main library as the real one names them."""
    names = ",".join(f'"libcudnn_{part}.so"' for part in parts)
    stand_in(folder, code=f"const char *names[] = {{{names}}};")
    for part in parts:
        name = f"libcudnn_{part}.so.9"
        code = f"const int cudnn_{part}_version = 0x090100;" + reporting(90100)
        build(folder / (name + suffix), code, soname=name)
    return folder


def with_engines(folder, minor, named, shipped):
    """A 9.x whose core opens the engine libraries `named`, of which it has those `shipped`."""
    number = 90000 + 100 * minor
    stand_in(folder, number=number, code='const char *core = "libcudnn_graph.so";')
    names = ",".join(f'"libcudnn_{part}.so"' for part in named)
    code = f"const int cudnn_graph_version = 0x09{minor:02x}00; const char *names[] = {{{names}}};"
    build(folder / "libcudnn_graph.so.9", code + reporting(number))
    for part in shipped:
        build(folder / f"libcudnn_{part}.so.9")
    return folder


def older(major):
    variable = f"CUDNN_TEST_LIBRARY_{major}"
    if not os.environ.get(variable):
        pytest.skip(f"set {variable} to the folder of a cuDNN {major}")
    return next(Path(os.environ[variable]).absolute().rglob(f"libcudnn.so.{major}")).parent


# Choosing


def test_the_wheel_loads_with_no_unversioned_link():
    assert not (WHEEL / "libcudnn.so").exists()
    found, files = run("result = use(loader.load(9)), mapped()")
    assert found == [str(WHEEL / MAIN), RELEASE]
    assert files == sorted(str((WHEEL / name).resolve()) for name in [MAIN, *PARTS])


def test_importing_and_choosing_load_nothing():
    code = """
    import cudnn_bindings.v7, cudnn_bindings.v8, cudnn_bindings.v9
    result = loader.choose_major([7, 8, 9]), mapped(), "cuda.pathfinder" in sys.modules
    """
    assert run(code) == [9, [], False]


@pytest.mark.parametrize("given", ["root", "root/lib", f"root/lib/{MAIN}"])
def test_a_path_is_a_root_a_folder_or_a_file_and_may_be_relative(tmp_path, given):
    folder = links(tmp_path / "root/lib")
    expected = [str(folder / MAIN), RELEASE]
    assert run(f"result = use(loader.load(9, {given!r}))", cwd=tmp_path) == expected
    assert run("result = use(loader.load(9))", tmp_path, CUDNN_GEN_LIBRARY=given) == expected


@pytest.mark.parametrize("name", ["libcudnn.so", MAIN])
def test_a_lone_link_leads_to_its_install(tmp_path, name):
    (tmp_path / name).symlink_to(WHEEL / MAIN)
    found = run(f"result = use(loader.load(9, {str(tmp_path / name)!r}))")
    assert found == [str((WHEEL / MAIN).resolve()), RELEASE]


def test_an_install_with_only_fully_numbered_files_loads(tmp_path):
    links(tmp_path, suffix=DOTTED[1:])
    found = run("result = use(loader.load(9))", CUDNN_GEN_LIBRARY=tmp_path)
    assert found == [str(tmp_path / f"libcudnn.so.{DOTTED}"), RELEASE]


def test_order_of_preference(tmp_path):
    argument, variable, present, conda, system = (
        stand_in(tmp_path / str(minor) / "lib", number=90000 + 100 * minor) for minor in range(5)
    )

    def minor(before="", path=None, **variables):
        code = f"{before}\nresult = loader.load(9, {path!r}).version[1]"
        return run(code, LD_LIBRARY_PATH=system.parent, **variables)

    in_conda = {"CONDA_PREFIX": conda.parents[1]}
    assert minor(path=str(argument), CUDNN_GEN_LIBRARY=variable) == 0
    assert minor(CUDNN_GEN_LIBRARY=variable, **in_conda) == 1
    assert minor(f"ctypes.CDLL({str(present)!r})", **in_conda) == 2
    assert minor(**in_conda) == RELEASE[1]
    assert minor("hide_installed()", **in_conda) == 3
    assert minor("hide_installed()") == 4


def test_pathfinder_finds_what_only_it_knows(tmp_path):
    build(tmp_path / "lib/libcublasLt.so.12")
    main = stand_in(tmp_path / "lib")
    code = """
    folders.wheel_folders = folders.system_folders = list
    import site; site.getsitepackages = list
    result = loader.load(9).path
    """
    assert run(code, LD_LIBRARY_PATH=main.parent) == str(main)


def test_each_entry_of_the_variable_speaks_for_its_own_major(tmp_path):
    eight, seven = stand_in(tmp_path / "8", 8, 8907), stand_in(tmp_path / "7", 7, 7605)
    code = "result = loader.choose_major([7, 8, 9]), [loader.load(m).version for m in (7, 8, 9)]"
    found = run(code, CUDNN_GEN_LIBRARY=f"{eight}{os.pathsep}{os.pathsep}{seven.parent}")
    assert found == [8, [[7, 6, 5], [8, 9, 7], RELEASE]]


def test_choose_major_prefers_the_resident_copy_and_skips_the_unsupported(tmp_path):
    eight, ten = stand_in(tmp_path, 8, 8907), stand_in(tmp_path / "10", 10, 100000)
    code = f"""
    ctypes.CDLL({str(eight)!r}), ctypes.CDLL({str(ten)!r})
    result = loader.choose_major([8, 9]), refusal(loader.choose_major, [8, 9], {str(ten)!r})
    """
    major, message = run(code)
    assert major == 8
    assert f"cuDNN 10 ({ten})" in message and "cudnn-gen generate 10" in message


def test_bad_paths_are_named_and_do_not_fall_back(tmp_path):
    (tmp_path / "loop").symlink_to("loop")
    cases = {
        str(tmp_path / "absent"): "does not exist",
        str(tmp_path / "loop"): "does not exist",
        str(tmp_path): "holds no cuDNN",
        str(WHEEL / PARTS[0]): "is not cuDNN's main library",
        str(stand_in(tmp_path / "8", 8, 8907)): "cuDNN 9 is needed",
    }
    messages = run(f"result = [refusal(loader.load, 9, path) for path in {list(cases)}]")
    for (path, cause), message in zip(cases.items(), messages, strict=True):
        assert path in message and cause in message
    message = run("result = refusal(loader.load, 9)", CUDNN_GEN_LIBRARY=tmp_path / "absent")
    assert "absent (from CUDNN_GEN_LIBRARY)" in message


def test_not_found_says_where_it_looked_and_what_to_install(tmp_path):
    eight = stand_in(tmp_path, 8, 8907)
    code = "hide_installed(); result = refusal(loader.load, 9), refusal(loader.load, 7)"
    nine, seven = run(code, LD_LIBRARY_PATH=tmp_path)
    assert "pip install" in nine and f"cuDNN 8 ({eight})" in nine and f"\n  {tmp_path}" in nine
    assert "conda-forge" in seven


@pytest.mark.parametrize(("version", "old"), [("1.6.1", True), ("1.7.0", False), ("1.10.2", False)])
def test_not_found_names_a_pathfinder_that_is_too_old(version, old):
    code = f"""
    import types
    hide_installed()
    sys.modules["cuda.pathfinder"] = types.SimpleNamespace(__version__={version!r})
    result = refusal(loader.load, 9), refusal(loader.load, 8)
    """
    nine, eight = run(code, LD_LIBRARY_PATH="")
    assert (f"cuda-pathfinder {version} is too old" in nine) == old
    assert ("cuda-pathfinder>=1.7" in nine) == old and "cuda-pathfinder" not in eight


def test_a_path_that_conflicts_with_the_resident_copy_is_refused(tmp_path):
    other = stand_in(tmp_path)
    for first in (f"ctypes.CDLL({str(WHEEL / MAIN)!r})", "loader.load(9)"):
        code = f"""
        {first}
        result = refusal(loader.load, 9, {str(other)!r}), use(loader.load(9, {str(WHEEL)!r}))
        """
        message, (_, version) = run(code)
        assert str(other) in message and str(WHEEL / MAIN) in message
        assert version == RELEASE


def test_a_library_loaded_later_by_name_shares_ours(tmp_path):
    code = f"loader.load(9); result = ctypes.CDLL({MAIN!r}).cudnnGetVersion()"
    number = run(code, LD_LIBRARY_PATH=stand_in(tmp_path).parent)
    assert number == RELEASE[0] * 10000 + RELEASE[1] * 100 + RELEASE[2]


def test_threads_get_one_record():
    code = """
    from concurrent.futures import ThreadPoolExecutor
    with ThreadPoolExecutor(8) as pool:
        result = len({id(each) for each in list(pool.map(loader.load, [9] * 32))})
    """
    assert run(code) == 1


# Incomplete and damaged installs


def test_unguarded_cudnn_aborts_on_a_missing_sub_library(tmp_path):
    """The fault that the loader exists to prevent."""
    main = links(tmp_path, without=["libcudnn_graph.so.9"]) / MAIN
    code = f"import ctypes; ctypes.CDLL({str(main)!r}).cudnnGetVersion()"
    code = f"import resource; resource.setrlimit(resource.RLIMIT_CORE, (0, 0)); {code}"
    child = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    if child.returncode == 0:
        pytest.skip("the system has a cuDNN that fills the gap")
    assert child.returncode < 0 and "cudnnGetVersion" in child.stderr


def test_every_missing_sub_library_is_named_and_nothing_is_loaded(tmp_path):
    places = [str(links(tmp_path / str(i), without=[name])) for i, name in enumerate(PARTS)]
    code = f"result = [refusal(loader.load, 9, each) for each in {places}], mapped()"
    messages, files = run(code)
    for name, place, message in zip(PARTS, places, messages, strict=True):
        assert f"{place} is incomplete: it lacks {name}." in message
    assert files == []


def test_a_failure_is_not_remembered(tmp_path):
    links(tmp_path, without=[PARTS[0]])
    code = f"""
    refusal(loader.load, 9)
    os.symlink({str(WHEEL / PARTS[0])!r}, {str(tmp_path / PARTS[0])!r})
    result = use(loader.load(9))
    """
    assert run(code, CUDNN_GEN_LIBRARY=tmp_path) == [str(tmp_path / MAIN), RELEASE]


def test_an_incomplete_resident_copy_is_refused(tmp_path):
    links(tmp_path, without=["libcudnn_adv.so.9"])
    message = run(f"ctypes.CDLL({str(tmp_path / MAIN)!r}); result = refusal(loader.load, 9)")
    assert "lacks libcudnn_adv.so.9" in message


def test_a_sub_library_of_a_future_release_is_required_too(tmp_path):
    split_stand_in(tmp_path, parts=("graph", "unheard_of"))
    (tmp_path / "libcudnn_unheard_of.so.9").unlink()
    assert "lacks libcudnn_unheard_of.so.9" in refused(tmp_path)


@pytest.mark.parametrize(("minor", "part"), [(20, "engines_tensor_ir"), (99, "engines_unheard_of")])
def test_an_optional_engine_library_may_be_absent_and_is_loaded_if_not(tmp_path, minor, part):
    code = "result = loader.load(9).version, len(mapped())"
    for shipped in ([], [part]):
        folder = with_engines(tmp_path / str(len(shipped)), minor, [part], shipped)
        assert run(code, CUDNN_GEN_LIBRARY=folder) == [[9, minor, 0], 2 + len(shipped)]


def test_tensor_ir_is_needed_from_9_21(tmp_path):
    with_engines(tmp_path, 21, ["engines_tensor_ir"], [])
    assert "lacks libcudnn_engines_tensor_ir.so.9" in refused(tmp_path)


def test_an_unknown_engine_library_is_needed_if_another_links_to_it(tmp_path):
    with_engines(tmp_path, 99, ["engines_a", "engines_b"], ["engines_b"])
    linked = tmp_path / "libcudnn_engines_b.so.9"
    build(tmp_path / "libcudnn_engines_a.so.9", flags=["-Wl,--no-as-needed", linked])
    linked.unlink()
    assert f"lacks {linked.name}" in refused(tmp_path)


@pytest.mark.parametrize("size", [0, 3, 40, 100_000])
@pytest.mark.parametrize("name", [MAIN, "libcudnn_cnn.so.9"])
def test_a_file_cut_short_is_named(tmp_path, name, size):
    links(tmp_path, without=[name])
    with (WHEEL / name).open("rb") as whole:
        (tmp_path / name).write_bytes(whole.read(size))
    assert f"Cannot use {tmp_path / name}" in refused(tmp_path)


def test_a_missing_dependency_is_named(tmp_path):
    needed = build(tmp_path / "libabsent.so.1")
    build(tmp_path / MAIN, reporting(90100), flags=["-Wl,--no-as-needed", needed])
    needed.unlink()
    assert "libabsent.so.1" in refused(tmp_path)


def test_a_file_that_only_bears_the_name_is_refused(tmp_path):
    assert "is not cuDNN" in refused(build(tmp_path / "a" / MAIN))
    assert "is cuDNN 8.9.7, not 9" in refused(stand_in(tmp_path / "b", 9, 8907))


# Mixed installs


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("libcudnn_ops.so.9", "const int cudnn_ops_infer_version = 0x090100;"),
        pytest.param("libcudnn_cnn.so.9", FAILING_CHECK, marks=without_driver),
        ("libcudnn_heuristic.so.9", "int renamed(void); int f(void) { return renamed(); }"),
    ],
)
def test_a_sub_library_of_another_release_is_named(tmp_path, name, code):
    build(links(tmp_path, without=[name]) / name, code)
    message = refused(tmp_path)
    assert str(tmp_path / name) in message and str(tmp_path / "libcudnn_graph.so.9") in message


def test_a_link_to_a_file_of_another_release_is_named(tmp_path):
    name = "libcudnn_engines_precompiled.so.9"
    (links(tmp_path, without=[name]) / name).symlink_to(build(tmp_path / f"{name}.1.0"))
    message = refused(tmp_path)
    assert f"{name} is 9.1.0" in message and f"libcudnn_graph.so.9 is {DOTTED}" in message


def test_a_resident_sub_library_of_another_install_is_named(tmp_path):
    foreign = build(tmp_path / "libcudnn_adv.so.9")
    message = run(f"ctypes.CDLL({str(foreign)!r}); result = refusal(loader.load, 9)")
    assert f"{foreign} is loaded, in place of {WHEEL / foreign.name}" in message


@pytest.mark.parametrize("before", ["", f"ctypes.CDLL({str(WHEEL / MAIN)!r})"])
def test_another_release_first_on_the_library_path_is_never_loaded(tmp_path, before):
    empty = build(tmp_path / "empty.so")
    for name in PARTS:
        shutil.copy(empty, tmp_path / name)
        (tmp_path / f"{name}.1.0").symlink_to(name)
    code = f"{before}\nresult = use(loader.load(9)), mapped({str(tmp_path)!r})"
    assert run(code, LD_LIBRARY_PATH=tmp_path) == [[str(WHEEL / MAIN), RELEASE], []]


def test_a_fully_numbered_name_on_the_library_path_cannot_slip_in(tmp_path):
    """cuDNN asks for this name first, so loading our own copy beforehand would not help."""
    rival = build(tmp_path / f"libcudnn_ops.so.{DOTTED}")
    assert f"would load {rival}" in refused(WHEEL, LD_LIBRARY_PATH=tmp_path)
    assert str(rival) in run("result = refusal(loader.load, 9)", LD_LIBRARY_PATH=tmp_path)


def test_a_whole_second_copy_of_the_release_serves_alone(tmp_path):
    wheel = split_stand_in(tmp_path / "site/nvidia/cudnn/lib")
    system = split_stand_in(tmp_path / "system", suffix=".1.0")
    code = "loader.load(9); result = mapped()"
    assert run(code, PYTHONPATH=tmp_path / "site", LD_LIBRARY_PATH=system) == [
        str(wheel / MAIN),
        str(system / "libcudnn_graph.so.9.1.0"),
        str(system / "libcudnn_ops.so.9.1.0"),
    ]


@pytest.mark.parametrize("suffix", [".9.20.0", ".9.20", ".9", ""])
def test_another_install_cannot_fill_in_for_an_absent_optional_library(tmp_path, suffix):
    own = with_engines(tmp_path / "own", 20, ["engines_tensor_ir"], [])
    other = build(tmp_path / f"other/libcudnn_engines_tensor_ir.so{suffix}")
    assert f"would load {other}." in refused(own, LD_LIBRARY_PATH=other.parent)

    build(other, "int renamed(void); int f(void) { return renamed(); }")  # cuDNN cannot load this.
    code = "result = loader.load(9).version"
    assert run(code, CUDNN_GEN_LIBRARY=own, LD_LIBRARY_PATH=other.parent) == [9, 20, 0]


def test_a_resident_stand_in_for_an_absent_optional_library_is_named(tmp_path):
    own = with_engines(tmp_path / "own", 20, ["engines_tensor_ir"], [])
    other = build(tmp_path / "other/libcudnn_engines_tensor_ir.so.9")
    code = f"ctypes.CDLL({str(other)!r}); result = refusal(loader.load, 9)"
    assert f"would load {other}." in run(code, CUDNN_GEN_LIBRARY=own)


# The driver


@pytest.mark.parametrize("major", [9, 8, 7])
def test_only_a_handle_starts_the_driver(tmp_path, major):
    code = f"""
    from cudnn_bindings import v{major} as cudnn
    from cudnn_bindings._runtime.loader import companions
    companions.lack_of = lambda *arguments: None
    cudnn.get_version(), use(loader.load({major}))
    result = [{STARTS}]
    try:
        cudnn.Handle()
    except cudnn.CudnnError:
        result.append({STARTS} > 0)
    """
    fake_driver(tmp_path, status=100)
    folder = WHEEL if major == 9 else older(major)
    assert run(code, CUDNN_GEN_LIBRARY=folder, LD_LIBRARY_PATH=tmp_path) == [0, True]


def test_with_a_driver_cudnns_own_checks_run_before_any_handle(tmp_path):
    name = "libcudnn_cnn.so.9"
    swapped = build(links(tmp_path, without=[name]) / name, FAILING_CHECK)
    fake_driver(tmp_path / "driver", status=100)
    code = """
    from cudnn_bindings import v9
    from cudnn_bindings._runtime.loader import companions
    companions.lack_of = lambda *arguments: None
    v9.get_version()
    result = refusal(v9.Handle), refusal(v9.Handle)
    """
    first, second = run(code, CUDNN_GEN_LIBRARY=tmp_path, LD_LIBRARY_PATH=tmp_path / "driver")
    assert f"{swapped} is not of the same release" in first and second == first


@without_driver
def test_an_engine_library_that_links_to_the_driver_is_loaded_only_with_one(tmp_path):
    cuda = fake_driver(tmp_path / "driver")
    own = with_engines(tmp_path / "own", 28, ["engines_runtime_compiled"], [])
    engines = own / "libcudnn_engines_runtime_compiled.so.9"
    build(engines, flags=["-Wl,--no-as-needed", cuda])
    code = "result = loader.load(9).version, mapped('libcudnn_engines')"
    assert run(code, CUDNN_GEN_LIBRARY=own) == [[9, 28, 0], []]
    assert run(code, CUDNN_GEN_LIBRARY=own, LD_LIBRARY_PATH=cuda.parent)[1] == [str(engines)]

    other = build(tmp_path / "other" / engines.name)
    assert f"would load {other}." in refused(own, LD_LIBRARY_PATH=other.parent)


@without_driver
def test_a_needed_library_that_wants_a_driver_or_a_newer_one_says_so(tmp_path):
    cuda = fake_driver(tmp_path / "driver")
    ops = split_stand_in(tmp_path / "own") / "libcudnn_ops.so.9"
    code = "int cuNew(void); int f(void) { return cuNew(); }"
    build(ops, code, flags=["-Wl,--no-as-needed", cuda])
    for message in (refused(ops.parent), refused(ops.parent, LD_LIBRARY_PATH=cuda.parent)):
        assert str(ops) in message and "Install or update the NVIDIA driver" in message


def test_which_gpus_each_release_supports(tmp_path):
    fake_driver(tmp_path, capabilities=(37, 50, 61, 70, 75, 120))
    code = """
    from cudnn_bindings._runtime.loader.driver import why_unsupported
    versions = 7605, 90000, 91002, 91100, 100000
    result = [[why_unsupported(device, each) for device in range(7)] for each in versions]
    """
    reasons = run(code, LD_LIBRARY_PATH=tmp_path)
    dropped = [[device for device, reason in enumerate(row) if reason] for row in reasons]
    assert dropped == [[], [0], [0], [0, 1, 2, 3], [0, 1, 2, 3]]
    kepler, _, _, volta, *_ = reasons[3]
    assert "cuDNN 9.11.0 needs compute capability 7.5" in volta and "capability 7.0" in volta
    assert "nvidia-cudnn-cu12==9.10.*" in volta and "9.10" not in kepler


# cuBLAS and NVRTC


@pytest.mark.parametrize(
    ("cuda", "blas", "rtc"), [(12, "cublas", "cuda_nvrtc"), (13, "cu13", "cu13")]
)
def test_cuda_wheels_out_of_cudnns_reach_are_loaded(tmp_path, cuda, blas, rtc):
    site = tmp_path / "site/nvidia"
    wanted = [
        build(site / blas / f"lib/libcublasLt.so.{cuda}"),
        build(site / rtc / f"lib/libnvrtc-builtins.so.{cuda}.0"),
        build(site / rtc / f"lib/libnvrtc.so.{cuda}"),
    ]
    build(site / "cublas/lib/libcublasLt.so.11")
    main = stand_in(tmp_path / "system", cuda=cuda * 1000)
    code = f"loader.load(9); result = mapped({str(site)!r})"
    assert run(code, CUDNN_GEN_LIBRARY=main, PYTHONPATH=site.parent) == list(map(str, wanted))


def test_a_linked_cublas_comes_from_its_wheel(tmp_path):
    blas = build(tmp_path / "nvidia/cublas/lib/libcublas.so.11")
    main = tmp_path / "nvidia/cudnn/lib/libcudnn.so.8"
    build(main, reporting(8500, 11070), flags=["-Wl,--no-as-needed", blas])
    assert run("result = loader.load(8).version", CUDNN_GEN_LIBRARY=main) == [8, 5, 0]
    blas.unlink()
    code = "hide_installed(); result = refusal(loader.load, 8)"
    assert "Install cuBLAS" in run(code, CUDNN_GEN_LIBRARY=main)


# Older majors


@pytest.mark.parametrize(("major", "version"), [(7, [7, 6, 5]), (8, [8, 9, 7])])
def test_an_older_major_loads_beside_9(major, version):
    folder = older(major)
    code = f"result = use(loader.load({major})), use(loader.load(9))"
    assert run(code, CUDNN_GEN_LIBRARY=folder) == [
        [str(folder / f"libcudnn.so.{major}"), version],
        [str(WHEEL / MAIN), RELEASE],
    ]


def test_every_missing_sub_library_of_8_is_named(tmp_path):
    names = [path.name for path in older(8).glob("libcudnn_*.so.8")]
    assert len(names) == 6
    for i, name in enumerate(names):
        assert f"lacks {name}" in refused(links(tmp_path / str(i), older(8), [name]), 8)
