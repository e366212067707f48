"""Draws the README's chart."""

from pathlib import Path

from .measures import CHART, Speedup, speedups
from .rows import Results

_COLOURS = ("#2a7f62", "#7f9fba")


def _label(bar: Speedup) -> str:
    worst = f"  (worst of {bar.count}: {bar.worst:.2f}x)" if bar.count > 1 else ""
    return f"{bar.mean:.2f}x{worst}"


def draw(results: Results, title: str, path: Path) -> None:
    """Draws nothing if the results have none of the chart's sections."""
    groups = {name: list(speedups(results, measures)) for name, measures in CHART.items()}
    if not (shown := [bar for bars in groups.values() for bar in bars]):
        return
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 1.6 + 0.34 * len(shown)), layout="constrained")
    axes = figure.subplots()
    for (name, bars), colour in zip(groups.items(), _COLOURS, strict=True):
        if bars:
            names, means = [bar.name for bar in bars], [bar.mean for bar in bars]
            drawn = axes.barh(names, means, color=colour, label=name)
            backing = {"facecolor": "white", "linewidth": 0, "pad": 1}  # over the line at 1
            axes.bar_label(drawn, [_label(bar) for bar in bars], padding=4, bbox=backing)
    axes.invert_yaxis()
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_xlim(0, 1.5 * max(1, *(bar.mean for bar in shown)))
    axes.set_xlabel("times as fast as PyTorch (geometric mean)")
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    figure.suptitle(title, fontsize=10)
    figure.savefig(path, dpi=110)
