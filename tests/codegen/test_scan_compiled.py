"""Compiled code: small binaries against `nm` and `objdump`, wheels, and damaged files."""

import json
import random
import re
import shutil
import struct
import subprocess
import sys
import zipfile

import pytest

from cudnn_codegen import _history
from cudnn_codegen._errors import CodegenError
from cudnn_codegen._scan.findings import Grade
from cudnn_codegen._scan.report.json_report import as_json
from cudnn_codegen._scan.report.text import as_text
from tests.codegen.scan_support import GONE, scan, spans

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or not shutil.which("gcc"), reason="needs gcc and binutils"
)
EIGHT = sorted(each.name for each in _history.api("8.9.7.29").functions)
NINE = {each.name for each in _history.api("9.1.0.70").functions}
REMOVED = ("function-removed", GONE, "breaking")


def gcc(output, source, *options):
    output.parent.mkdir(parents=True, exist_ok=True)
    command = ["gcc", "-w", "-fPIC", "-o", output, "-xc", "-", "-xnone", *options]
    subprocess.run(command, input=source.replace("GONE", GONE), text=True, check=True)
    return output


def calling(*names):
    declarations = "".join(f"void {each}(void);" for each in names)
    return f"{declarations} int main(void) {{ {''.join(f'{each}();' for each in names)} }}"


def stand_in(folder, soname, names=(GONE, "cudnnCreate"), version=None):
    """A library to link to. cuDNN's own gives each symbol its soname for a version."""
    options = ["-shared", f"-Wl,-soname,{soname}"]
    if version:
        (folder / "versions").write_text(f"{version} {{ global: *; }};")
        options.append(f"-Wl,--version-script={folder / 'versions'}")
    return gcc(folder / soname, "".join(f"void {each}(void) {{}}" for each in names), *options)


@pytest.fixture(scope="module")
def cudnn(tmp_path_factory):
    names = [*EIGHT, "cudnnFromTheFuture"]
    return stand_in(tmp_path_factory.mktemp("cudnn"), "libcudnn.so.8", names, "libcudnn.so.8")


@pytest.fixture(scope="module")
def user(tmp_path_factory, cudnn):
    path = tmp_path_factory.mktemp("user") / "user.so"
    return gcc(path, calling(GONE, "cudnnCreate"), "-shared", cudnn).read_bytes()


def found(result):
    return {(e.rule, e.symbol, e.grade) for e in result.findings if not e.is_deprecation}


def mismatch(library="libcudnn.so.8"):
    return ("library-mismatch", library, "breaking")


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("libuser.so.1.2", ["-shared"]),
        ("user.cpython-311-x86_64-linux-gnu.so", ["-shared", "-s", "-Wl,--hash-style=sysv"]),
        ("program", ["-s"]),
        ("program.v2", ["-no-pie", "-g"]),
    ],
)
def test_imports_are_those_of_nm(tmp_path, cudnn, name, options):
    source = calling(*random.Random(name).sample(EIGHT, 60))
    path = gcc(tmp_path / "bin" / name, source, *options, cudnn)
    listed = subprocess.check_output(["nm", "-D", path], text=True)
    imports = sorted(re.findall(r" U (cudnn\w+)", listed))
    document = json.loads(as_json(scan(tmp_path, {}, "9.1.0")))
    libraries = [{"name": "libcudnn.so.8", "major": 8}]
    assert document["binaries"] == [{"path": str(path), "libraries": libraries, "imports": imports}]
    breaking = {each["symbol"] for each in document["findings"] if each["breaking"]}
    assert breaking == {"libcudnn.so.8", *imports} - NINE
    assert len(breaking) > 3
    assert not scan(tmp_path, {}, "8.9.7").fails_on(Grade.GUARDED)


@pytest.mark.parametrize(
    "soname", ["libcudnn.so.8", "libcudnn-1a2b3c4d.so.8.9.7", "libcudnn_ops_infer.so.8"]
)
def test_another_major_breaks_though_every_import_is_there(tmp_path, soname):
    gcc(tmp_path / "a.so", calling("cudnnCreate"), "-shared", stand_in(tmp_path, soname))
    result = scan(tmp_path, {})
    assert found(result) == {mismatch(soname)}
    assert spans(result.supported) == [("8.0.5", "8.9.7")]
    text = as_text(result, show_deprecated=False)
    assert f"a.so: linked to cuDNN 8 ({soname}), 1 import\n" in text
    assert "1 file of cuDNN itself" in text


