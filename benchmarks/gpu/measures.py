"""Which rows make up each figure of the summary, and each bar of the chart."""

from collections.abc import Iterable, Iterator
from statistics import geometric_mean
from typing import Any, NamedTuple

from .rows import Results, Row


class Measure(NamedTuple):
    name: str
    section: str
    which: dict[str, Any]  # for some columns, the value that a row must have, or a set of them
    rival: str = "torch"
    ours: str = "ours"

    def covers(self, row: Row) -> bool:
        """The row of a section that broke off has no columns, and belongs to every measure."""
        return all(
            column not in row or row[column] in (value if isinstance(value, set) else {value})
            for column, value in self.which.items()
        )


class Speedup(NamedTuple):
    """The rival's time over ours: the geometric mean over some rows, and the worst row."""

    name: str
    mean: float
    worst: float
    count: int


_PASSES, _BATCHES = ("inference", "training"), (1, 64)
_DIRECTIONS = ("forward", "backward")
_WARM = {"ragged": "ragged RNNs", "rnn": "equal-length RNNs", "small": "small RNNs"}
_CONV = {"operation": "conv"}
SUMMARY = [
    *(
        Measure(f"{name}, {step}", section, {"pass": step}, ours="module")
        for section, name in _WARM.items()
        for step in _PASSES
    ),
    *(
        Measure(f"{_WARM[section]}, {step}, through cg.RNN", section, {"pass": step})
        for section in ("ragged", "rnn")
        for step in _PASSES
    ),
    Measure("LSTM inference, captured, vs eager", "captured", {}),
    Measure("LSTM inference, both captured", "captured", {}, "torch, captured"),
    Measure("new shape: RNNs", "new_shapes", {"family": "rnn"}, ours="module"),
    Measure("new shape: RNNs, through cg.RNN", "new_shapes", {"family": "rnn"}),
    *(
        Measure(f"new shape: conv, {step}", "new_shapes", {"family": "conv", "pass": step})
        for step in _PASSES
    ),
    Measure("host: planned conv", "host", _CONV, ours="planned"),
    Measure("host: planned conv, vs cudnn-frontend", "host", _CONV, "frontend", "planned"),
    Measure("host: cg.conv", "host", _CONV),
    Measure("host: cg.conv on CuPy arrays", "host", _CONV, ours="ours, CuPy"),
    Measure("host: batch_norm_train", "host", {"operation": "batch norm"}),
    Measure("host: planned softmax", "host", {"operation": "softmax"}, ours="planned"),
    *(
        Measure(f"host: {name}, vs {rival}", "host", {"operation": name}, rival)
        for name in (
            "attention",
            "layer norm",
            "rms norm",
            "layer norm, compiled",
            "rms norm, compiled",
        )
        for rival in ("torch", "frontend")
    ),
    *(
        Measure(f"{section}, {step}, vs {rival}", section, {"pass": step}, rival)
        for section, rivals in (
            ("attention", ("torch, best", "frontend", "torch, flash")),
            ("norms", ("torch", "torch.compile")),
        )
        for rival in rivals
        for step in _DIRECTIONS
    ),
    *(
        Measure(f"norms, {step}, any shape", "norms", {"pass": step}, ours="ours, any shape")
        for step in _DIRECTIONS
    ),
    *(
        Measure(name, "fuse", {"function": name})
        for name in ("five pointwise", "add and RMS norm", "gated product", "matmul, bias, GELU")
    ),
    Measure("conv, autotuned, vs PyTorch's best", "conv", {}, "torch, best", "ours, autotune"),
    Measure("conv, by heuristics in both", "conv", {}),
    Measure("conv + bias + ReLU", "fused", {}),
    Measure("conv + bias + ReLU, vs PyTorch's fused call", "fused", {}, "torch, fused"),
    Measure("conv + bias + ReLU, vs cudnn-frontend", "fused", {}, "frontend"),
    Measure("batch norm, float16", "batch_norm", {"dtype": "float16"}),
    Measure("batch norm, bfloat16", "batch_norm", {"dtype": "bfloat16"}),
    Measure("softmax", "softmax", {}),
    *(
        Measure(f"ResNet-50, batch {batch}, vs {name}", section, {"batch": batch}, rival)
        for name, section, rival in (
            ("PyTorch's fused calls", "resnet", "torch, fused"),
            ("torchvision's model", "resnet", "torch"),
            ("torch.compile", "compile", "torch.compile"),
        )
        for batch in _BATCHES
    ),
    *(
        Measure(
            f"ResNet-50 training after convert, batch {batch}",
            "training",
            {"batch": batch, "channels last": True},
        )
        for batch in (64, 256)
    ),
    Measure("RNNs under jit, vs Flax", "jit_rnn", {}, "Flax"),
    *(
        Measure(f"the same, {kind}, {step}", "jit_rnn", {"lengths": kind, "pass": step}, "Flax")
        for kind in ("equal", "ragged")
        for step in _PASSES
    ),
    *(
        Measure(f"RNNs under jit, vs {rival}", "jit_rnn", {f"has {rival}": True}, rival)
        for rival in ("Flax, unrolled", "jax.experimental.rnn")
    ),
]
_SHORT_JOBS = {"time_series", "streaming", "streaming_drift", "serving"}
CHART = {  # by the name in the legend
    "whole jobs, from a cold start": [
        Measure("ragged LSTM and GRU training", "jobs", {"job": {"ragged_lstm", "ragged_gru"}}),
        Measure("speech training, packed", "jobs", {"job": "speech_packed"}),
        Measure("speech training, padded", "jobs", {"job": "speech_padded"}),
        Measure("language model training", "jobs", {"job": "language_model"}),
        Measure("time series, streaming and serving", "jobs", {"job": _SHORT_JOBS}),
    ],
    "warm calls of one shape": [
        *(Measure(name, section, {}, ours="module") for section, name in _WARM.items()),
        Measure("ResNet-50, vs PyTorch's fused calls", "resnet", {}, "torch, fused"),
        Measure("plain convolutions", "conv", {}),
    ],
}


def speedups(results: Results, measures: Iterable[Measure]) -> Iterator[Speedup]:
    for each in measures:
        rows = [row for row in results.get(each.section, []) if each.covers(row)]
        timed = [row for row in rows if each.rival in row and each.ours in row]
        if ratios := [row[each.rival] / row[each.ours] for row in timed]:
            name = each.name if len(timed) == len(rows) else f"{each.name} (incomplete)"
            yield Speedup(name, geometric_mean(ratios), min(ratios), len(ratios))


def peak_memory(results: Results) -> Iterator[Row]:
    """The modules' peak over PyTorch's."""
    for section, name in _WARM.items():
        if rows := [row for row in results.get(section, []) if "peak memory" in row]:
            summary = {"peak memory over PyTorch's": name}
            for title, column in (("default", ""), ("replay off", ", replay off")):
                ratios = [row[f"peak memory{column}"] for row in rows]
                summary[title] = f"{geometric_mean(ratios):.2f}x"
                summary[f"{title}, worst row"] = f"{max(ratios):.2f}x"
            yield summary
