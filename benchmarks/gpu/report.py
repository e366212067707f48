"""Writes tables.md and chart.png from stored results. It needs no GPU and no PyTorch."""

import argparse
import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from . import chart, measures
from .rows import Results, Row

_FORMAT = 1


def store(results: Results, title: str, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    stored = {"format": _FORMAT, "set-up": title, "results": results}
    (folder / "results.json").write_text(json.dumps(stored, indent=1))


def load(paths: Iterable[Path]) -> tuple[Results, str]:
    """A later file's sections replace an earlier one's, and its jobs do so one by one."""
    results: Results = {}
    titles = {}
    for path in paths:
        stored = json.loads(path.read_text())
        sections = stored["results"]
        if "jobs" in sections:
            earlier = [row for row in results.get("jobs", []) if "job" in row]
            jobs = {row.get("job"): row for row in earlier + sections["jobs"]}
            sections["jobs"] = list(jobs.values())
        results |= sections
        titles[stored["set-up"]] = None
    return results, "\n".join(titles)


def table(rows: list[Row]) -> str:
    """Lists are left out, and a traceback is cut to its last line."""

    def cell(value: Any) -> str:
        if not isinstance(value, float):
            return str(value).strip().rpartition("\n")[2]
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.{1 if abs(value) >= 5 else 2}f}"

    keys = (key for row in rows for key, value in row.items() if not isinstance(value, list))
    columns = list(dict.fromkeys(keys))
    lines = [
        columns,
        ["---"] * len(columns),
        *([cell(row.get(key, "")) for key in columns] for row in rows),
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _job(row: Row) -> Row:
    if "failure" in row:
        return row
    return {
        "job": row["job"],
        "batches": row["batches"],
        "torch.nn (s)": row["torch"],
        "ours (s)": row["ours"],
        "speed-up": f"{row['torch'] / row['ours']:.2f}x",
        "least margin (s)": f"{row['least margin (s)']:+.2f}",
        "peak memory": f"{row['peak memory']:.2f}x",
        "peak reserved": f"{row['peak reserved']:.2f}x",
    }


def summary(results: Results) -> str:
    speedups = [
        {
            "measure": each.name,
            "speed-up": f"{each.mean:.2f}x",
            "worst row": f"{each.worst:.2f}x" if each.count > 1 else "",
        }
        for each in measures.speedups(results, measures.SUMMARY)
    ]
    jobs, memory = list(map(_job, results.get("jobs", []))), list(measures.peak_memory(results))
    return "\n\n".join(table(rows) for rows in (jobs, speedups, memory) if rows)


def publish(results: Results, title: str, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    head = f"{title}\n\n{summary(results)}"
    tables = (f"## {name}\n\n{table(rows)}" for name, rows in results.items())
    (folder / "tables.md").write_text("\n\n".join([head, *tables]) + "\n", encoding="utf-8")
    print(head)
    chart.draw(results, title, folder / "chart.png")


def exit_if_failed(results: Results) -> None:
    lines = [
        f"{section}: {', '.join(str(value).strip().splitlines()[-1] for value in row.values())}"
        for section, rows in results.items()
        for row in rows
        if "failure" in row
    ]
    if lines:
        raise SystemExit("\n".join(["These failed, and their tracebacks are above:", *lines]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="where to write them")
    parser.add_argument("results", type=Path, nargs="+", help="results.json files, oldest first")
    arguments = parser.parse_args()
    publish(*load(arguments.results), arguments.folder)


if __name__ == "__main__":
    main()
