"""`make bench`: measures, and writes results.json, tables.md and chart.png into a folder."""

import argparse
import multiprocessing
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from importlib import import_module
from pathlib import Path

from . import report
from .machine import set_up
from .rows import Results
from .sections import IN_OWN_PROCESS, SECTIONS, measure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    parser.add_argument("--skip", nargs="+", choices=SECTIONS, default=[])
    arguments = parser.parse_args()
    sections = [each for each in arguments.only if each not in arguments.skip]
    os.environ["CUDNN_GEN_TUNING_CACHE"] = ""  # so that no run gains from an earlier one
    results: Results = {}
    title = set_up()

    # Slow work that times nothing runs side by side, and ends before any timing starts.
    spawn = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(mp_context=spawn) as pool:
        memory = pool.submit(measure, "memory") if "memory" in sections else None
        if "compile" in sections:
            resnet = import_module(".resnet", __package__)
            list(pool.map(resnet.compile_ahead, resnet.BATCHES))
        if "norms" in sections:
            norms = import_module(".row_norms", __package__)
            list(pool.map(norms.compile_ahead, norms.PROBLEMS))
        results |= {"memory": memory.result()} if memory else {}

    for section in sections:
        start = time.perf_counter()
        if section in IN_OWN_PROCESS:
            with ProcessPoolExecutor(1, spawn) as pool:
                results[section] = pool.submit(measure, section).result()
        results[section] = results.get(section) or measure(section)
        print(f"{section}: {time.perf_counter() - start:.0f} s", file=sys.stderr)
        report.store(results, title, arguments.folder)

    report.publish(results, title, arguments.folder)
    report.exit_if_failed(results)


if __name__ == "__main__":
    main()
