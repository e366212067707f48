"""cuDNN's real heuristics, for an H200 that is not there.

They need a driver, cuBLAS and NVRTC to be loaded, but not to work. Stubs of those cannot be
unloaded, so use this only in a process of its own, and before cuDNN is loaded.
"""

import ctypes
import json
import subprocess
from functools import cache

from tests.bindings.drivers import fake_driver

from .gpu import Engine

# As cuDNN 9.19 saved them on that GPU, and the bus width, which later releases want too.
_PROPERTIES = {
    "deviceName": "NVIDIA H200",
    "deviceVer": 900,
    "driverVer": 13000,
    "cudaDeviceId": 0,
    "pciDeviceId": 6,
    "isTccDriver": 0,
    "supportCoopLaunch": 1,
    "multiProcessorCount": 132,
    "warpSize": 32,
    "maxGridSize": [2147483647, 65535, 65535],
    "maxBlockSize": [1024, 1024, 64],
    "maxCtasPerSM": 32,
    "maxThreadsPerBlock": 1024,
    "maxThreadsPerSM": 2048,
    "regsPerBlock": 65536,
    "maxRegistersPerSM": 65536,
    "maxSharedMemoryPerBlock": 49152,
    "maxSharedMemoryPerBlockOptin": 232448,
    "reservedSharedMemoryPerBlock": 1024,
    "totalGlobalMem": 150109880320,
    "l2CacheSize": 62914560,
    "smClockRateKHz": 1980000,
    "memClockRateKHz": 3201000,
    "memoryBusWidth": 6016,
}
# cuDNN offers no engine that compiles unless it finds all of these.
_DRIVER_FUNCTIONS = """
    cuCtxGetCurrent cuCtxGetLimit cuCtxPopCurrent cuCtxPushCurrent cuGetErrorString
    cuKernelGetAttribute cuKernelGetFunction cuKernelSetAttribute cuLaunchCooperativeKernel
    cuLaunchKernel cuLaunchKernelEx cuLibraryGetKernel cuLibraryLoadData cuLibraryLoadFromFile
    cuLibraryUnload cuLinkAddData cuLinkComplete cuLinkCreate cuLinkDestroy
    cuOccupancyMaxPotentialClusterSize cuStreamGetCtx
"""
_TOOLKIT = """
    long cublasLtGetVersion(void) { return MAJOR * 10000 + 901; }
    int cublasLtCreate(void) { return 1; }
    int nvrtcVersion(int *major, int *minor) { *major = MAJOR; *minor = 9; return 0; }
"""


def load_stubs(folder):
    ctypes.CDLL(str(fake_driver(folder, capabilities=(90,), failing=_DRIVER_FUNCTIONS.split())))
    for major in (12, 13):
        for stem in ("cublasLt", "nvrtc"):
            path = folder / f"lib{stem}.so.{major}"
            flags = ["-shared", "-fPIC", f"-DMAJOR={major}", f"-Wl,-soname,{path.name}"]
            subprocess.run(
                ["gcc", *flags, "-o", path, "-xc", "-"], input=_TOOLKIT, text=True, check=True
            )
            ctypes.CDLL(str(path))


def heuristics(graph, mode, counts=(None,)):
    """For `Gpu.heuristics`. It asks for each of `counts` in turn, and takes what is new."""
    from cudnn_bindings import v9 as cudnn

    real = cudnn.backend.EngineHeuristics.real(
        mode=cudnn.BackendHeurMode[mode],
        operation_graph=graph.descriptor,
        device_properties=_device(cudnn),
    )
    results, configs = (
        (cudnn.CUDNN_ATTR_ENGINEHEUR_RESULTS, cudnn.CUDNN_TYPE_BACKEND_DESCRIPTOR),
        [],
    )
    for count in counts:
        configs += real.get(*results, count)[len(configs) :]
        if len(configs) != count:
            break
    return [
        Engine(
            (engine := each.engine).global_index,
            tuple((knob.knob_type.name, knob.knob_value) for knob in each.knob_choices),
            tuple(note.name for note in engine.numerical_note),
            cudnn.BackendBehaviorNote.RUNTIME_COMPILATION in engine.behavior_note,
            each.workspace_size,
        )
        for each in configs
    ]


@cache
def _device(cudnn):
    return cudnn.backend.DeviceProperties(json_representation=json.dumps(_PROPERTIES))
