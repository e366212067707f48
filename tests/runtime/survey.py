"""Prints, as JSON, which of an H200's real engines each of some typical calls would try.

Every launch fails, so each call goes through all of its routes and engines.
"""

import json
import sys
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

from tests.runtime.recording import h200, recording


def calls(cg, cp):
    def image(dtype, is_last, *shape):
        if not is_last:
            return cp.empty(shape, dtype)
        return cp.empty((shape[0], *shape[2:], shape[1]), dtype).transpose(
            0, -1, *range(1, len(shape) - 1)
        )

    def conv(dtype, is_last=False, window=(3, 3), part="y", options=(), **settings):
        x, w = (
            image(dtype, is_last, 8, 64, *[28] * len(window)),
            image(dtype, is_last, 64, 64, *window),
        )
        settings["padding"] = "same"
        with cg.options(**dict(options)):
            if part == "dx":
                return cg.conv_backward_data(x, w, x.shape, **settings)
            if part == "dw":
                return cg.conv_backward_filter(x, x, w.shape, **settings)
            return cg.conv(x, w, **settings)

    return {
        "float32": lambda: conv("float32"),
        "tf32": lambda: conv("float32", True, options={"tf32": True}),
        "float64": lambda: conv("float64"),
        "float32 5x5": lambda: conv("float32", window=(5, 5)),
        "1-D": lambda: conv("float32", window=(3,)),
        "3-D": lambda: conv("bfloat16", True, (3, 3, 3)),
        "fused": lambda: conv("float16", True, activation="relu"),
        "channels first, relu": lambda: conv("float16", activation="relu"),
        "alpha, relu": lambda: conv("float16", True, activation="relu", alpha=2.0),
        "dx": lambda: conv("bfloat16", True, part="dx"),
        "dw": lambda: conv("float16", part="dw"),
        "deterministic": lambda: conv("float32", part="dw", options={"deterministic": True}),
        "no workspace": lambda: conv("float16", options={"workspace_limit": 0}),
        "pointwise": lambda: cg.activation(cp.empty((2**21,), "float32"), "gelu"),
    }


def survey(gpu, cg, call):
    """For each question to the heuristics: the graph, and each engine with whether it was tried."""
    asked = []

    def heuristics(graph, mode):
        asked.append((graph, mode, h200.heuristics(graph, mode)))
        return asked[-1][-1]

    gpu.heuristics = heuristics
    gpu.failure = lambda launch: launch.plan and "NOT_SUPPORTED"
    with suppress(cg.NotSupportedError):
        call()
    tried = {each.engine for each in gpu.take()}
    return [
        {
            "graph": graph,
            "mode": mode,
            "engines": [asdict(each) | {"tried": each in tried} for each in engines],
            "in parts": [asdict(each) for each in h200.heuristics(graph, mode, (1, None))],
        }
        for graph, mode, engines in asked
    ]


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    h200.load_stubs(folder)
    with recording() as gpu:
        import cupy as cp

        import cudnn_gen as cg

        found = {name: survey(gpu, cg, call) for name, call in calls(cg, cp).items()}
    (folder / "survey.json").write_text(json.dumps(found))
