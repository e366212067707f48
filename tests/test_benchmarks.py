"""The parts of `make bench` that need no GPU: judging a job, and reporting."""

import math

import numpy as np
import pytest

from benchmarks.gpu import measures, report
from benchmarks.gpu.jobs.catalogue import JOBS
from benchmarks.gpu.jobs.comparison import compare
from benchmarks.gpu.jobs.worker import Run
from benchmarks.gpu.rows import WrongResult, attempt


def run(seconds_so_far, values=(3.0, 2.0, 1.0)):
    return Run(seconds_so_far, seconds_so_far[-1], [np.array(each) for each in values], 100, 200)


def job(name, ours):
    return {"job": name} | compare(JOBS[name], run([0.1, 0.2, ours]), run([1.0, 2.0, 4.0]))


def test_a_job_that_ends_ahead_can_have_been_behind():
    row = compare(JOBS["ragged_lstm"], run([0.5, 3.0, 3.5]), run([1.0, 2.0, 7.0]))
    assert (row["least margin (s)"], row["at batch"]) == (pytest.approx(-0.5), 2)


@pytest.mark.parametrize("name", ["ragged_lstm", "serving"])
@pytest.mark.parametrize("last", [1.5, math.nan])
def test_a_job_with_other_results_is_refused(name, last):
    with pytest.raises(WrongResult):
        compare(JOBS[name], run([1, 2, 3], (3.0, 2.0, last)), run([1, 2, 3]))


def test_a_failed_row_is_reported_beside_the_others():
    rows = [
        {"pass": "training", "torch": 8.0, "module": 1.0},
        {"pass": "training", "torch": 2.0, "module": 1.0},
        attempt({"pass": "training"}, lambda: 1 / 0),
    ]
    summary = report.summary({"ragged": rows})
    assert "| ragged RNNs, training (incomplete) | 4.00x | 2.00x |" in summary
    with pytest.raises(SystemExit, match="ragged: training, ZeroDivisionError"):
        report.exit_if_failed({"ragged": rows})


def test_a_later_file_replaces_only_the_jobs_that_it_has(tmp_path):
    report.store({"jobs": [job("ragged_lstm", 2.0), job("serving", 4.0)]}, "a GPU", tmp_path / "a")
    report.store({"jobs": [job("ragged_lstm", 1.0)]}, "a GPU", tmp_path / "b")
    results, title = report.load(tmp_path / each / "results.json" for each in "ab")
    assert title == "a GPU"
    assert [row["ours"] for row in results["jobs"]] == [1.0, 4.0]
    assert "| ragged_lstm | 3 | 4.00 | 1.00 | 4.00x |" in report.summary(results)


def test_the_chart_has_every_job_in_at_most_ten_bars():
    bars = [bar for group in measures.CHART.values() for bar in group]
    assert len(bars) <= 10
    for name in JOBS:
        assert sum(bar.section == "jobs" and bar.covers({"job": name}) for bar in bars) == 1
