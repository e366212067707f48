"""A stand-in for NVIDIA's driver, built with gcc. Put its folder on LD_LIBRARY_PATH."""

import shutil
import subprocess

import pytest

# CUDA's runtime, which is compiled into cuDNN, gets every function through cuGetProcAddress.
_SOURCE = """
#include <string.h>
int starts;
int cuInit(int flags) { starts++; return STATUS; }
int cuDriverGetVersion(int *version) { *version = CUDA; return 0; }
int cuGetErrorName(int status, const char **name) { *name = "SOME_ERROR"; return 0; }

static const int capabilities[] = {CAPABILITIES}, gpus = sizeof capabilities / sizeof(int);
int cuDeviceGetCount(int *count) { *count = gpus; return 0; }
int cuDeviceGet(int *device, int index) { *device = index; return index < gpus ? 0 : 101; }
int cuDeviceGetName(char *name, int size, int device) { strcpy(name, "Test GPU"); return 0; }
int cuDeviceTotalMem_v2(unsigned long *bytes, int device) { *bytes = 24UL << 30; return 0; }
int cuDeviceGetAttribute(int *value, int which, int device) {
    *value = which == 75 ? capabilities[device] / 10 : capabilities[device] % 10;
    return 0;
}

static int unsupported(void) { return 801; }
int cuGetProcAddress_v2(const char *name, void **function, int version, long flags, int *found) {
    if (found) *found = 0;
    *function = !strcmp(name, "cuInit") ? (void *)cuInit
        : !strcmp(name, "cuDriverGetVersion") ? (void *)cuDriverGetVersion
        : !strcmp(name, "cuGetProcAddress") ? (void *)cuGetProcAddress_v2
        : (void *)unsupported;
    return 0;
}
"""

# An expression for a child process: how often CUDA has been started in it.
STARTS = "ctypes.c_int.in_dll(ctypes.CDLL('libcuda.so.1'), 'starts').value"


def fake_driver(folder, *, status=0, cuda=13000, capabilities=(86,), failing=()):
    """`status` is what cuInit returns, and each of `capabilities` is a GPU, as 86 for 8.6.

    `failing` names more functions to export, which all return an error.
    """
    if not shutil.which("gcc"):
        pytest.skip("needs gcc")
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / "libcuda.so.1"
    macros = {"STATUS": status, "CUDA": cuda, "CAPABILITIES": ",".join(map(str, capabilities))}
    command = ["gcc", "-shared", "-fPIC", f"-Wl,-soname,{path.name}", "-o", path, "-xc", "-"]
    command += [f"-D{name}={value}" for name, value in macros.items()]
    extra = [name for name in failing if f" {name}(" not in _SOURCE]
    source = _SOURCE + "".join(f"int {name}(void) {{ return 801; }}\n" for name in extra)
    subprocess.run(command, input=source, text=True, check=True)
    return path
