"""The folders in which libraries are kept on each platform."""

from __future__ import annotations

import os
import platform
import re
import sys
import sysconfig
from collections.abc import Iterable, Mapping
from pathlib import Path

from .binary import Binary
from .names import WINDOWS

_LINKER_CACHE = Path("/etc/ld.so.cache")

# Unlike Path's methods, these answer False for what the user may not read.
is_file = os.path.isfile
is_folder = os.path.isdir


def under_root(root: Path, machine: str = "", windows: bool = WINDOWS) -> list[Path]:
    """Where an archive, a wheel, a conda environment or an installer puts its libraries."""
    machine = (machine or _machine(windows)).lower()
    if windows:
        arch = "arm64" if machine == "arm64" else "x64"
        # NVIDIA's installer has one folder for each CUDA release, such as bin/12.9/x64.
        per_cuda = newest_first(entries(root / "bin", "[0-9]*"))
        folders = [root / "bin" / arch, root / "bin", root / "Library/bin", root / "lib"]
        folders += [each for folder in per_cuda for each in (folder / arch, folder)]
        return [root, *folders, root / "nvidia/cudnn/bin"]
    relative = ("lib", "lib64", f"lib/{machine}-linux-gnu", "nvidia/cudnn/lib")
    return [root, *(root / each for each in relative)]


def wheel_folders(windows: bool = WINDOWS) -> list[Path]:
    """NVIDIA's wheel, then PyTorch's, which on Windows carries its own cuDNN."""
    relative = ("nvidia/cudnn/bin" if windows else "nvidia/cudnn/lib", "torch/lib")
    return [site / each for each in relative for site in _import_folders()]


def cuda_wheel_folders(main: Path, cuda_major: int, windows: bool = WINDOWS) -> list[Path]:
    """The cuBLAS and NVRTC wheels: first those beside this cuDNN, then any that Python sees."""
    roots = [main.parent.parent.parent, *(site / "nvidia" for site in _import_folders())]
    leaves = ("bin", f"bin/{_machine(windows)}") if windows else ("lib",)
    packages = (f"cu{cuda_major}", "cublas", "cuda_nvrtc")
    return [root / package / leaf for root in roots for package in packages for leaf in leaves]


def conda_folders() -> list[Path]:
    """The environment that this Python runs in, then the activated one."""
    own = [sys.prefix] if Path(sys.prefix, "conda-meta").is_dir() else []
    prefixes = filter(None, [*own, os.environ.get("CONDA_PREFIX")])
    return [folder for prefix in prefixes for folder in under_root(Path(prefix))]


def system_folders(environ: Mapping[str, str] = os.environ, windows: bool = WINDOWS) -> list[Path]:
    """The linker's own folders, then the usual places of NVIDIA's installers."""
    folders = library_path(environ, windows)
    roots = [Path(environ[n]) for n in ("CUDNN_PATH", "CUDA_HOME", "CUDA_PATH") if environ.get(n)]
    if windows:
        programs = Path(environ.get("PROGRAMFILES", "C:/Program Files"))
        roots += newest_first(entries(programs / "NVIDIA/CUDNN", "v*"))
    else:
        folders += _cached_folders() + default_folders()
        roots += [Path("/usr/local/cuda"), Path("/usr/local")]
    return folders + [folder for root in roots for folder in under_root(root, windows=windows)]


def every_folder() -> list[Path]:
    """Where an install is looked for, in order. They need not exist."""
    return wheel_folders() + conda_folders() + system_folders()


def library_path(environ: Mapping[str, str] = os.environ, windows: bool = WINDOWS) -> list[Path]:
    name, separator = ("PATH", ";") if windows else ("LD_LIBRARY_PATH", ":")
    return [Path(entry) for entry in environ.get(name, "").split(separator) if entry]


def default_folders() -> list[Path]:
    """Where the Linux linker looks last, by file name and not through its cache."""
    leaves = (f"lib/{platform.machine()}-linux-gnu", "lib64", "lib")
    return [Path(root, leaf) for leaf in leaves for root in ("/usr", "/")]


def searched_first_by(binary: Binary) -> list[Path]:
    """Where a `dlopen` made by this library looks before it tries the system."""
    return [*(() if binary.runpath else binary.rpath), *library_path(), *binary.runpath]


def searched_by(binary: Binary) -> list[Path]:
    """Everywhere that a `dlopen` made by this library looks."""
    return searched_first_by(binary) + ([] if WINDOWS else _cached_folders() + default_folders())


def entries(folder: Path, pattern: str) -> list[Path]:
    """The matches in a folder, sorted; none if the folder is missing or unreadable."""
    try:
        return sorted(folder.glob(pattern))
    except (OSError, ValueError):
        return []


def newest_first(paths: Iterable[Path]) -> list[Path]:
    return sorted(paths, key=lambda p: [int(n) for n in re.findall(r"\d+", p.name)], reverse=True)


def same_file(one: Path, other: Path) -> bool:
    try:
        return one.samefile(other)
    except OSError:
        return one == other


def _machine(windows: bool) -> str:
    """Python's own processor. Windows on Arm also runs x64 programs, which need x64 libraries."""
    if windows:
        return "arm64" if sysconfig.get_platform() == "win-arm64" else "x86_64"
    return platform.machine()


def _import_folders() -> list[Path]:
    return [Path(entry) for entry in sys.path if isinstance(entry, str)]


def _cached_folders() -> list[Path]:
    """Folders with cuDNN or cuBLAS that `ldconfig` knows. Its cache holds plain strings."""
    try:
        names = _LINKER_CACHE.read_bytes().split(b"\0")
    except OSError:
        return []
    paths = (Path(os.fsdecode(n)) for n in names if b"/libcudnn" in n or b"/libcublas" in n)
    return list(dict.fromkeys(path.parent for path in paths if path.is_absolute()))
