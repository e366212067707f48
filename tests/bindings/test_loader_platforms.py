"""The loader's pure parts, which include all that differs on Windows."""

from fnmatch import fnmatch
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cudnn_bindings._runtime.loader import folders, names, split_version
from cudnn_bindings._runtime.loader.binary import read_binary

quick = settings(derandomize=True, max_examples=100, deadline=None, database=None)


@pytest.mark.parametrize(
    ("number", "version"),
    [
        (90100, (9, 1, 0)),
        (91002, (9, 10, 2)),
        (90000, (9, 0, 0)),
        (7605, (7, 6, 5)),
        (8907, (8, 9, 7)),
        (100201, (10, 2, 1)),
    ],
)
def test_split_version(number, version):
    assert split_version(number) == version


@quick
@given(st.integers(5, 20), st.integers(0, 99), st.integers(0, 99))
def test_split_version_inverts_the_headers_formula(major, minor, patch):
    scale, minor = (10000, minor) if major >= 9 else (1000, minor % 10)
    assert split_version(major * scale + minor * 100 + patch) == (major, minor, patch)


@pytest.mark.parametrize(
    ("major", "part", "windows", "name"),
    [
        (9, "", False, "libcudnn.so.9"),
        (8, "ops_infer", False, "libcudnn_ops_infer.so.8"),
        (7, "", True, "cudnn64_7.dll"),
        (9, "engines_tensor_ir", True, "cudnn_engines_tensor_ir64_9.dll"),
    ],
)
def test_file_names(major, part, windows, name):
    assert names.file_name(major, part, windows) == name
    assert names.parse_name(name, windows) == names.FileName(part, major)
    assert names.parse_name(name, not windows) is None


def test_other_spellings():
    assert names.parse_name("CUDNN64_9.DLL", True) == names.FileName("", 9)
    assert names.parse_name("libcudnn.so.9.10.2", False) == names.FileName("", 9, (9, 10, 2))
    for name in ("libcudnn.so", "libcudnn_static_v9.a", "libcudnn.so.9.bak", "libcudnn.so.9.1.0~"):
        assert names.parse_name(name, False) is None


@pytest.mark.parametrize(
    ("stem", "cuda", "windows", "name"),
    [
        ("cublasLt", 12, True, "cublasLt64_12.dll"),
        ("nvrtc", 13, True, "nvrtc64_130_0.dll"),
        ("nvrtc", 11, False, "libnvrtc.so.11.2"),
    ],
)
def test_cuda_names(stem, cuda, windows, name):
    assert fnmatch(name, names.cuda_pattern(stem, cuda, windows))
    assert not fnmatch(name, names.cuda_pattern(stem, cuda + 1, windows))


def test_a_dll_names_its_parts(tmp_path):
    dll = tmp_path / "cudnn64_9.dll"
    dll.write_bytes(b"MZ\0cudnn_ops64_9.dll\0cudnn_version_9\0cudnn_engines_x64_9.dll\0zlib.dll\0")
    assert read_binary(dll, find_parts=True).parts == ("engines_x", "ops")


def test_windows_installer_folders_come_newest_first(tmp_path, monkeypatch):
    monkeypatch.setattr("sysconfig.get_platform", lambda: "win-amd64")
    base = tmp_path / "NVIDIA/CUDNN"
    places = ["v9.10/bin/13.0/x64", "v9.10/bin/12.9", "v9.8/bin/12.8"]
    for place in places:
        (base / place).mkdir(parents=True)
    environ = {"PATH": "first;;second", "PROGRAMFILES": str(tmp_path)}
    found = folders.system_folders(environ, windows=True)
    assert found[:2] == [Path("first"), Path("second")]
    wanted = [base / place for place in places]
    assert [folder for folder in found if folder in wanted] == wanted


def test_windows_wheel_and_conda_folders(tmp_path, monkeypatch):
    monkeypatch.setattr("sys.path", [str(tmp_path)])
    assert folders.wheel_folders(True) == [tmp_path / "nvidia/cudnn/bin", tmp_path / "torch/lib"]
    assert tmp_path / "Library/bin" in folders.under_root(tmp_path, "AMD64", True)
    assert tmp_path / "bin/x64" not in folders.under_root(tmp_path, "ARM64", True)


@pytest.mark.parametrize(
    ("python", "cudnn", "cuda"), [("win-arm64", "arm64", "arm64"), ("win-amd64", "x64", "x86_64")]
)
def test_windows_on_arm_follows_pythons_own_processor(tmp_path, monkeypatch, python, cudnn, cuda):
    monkeypatch.setattr("platform.machine", lambda: "ARM64")
    monkeypatch.setattr("sysconfig.get_platform", lambda: python)
    main = tmp_path / "nvidia/cudnn/bin/cudnn64_9.dll"
    found = folders.under_root(tmp_path, windows=True) + folders.cuda_wheel_folders(main, 13, True)
    assert {tmp_path / "bin" / cudnn, tmp_path / "nvidia/cu13/bin" / cuda} <= set(found)
    assert {each.name for each in found} & {"arm64", "x64", "x86_64"} == {cudnn, cuda}


@quick
@given(st.binary(max_size=300))
def test_a_damaged_elf_file_is_a_value_error(tmp_path_factory, tail):
    path = tmp_path_factory.getbasetemp() / "damaged.so"
    path.write_bytes(b"\x7fELF\x02\x01" + tail)
    with pytest.raises(ValueError, match="damaged"):
        read_binary(path, find_parts=True)
