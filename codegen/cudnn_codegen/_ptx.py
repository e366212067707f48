"""Compiles CUDA sources to the PTX beside them, which any NVIDIA driver can run with no toolkit.

    python -m cudnn_codegen._ptx [--check] [--include FOLDER] FILE.cu ...

It takes the oldest compiler and GPU that cuDNN 9 supports, since PTX runs on all that is newer.
"""

import argparse
import ctypes
import re
from importlib import metadata
from pathlib import Path

_PACKAGE = "nvidia-cuda-nvrtc-cu11"
_OLDEST_PTX = "7.0"  # that of the first driver for CUDA 11; the kernels use nothing newer
_OPTIONS = (b"--gpu-architecture=compute_50", b"--std=c++17")


def compiled(source: Path, include: Path) -> str:
    folder = Path(str(metadata.distribution(_PACKAGE).locate_file("nvidia/cuda_nvrtc/lib")))
    ctypes.CDLL(str(next(folder.glob("libnvrtc-builtins.so*"))))  # the compiler opens it by name
    nvrtc, program = ctypes.CDLL(str(next(folder.glob("libnvrtc.so*")))), ctypes.c_void_p()

    def text(what: str) -> str:
        getattr(nvrtc, f"nvrtcGet{what}Size")(program, ctypes.byref(size := ctypes.c_size_t()))
        getattr(nvrtc, f"nvrtcGet{what}")(program, found := ctypes.create_string_buffer(size.value))
        return found.value.decode()

    arguments = (source.read_bytes(), source.name.encode(), 0, None, None)
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), *arguments)
    options = (ctypes.c_char_p * (len(_OPTIONS) + 1))(*_OPTIONS, b"-I" + bytes(include))
    if nvrtc.nvrtcCompileProgram(program, len(options), options):
        raise SystemExit(text("ProgramLog"))
    ptx = re.sub(r"\.version \S+", f".version {_OLDEST_PTX}", text("PTX"))
    lines = (re.sub("//.*", "", line).rstrip() for line in ptx.splitlines())
    heading = f"// Generated from {source.name} by `make generate`. Do not edit."
    return "\n".join([heading, *filter(None, lines), ""])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", type=Path, nargs="+")
    parser.add_argument("--include", type=Path, default=Path())
    parser.add_argument("--check", action="store_true")
    arguments = parser.parse_args()
    for source in arguments.sources:
        target, text = source.with_suffix(".ptx"), compiled(source, arguments.include)
        if not arguments.check:
            target.write_text(text, encoding="ascii")
        elif target.read_text(encoding="ascii") != text:
            raise SystemExit(f"{target} is out of date; run `make generate`")


if __name__ == "__main__":
    main()
