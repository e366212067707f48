"""`make bench`: measures, and writes results.json, tables.md and chart.png into a folder."""

import argparse
import json
import multiprocessing
import os
import platform
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module, metadata
from pathlib import Path

from . import report
from .sections import SECTIONS, measure


def set_up() -> str:
    import torch

    from cudnn_bindings import v9

    frontend = metadata.version("nvidia-cudnn-frontend")
    version = v9.get_version()
    release = f"{version // 10_000}.{version // 100 % 100}.{version % 100}"
    return (
        f"{torch.cuda.get_device_name()}, cuDNN {release}, PyTorch {torch.__version__}, "
        f"cudnn-frontend {frontend}, Python {platform.python_version()}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)
    os.environ["CUDNN_GEN_TUNING_CACHE"] = ""  # so that first calls pay for tuning
    results: report.Results = {}
    title = set_up()

    # Slow work that times nothing runs side by side, and ends before any timing starts.
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        memory = pool.submit(measure, "memory") if "memory" in arguments.only else None
        if "resnet" in arguments.only:
            resnet = import_module(".resnet", __package__)
            list(pool.map(resnet.compile_ahead, resnet.BATCHES))
        results |= {"memory": memory.result()} if memory else {}

    for section in arguments.only:
        start = time.perf_counter()
        results[section] = results.get(section) or measure(section)
        print(f"{section}: {time.perf_counter() - start:.0f} s", file=sys.stderr)
        stored = {"format": 1, "set-up": title, "results": results}
        (arguments.folder / "results.json").write_text(json.dumps(stored, indent=1))

    tables = (f"## {name}\n\n{report.table(rows)}" for name, rows in results.items())
    (arguments.folder / "tables.md").write_text(
        "\n\n".join([title, report.summary(results), *tables])
    )
    report.draw(results, title, arguments.folder / "chart.png")
    print(title, report.summary(results), sep="\n\n")


if __name__ == "__main__":
    main()
