"""Runs some or all of the whole jobs, and prints their rows."""

import argparse
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .. import report
from ..machine import set_up
from ..rows import Results
from .catalogue import JOBS, SPEECH_BATCHES
from .runner import rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=JOBS, default=list(JOBS))
    parser.add_argument("--speech-batches", type=int, default=SPEECH_BATCHES, metavar="N")
    parser.add_argument("--out", type=Path, metavar="FOLDER", help="where to write results.json")
    arguments = parser.parse_args()
    if arguments.speech_batches < 1:
        parser.error("--speech-batches must be at least 1")
    results: Results = {"jobs": []}
    with ThreadPoolExecutor(1) as pool:
        title = pool.submit(set_up)  # it imports PyTorch while the jobs' processes do
        for row in rows(arguments.only, arguments.speech_batches):
            results["jobs"].append(row)
            if arguments.out:
                report.store(results, title.result(), arguments.out)
    print(title.result(), report.table(results["jobs"]), sep="\n\n")
    report.exit_if_failed(results)


if __name__ == "__main__":
    main()
