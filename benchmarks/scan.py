"""Times `cudnn-gen scan` on made-up projects, and on texts made to slow it. `make bench-scan`"""

import json
import platform
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from cudnn_codegen import _history
from cudnn_codegen._scan import scan_paths

RUNS = 5
FILE_LINES = 500
GONE = "cudnnRNNForwardInference"
SUFFIXES = ("h", "go", "rs", "jl", "pyx", "py")
# Each is repeated, in a file of each language, to see how the time grows with the length.
HOSTILE = (
    *("/* ", '"\\', "'", 'R"a(', 'r#"', '"""\\', "#= ", "(", "a", " ", "\n", "\\\n", "a.", "a = "),
    *("typedef ", "enum {", f"int {GONE}(", f"{GONE} ", f'f("{GONE}", ', f"\nint {GONE}() {{}}"),
    *(
        f"\n#if A\n{GONE}",
        f"\n#elif CUDNN_MAJOR < A\n{GONE}",
        f"\n#define A\n#if A\n{GONE}\n#endif",
    ),
    *(f"\nif cudnnGetVersion() < 9000: return\n{GONE}", "\nif (", "v = CUDNN_VERSION;"),
    *('#[cfg(feature = "cudnn8")]', "#[cfg(", "/* cudnn-gen: ignore */", '//\nimport "C"\n'),
    *("from cudnn_bindings import (", "cudnn_bindings.", "hasattr(a"),
    *("\n#if __has_include(<cudnn_ops.h>)", "#include <a/", "struct cudnnAlgorithmStruct ", "@a"),
    *("\n#ifndef A\n#define A A A\n#endif\n#if A\n" + GONE, "cudnn##", "import a, ", "a: "),
    *("\nfrom cudnn_bindings.v8 import *\nd = RNNDescriptor(", "d.set_padding_mode "),
)


def c_lines(rng: random.Random, names: list[str]) -> list[str]:
    if names and rng.random() < 0.02:
        test = rng.choice([f"CUDNN_VERSION >= {rng.randrange(7000, 8908)}", "AT_LEAST(8)", "FAST"])
        return [f"#if {test}", f"  CHECK({rng.choice(names)}(handle, &size));", "#endif"]
    if names and rng.random() < 0.1:
        return [f"  CHECK({rng.choice(names)}(handle, desc_{rng.randrange(99)}, &size));"]
    return rng.choices(
        [
            "  // The rows are padded, so that each starts on a boundary.",
            '  LOG(INFO) << "layer " << name << " is ready";',
            "  for (int i = 0; i < count; ++i) {",
            "    total += weights[i] * inputs[i + offset];",
            "  }",
            "",
        ],
        [2, 1, 2, 8, 2, 2],
    )


def python_lines(rng: random.Random, names: list[str]) -> list[str]:
    if names and rng.random() < 0.02:
        return ["    if lib.cudnnGetVersion() < 9000:", f"        lib.{rng.choice(names)}(handle)"]
    if names and rng.random() < 0.1:
        return [f"    check(lib.{rng.choice(names)}(handle, desc, size))"]
    return rng.choice(
        [
            ["def step(self, x):", '    """Runs one step."""'],
            ["    if x.size > limit:", "        x = x[:limit]  # the rest is padding"],
            ["    total = total + weights[i] * inputs[i + offset]"],
            ["    result = self.layer(x, total, training=False)", ""],
        ]
    )


def write_project(folder: Path, files: int, share: float) -> None:
    """Four files in five are C++ and the rest Python. `share` of them call cuDNN."""
    rng = random.Random(0)
    functions = [each.name for each in _history.api("8.9.7.29").functions]
    for index in range(files):
        names = functions if rng.random() < share else []
        suffix, make = ("py", python_lines) if index % 5 == 4 else ("cpp", c_lines)
        lines = ["#include <cudnn.h>" if names else ""]
        while len(lines) < FILE_LINES:
            lines += make(rng, names)
        (folder / f"f{index}.{suffix}").write_text("\n".join(lines) + "\n")
    (folder / "version.h").write_text("#define AT_LEAST(major) (CUDNN_MAJOR >= major)\n")


def time_command(files: int, share: float) -> tuple[float, int]:
    """Median seconds of the whole command, and how many findings it gave."""
    with tempfile.TemporaryDirectory() as folder:
        write_project(Path(folder), files, share)
        command = [sys.executable, "-m", "cudnn_codegen", "scan", folder, "--to", "9"]
        seconds = []
        for _ in range(RUNS):
            start = time.perf_counter()
            done = subprocess.run([*command, "--format", "json"], capture_output=True)
            seconds.append(time.perf_counter() - start)
            assert done.returncode == 1, done.stderr
    return statistics.median(seconds), len(json.loads(done.stdout)["findings"])


def time_text(piece: str, size: int) -> float:
    start_text = f"import cudnn_bindings.v8\n{GONE}(CUDNN_VERSION / 1000)\n#if 1\n"
    text = f"{start_text}{piece * (size // len(piece))} {GONE}\n"
    with tempfile.TemporaryDirectory() as folder:
        for suffix in SUFFIXES:
            Path(folder, f"a.{suffix}").write_text(text)
        start = time.process_time()
        scan_paths([Path(folder)], "9", warn=lambda message: None)
        return time.process_time() - start


def main() -> None:
    print(f"Python {platform.python_version()}, {platform.machine()}, medians of {RUNS}")
    for files, share in ((10, 1.0), (2000, 0.25), (2000, 1.0)):
        seconds, findings = time_command(files, share)
        project = f"{files * FILE_LINES:,} lines, cuDNN in {share:.0%} of files"
        print(f"{project}: {seconds:.2f} s, {findings:,} findings")
    time_text(GONE, 100)  # loads the history
    times = [(time_text(each, 200_000), time_text(each, 20_000), each) for each in HOSTILE]
    large, small, piece = max(times)
    print(f"slowest of {len(times)} hostile texts, {piece!r}, in {len(SUFFIXES)} languages:")
    print(f"  {small:.2f} s at 20 KB each, {large:.2f} s at 200 KB each")


if __name__ == "__main__":
    main()