def test_a_library_that_leaves_linking_to_its_host(tmp_path):
    gcc(tmp_path / "a.so", calling(GONE, "cudnnHelperOfOurs"), "-shared")
    assert found(scan(tmp_path, {})) == {REMOVED}


def test_an_import_from_the_projects_own_shim_is_not_cudnns(tmp_path):
    shim = stand_in(tmp_path, "libcudnn_compat.so.1", [GONE], "COMPAT")
    gcc(tmp_path / "a.so", calling(GONE), "-shared", shim)
    result = scan(tmp_path, {})
    assert (result.files, result.findings, result.supported) == (2, (), ())


def test_weak_and_unknown_imports(tmp_path, cudnn):
    source = "#pragma weak GONE\n" + calling(GONE, "cudnnFromTheFuture")
    gcc(tmp_path / "a.so", source, "-shared", cudnn)
    assert found(scan(tmp_path, {})) == {
        mismatch(),
        ("function-removed", GONE, "warning"),
        ("import-unknown", "cudnnFromTheFuture", "guarded"),
    }


@pytest.mark.parametrize(
    ("source", "options", "also"),
    [
        ('int main() { dlsym(0, "GONE"); }', ["-s"], {("function-removed", GONE, "warning")}),
        ('int main() { dlopen("libcudnn.so.8", 1); }', ["-s"], set()),
        ("void cudnnCreate() {} void GONE() {} int main() {}", [], set()),
        ("void cudnnCreate() {} void GONE() {}", ["-shared", "-s"], set()),
    ],
)
def test_what_cannot_be_seen_gets_no_all_clear(tmp_path, source, options, also):
    gcc(tmp_path / "program", f"#include <dlfcn.h>\n{source}", *options, "-ldl")
    result = scan(tmp_path, {})
    assert found(result) == {("imports-hidden", "cuDNN", "guarded"), *also}
    assert result.supported == ()


def test_prose_about_cudnn_is_no_use(tmp_path):
    gcc(tmp_path / "program", 'int main() { puts("built without cudnn; see GONE"); }')
    result = scan(tmp_path, {})
    assert (result.files, result.uses_cudnn) == (1, False)


def portable_executable(imports, delayed=None):
    """A 64-bit DLL with one section. Each argument maps a library to names or ordinals."""
    base, data = 0x1000, bytearray(16)

    def put(piece):
        data.extend(bytes(-len(data) % 8))
        data.extend(piece)
        return base + len(data) - len(piece)

    directories = [(0, 0)] * 16
    for index, libraries in ((1, imports), (13, delayed or {})):
        rows = []
        for library, names in libraries.items():
            slots = [2**63 | e if isinstance(e, int) else put(f"\0\0{e}\0".encode()) for e in names]
            table = struct.pack(f"<{len(slots) + 1}Q", *slots, 0)
            lookup, addresses, name = put(table), put(table), put(f"{library}\0".encode())
            usual = struct.pack("<5I", lookup, 0, 0, name, addresses)
            late = struct.pack("<8I", 1, name, base, addresses, lookup, 0, 0, 0)
            rows.append(usual if index == 1 else late)
        if rows:
            whole = b"".join([*rows, bytes(len(rows[0]))])
            directories[index] = put(whole), len(whole)
    data.extend(bytes(0x1000 - len(data) % 0x1000))
    size = len(data)
    head = b"MZ\x90".ljust(60, b"\0") + struct.pack("<I", 64) + b"PE\0\0"
    head += struct.pack("<HHIIIHH", 0x8664, 1, 0, 0, 0, 240, 0x2022)
    head += struct.pack("<H22xQII16xIIIH38xI", 0x20B, 2**32, base, 512, base + size, 512, 0, 2, 16)
    head += b"".join(struct.pack("<II", *each) for each in directories)
    head += struct.pack("<8s4I12xI", b".rdata", size, base, size, 512, 0x40000040)
    return head.ljust(512, b"\0") + bytes(data)


