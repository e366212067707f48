"""Times generating, importing and calling the bindings. Needs no GPU. `make bench-bindings`"""

import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

from cudnn_bindings import v9 as cudnn

RUNS = 9
CDEF = Path(cudnn.__file__).with_name("cudnn.cdef")


def generate(release: str) -> tuple[float, float]:
    """Seconds and peak megabytes of one `generate` into an empty folder, in a new process."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "cudnn_codegen", "generate", release, "--out", folder]
        start = time.perf_counter()
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if status or not Path(folder, "v9/_api.py").exists():
            raise SystemExit("generate failed")
    return seconds, usage.ru_maxrss / 1024


def in_new_process(statement: str, setup: str = "") -> float:
    program = f"import time\n{setup}\nt = time.perf_counter()\n{statement}\n"
    program += "print(time.perf_counter() - t)"
    return float(subprocess.check_output([sys.executable, "-c", program]))


def call_times() -> tuple[float, float]:
    """Nanoseconds for the wrapper and for the bare cffi call, interleaved."""
    x = cudnn.TensorDescriptor()
    names = {
        "wrapper": cudnn.set_tensor_4d_descriptor,
        "bare": cudnn.lib.cudnnSetTensor4dDescriptor,
        "x": x,
        "pointer": x.ptr,
        "nchw": cudnn.TensorFormat.NCHW,
        "float32": cudnn.DataType.FLOAT,
    }
    timers = [
        timeit.Timer(statement, globals=names)
        for statement in (
            "wrapper(x, nchw, float32, 2, 3, 4, 5)",
            "bare(pointer, 0, 0, 2, 3, 4, 5)",
        )
    ]
    for timer in timers:
        x.set_4d(cudnn.TensorFormat.NCHW, cudnn.DataType.HALF, 1, 1, 1, 1)
        timer.timeit(1)
        assert x.get_nd() == (cudnn.DataType.FLOAT, [2, 3, 4, 5], [60, 20, 5, 1])
    samples = [[timer.timeit(100_000) * 1e4 for timer in timers] for _ in range(RUNS)]
    wrapper, bare = map(statistics.median, zip(*samples, strict=True))
    return wrapper, bare


def main(release: str) -> None:
    # An installed package has its bytecode. These first runs write it, and fetch the headers.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    generate(release)
    in_new_process("import cudnn_bindings.v9")
    seconds, megabytes = map(
        statistics.median, zip(*(generate(release) for _ in range(RUNS)), strict=True)
    )
    inline = ("cffi.FFI().cdef(text)", f"import cffi; text = open({str(CDEF)!r}).read()")
    pairs = [
        (in_new_process("import cudnn_bindings.v9"), in_new_process(*inline)) for _ in range(RUNS)
    ]
    imported, parsed = map(statistics.median, zip(*pairs, strict=True))
    wrapper, bare = call_times()

    print(f"Python {platform.python_version()}, {platform.machine()}, medians of {RUNS}")
    print(f"generate {release}: {seconds:.2f} s (target 2), {megabytes:.0f} MB (target 200)")
    print(
        f"import v9: {imported * 1e3:.0f} ms, inline ffi.cdef: {parsed * 1e3:.0f} ms, "
        f"ratio {imported / parsed:.2f} (target 0.25)"
    )
    print(
        f"set_tensor_4d_descriptor: {wrapper:.0f} ns, bare cffi: {bare:.0f} ns, "
        f"ratio {wrapper / bare:.2f} (target 2)"
    )


if __name__ == "__main__":
    main(sys.argv[1])
