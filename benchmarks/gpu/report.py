"""Turns the results into Markdown tables and a chart."""

from collections.abc import Iterator
from pathlib import Path
from statistics import geometric_mean
from typing import Any, NamedTuple

Results = dict[str, list[dict[str, Any]]]


class Measure(NamedTuple):
    """The rival's time over ours: the geometric mean over some rows, and the worst row."""

    name: str
    speedup: float
    worst: float
    target: float | None
    worst_target: float | None

    @property
    def is_met(self) -> bool:
        return self.speedup >= (self.target or 0) and self.worst >= (self.worst_target or 0)


LEVEL = 0.98
# name, section, which rows, the rival, ours, the target speed-up, the target for the worst row
MEASURES: list[tuple[str, str, dict[str, Any], str, str, float | None, float | None]] = [
    ("host: planned conv", "host", {"operation": "conv"}, "torch", "planned", 1 / 0.65, None),
    (
        "host: planned conv, vs cudnn-frontend",
        "host",
        {"operation": "conv"},
        "frontend",
        "planned",
        1 / 0.65,
        None,
    ),
    ("host: cg.conv", "host", {"operation": "conv"}, "torch", "ours", 1, None),
    ("host: cg.conv on CuPy arrays", "host", {"operation": "conv"}, "torch", "ours, CuPy", 1, None),
    ("host: batch_norm_train", "host", {"operation": "batch norm"}, "torch", "ours", 1 / 0.9, None),
    ("host: planned softmax", "host", {"operation": "softmax"}, "torch", "planned", 1, None),
    (
        "conv, autotuned, vs PyTorch's best",
        "conv",
        {},
        "torch, best",
        "ours, autotune",
        1 / 1.02,
        1 / 1.1,
    ),
    ("conv, by heuristics in both", "conv", {}, "torch", "ours", None, None),
    ("conv + bias + ReLU", "fused", {}, "torch", "ours", 1.9, None),
    (
        "conv + bias + ReLU, vs PyTorch's fused call",
        "fused",
        {},
        "torch, fused",
        "ours",
        LEVEL,
        None,
    ),
    ("conv + bias + ReLU, vs cudnn-frontend", "fused", {}, "frontend", "ours", LEVEL, None),
    ("batch norm, float16", "batch_norm", {"dtype": "float16"}, "torch", "ours", LEVEL, None),
    ("batch norm, bfloat16", "batch_norm", {"dtype": "bfloat16"}, "torch", "ours", 1.8, None),
    ("softmax", "softmax", {}, "torch", "ours", None, None),
    *(
        (
            f"ResNet-50, batch {n}, both as graphs",
            "resnet",
            {"batch": n},
            "torch",
            "ours",
            1.5,
            None,
        )
        for n in (1, 64)
    ),
    *(
        (
            f"ResNet-50, batch {n}, vs torch.compile",
            "resnet",
            {"batch": n},
            "torch.compile",
            "ours",
            None,
            None,
        )
        for n in (1, 64)
    ),
    *(
        (
            f"{cell.upper()} {step}{suffix}",
            "rnn",
            {"cell": cell, "pass": step},
            "torch",
            ours,
            *targets,
        )
        for cell in ("lstm", "gru")
        for step, target in (("inference", 2.2), ("training", 2.5))
        for suffix, ours, targets in (
            ("", "ours", (target, 0.95)),
            (", as a module", "module", (2.0, None)),
        )
    ),
    ("LSTM inference, captured, vs eager", "captured", {}, "torch", "ours", 2.8, None),
    ("LSTM inference, both captured", "captured", {}, "torch, captured", "ours", None, None),
]


def measures(results: Results) -> Iterator[Measure]:
    for name, section, which, rival, ours, target, worst_target in MEASURES:
        rows = [row for row in results.get(section, []) if which.items() <= row.items()]
        if speedups := [row[rival] / row[ours] for row in rows]:
            yield Measure(name, geometric_mean(speedups), min(speedups), target, worst_target)


def table(rows: list[dict[str, Any]]) -> str:
    def cell(value: Any) -> str:
        if not isinstance(value, float):
            return str(value)
        return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.{1 if abs(value) >= 5 else 2}f}"

    columns = list(dict.fromkeys(key for row in rows for key in row))
    lines = [
        columns,
        ["---"] * len(columns),
        *([cell(row.get(key, "")) for key in columns] for row in rows),
    ]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def summary(results: Results) -> str:
    return table(
        [
            {
                "measure": each.name,
                "speed-up": f"{each.speedup:.2f}x",
                "worst row": f"{each.worst:.2f}x" if each.worst != each.speedup else "",
                "target": " and ".join(f"{t:.2f}x" for t in (each.target, each.worst_target) if t),
                "met": "" if each.target is None else "yes" if each.is_met else "**no**",
            }
            for each in measures(results)
        ]
    )


def draw(results: Results, title: str, path: Path) -> None:
    from matplotlib.figure import Figure

    shown = list(measures(results))[::-1]
    figure = Figure(figsize=(9, 1 + 0.27 * len(shown)), layout="constrained")
    axes = figure.subplots()
    colours = ["#2a7f62" if each.speedup >= LEVEL else "#c2553a" for each in shown]
    bars = axes.barh([each.name for each in shown], [each.speedup for each in shown], color=colours)
    axes.bar_label(bars, fmt="%.2fx", padding=3)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xlabel("times as fast as PyTorch, or as the rival named")
    axes.spines[["top", "right"]].set_visible(False)
    axes.margins(x=0.08, y=0.01)
    figure.suptitle(title, fontsize=10)
    figure.savefig(path, dpi=110)
