"""`make sweep`: compares every operation, on every engine, with float64.

Each problem is drawn from its own seed, so `--seed N --problems 1` repeats a failure.
"""

import argparse
import multiprocessing
import os
import secrets
import sys
import time
from collections import Counter
from multiprocessing.connection import wait

from tests.sweep import worker

_STUCK_SECONDS = 120


class Worker:
    """A process that runs one problem at a time. A crash or a hang fails only that problem."""

    def __init__(self, families):
        context = multiprocessing.get_context("spawn")
        self.pipe, theirs = context.Pipe()
        self.process = context.Process(target=worker.serve, args=(theirs, families), daemon=True)
        self.process.start()
        theirs.close()
        self.seed, self.since = None, time.monotonic()

    def give(self, seed):
        self.seed, self.since = seed, time.monotonic()
        self.pipe.send(seed)

    def report(self):
        try:
            if self.pipe.poll():
                return self.pipe.recv()
            fault = f"no answer in {_STUCK_SECONDS} s"
        except (EOFError, ConnectionError):
            self.process.join()
            fault = f"the process ended with status {self.process.exitcode}"
        if self.seed is None:
            sys.exit(f"error: a worker could not start: {fault}")
        return worker.Report("crashed", [fault], is_fatal=True)


def reports(seeds, seconds, processes, families):
    """Each problem's seed and report. The time counts from when the first worker is ready."""
    workers, seeds, deadline = [Worker(families) for _ in range(processes)], iter(seeds), None
    while workers:
        ready = wait([each.pipe for each in workers], timeout=1)
        for each in workers.copy():
            if each.pipe not in ready and time.monotonic() - each.since < _STUCK_SECONDS:
                continue
            report = each.report()
            if each.seed is not None:
                yield each.seed, report
            elif deadline is None:
                print(report, flush=True)  # the GPU and the library
                deadline = time.monotonic() + seconds
            has_time, is_fatal = (
                time.monotonic() < deadline,
                each.seed is not None and report.is_fatal,
            )
            if has_time and not is_fatal and (seed := next(seeds, None)) is not None:
                each.give(seed)
                continue
            each.process.kill()
            workers.remove(each)
            if has_time and is_fatal:
                workers.append(Worker(families))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**9), help="the first")
    parser.add_argument("--problems", type=int, default=5000)
    parser.add_argument("--seconds", type=float, default=600, help="starts no problem after that")
    parser.add_argument("--processes", type=int, default=min(os.cpu_count(), 16))
    parser.add_argument("--only", nargs="+", choices=worker.FAMILIES, default=[])
    given = parser.parse_args()
    seeds = range(given.seed, given.seed + given.problems)
    only = "".join(f" {each}" for each in ["--only", *given.only]) if given.only else ""
    print(f"seeds from {given.seed}", flush=True)

    totals, failed = {}, 0
    for seed, report in reports(seeds, given.seconds, min(given.processes, len(seeds)), given.only):
        totals.setdefault(report.operation, Counter()).update(report.counts, problems=1)
        if report.failures:
            failed += 1
            print(f'FAILED: make sweep SWEEP="--seed {seed} --problems 1{only}"')
            print(*report.failures, sep="\n", flush=True)

    columns = ("problems", "runs", "refused", "seconds")
    rows = {**dict(sorted(totals.items())), "all": sum(totals.values(), Counter())}
    print(f"\n{'':28}", *(f"{each:>9}" for each in columns))
    for name, counts in rows.items():
        print(f"{name:28}", *(f"{counts[each]:9.0f}" for each in columns))
    routes = {name: n for name, n in sorted(rows["all"].items()) if name not in columns}
    print(*(f"\n{count} RNN training runs took '{name}'" for name, count in routes.items()), sep="")
    print(f"\n{failed} of {rows['all']['problems']} problems failed")
    return int(bool(failed))


if __name__ == "__main__":
    sys.exit(main())