@pytest.mark.parametrize("library", ["cudnn64_8.dll", "CUDNN64_8-0123456789abcdef.DLL"])
def test_windows_imports_are_those_of_objdump(tmp_path, library):
    many = [f"other{each}" for each in range(5000)]  # past the point where pefile would stop
    dll = portable_executable({"big.dll": many, library: random.Random(0).sample(EIGHT, 60)})
    result = scan(tmp_path, {"a.pyd": dll}, "9.1.0")
    listed = subprocess.run(["objdump", "-p", tmp_path / "a.pyd"], capture_output=True, text=True)
    if listed.returncode:
        pytest.skip("this objdump does not read PE files for x86-64")
    imports = sorted(re.findall(r"\b(cudnn[A-Z]\w+)", listed.stdout))
    assert len(imports) == 60
    assert [each.name for each in result.binaries[0].imports] == imports
    assert {each.symbol for each in result.findings if each.breaking} == {library, *imports} - NINE


def test_delay_loaded_and_ordinal_imports(tmp_path):
    dll = portable_executable({"shim.dll": ["cudnnRNNBackwardData"]}, {"cudnn64_9.dll": [GONE, 7]})
    result = scan(tmp_path, {"a.dll": dll})
    assert found(result) == {REMOVED, ("import-unknown", "#7", "guarded")}
    assert "delay-loaded" in result.findings[-1].message


def write_wheel(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as wheel:
        for name, content in members.items():
            wheel.writestr(name, content)


def test_a_wheel(tmp_path, cudnn, user):
    members = {
        "a/_core.so": user,
        "a/tests/_core.so": user,
        "a-1.data/scripts/tool": user,
        "a/raw.py": f"\nlib.{GONE}()",
        "a/include/a.h": f"{GONE}();",
        "a.libs/libcudnn-0a1b2c3d.so.8": cudnn.read_bytes(),
        "a/cut.so": user[:5000],
    }
    wheel = tmp_path / "a-1-py3-none-any.whl"
    write_wheel(wheel, members)
    result = scan(tmp_path, {}, excludes=["tests"])
    assert [(each.path, each.line) for each in result.findings if each.symbol == GONE] == [
        (f"{wheel}/a-1.data/scripts/tool", 0),
        (f"{wheel}/a/_core.so", 0),
        (f"{wheel}/a/raw.py", 2),
    ]
    assert [each.path for each in result.coverage.skipped] == [f"{wheel}/a/cut.so"]
    assert list(tmp_path.iterdir()) == [wheel]


@pytest.mark.parametrize("name", ["a.so", "a.dll", "a.whl"])
def test_damage_is_told_and_never_passes(tmp_path, user, name):
    write_wheel(tmp_path / "whole.zip", {"a.so": user})
    whole = {
        "a.so": user,
        "a.dll": portable_executable({"cudnn64_8.dll": [GONE]}),
        "a.whl": (tmp_path / "whole.zip").read_bytes(),
    }[name]
    rng = random.Random(0)
    for length in (0, 3, *rng.sample(range(len(whole) - 1), 15)):
        with pytest.raises(CodegenError, match="no sources or binaries"):
            scan(tmp_path, {name: whole[:length]})
    skipped = 0
    for _ in range(60):
        damaged = bytearray(whole)
        for _ in range(10):  # the headers are at either end
            damaged[rng.randrange(-700, 700)] = rng.randrange(256)
        result = scan(tmp_path / "more", {name: bytes(damaged), "b.c": ""})
        skipped += len(result.coverage.skipped)
        assert result.files + len(result.coverage.skipped) == 2 or name == "a.whl"
    assert skipped


def test_a_static_library_is_named_as_unread(tmp_path):
    subprocess.run(["ar", "rc", tmp_path / "a.a", gcc(tmp_path / "a.o", calling(GONE), "-c")])
    result = scan(tmp_path, {"b.c": ""})
    assert [each.path for each in result.coverage.skipped] == [str(tmp_path / "a.a")]


def test_a_library_with_letters_in_its_version(tmp_path, user):
    result = scan(tmp_path, {"libuser.so.2.0-rc1": user, "libuser.so.2.sha256": "0123"})
    assert (found(result), result.coverage.has_gaps) == ({REMOVED, mismatch()}, False)
