"""The sweep's layer, RMS, instance and group norms."""

import math

import cudnn_gen as cg
from tests.sweep.references import normalized, with_gradients

_WIDTHS = (1, 2, 7, 8, 64, 96, 255, 768, 1001, 1024, 4096, 5120, 8200, 40000)


class Setting:
    def __init__(self, p):
        self.kind, p.most_compiled = p.pick("layer", "layer", "rms", "rms", "instance", "group"), 1
        self.eps, self.groups = p.pick(1e-5, 1e-5, 0.1), []
        if self.kind in ("layer", "rms"):
            shape = p.ints(1, 6, p.pick(1, 2, 2, 3, 3, 4))
            axes = [len(shape) - 1]
            if p.chance(0.3):
                axes = sorted(p.random.sample(range(len(shape)), p.random.randint(1, len(shape))))
            shape[axes[-1]] = p.pick(*_WIDTHS)
            if axes[0] and p.chance(0.4):
                most = max(2**23 // math.prod(shape[1:]), 1)
                shape[0] = min(p.pick(33, 600, 4099, 70001, 2**22 + 1), most)
            self.axes, self.features = axes, [shape[axis] for axis in axes]
            self.settings = {"axis": tuple(axes) if len(axes) > 1 else axes[0] - len(shape)}
            self.spread = [n if axis in axes else 1 for axis, n in enumerate(shape)]
            length = math.prod(self.features)
        else:
            groups = p.pick(1, 2, 3, 8, 32)
            spatial = p.ints(1, p.pick(3, 8, 20), p.pick(self.kind == "instance", 1, 2, 2, 3))
            shape = [p.pick(1, 2, 5), groups * p.pick(1, 2, 5), *spatial]
            if spatial and p.chance(0.2):
                shape[2:] = [p.pick(64, 128, 99)] * 2
            self.groups, axis = [groups] * (self.kind == "group"), p.pick(1, 1, -1)
            self.settings, self.features = {"channel_axis": axis}, [shape.pop(1)]
            self.spread = [1] * len(shape)
            for each in (shape, self.spread):
                each.insert(1 if axis == 1 else len(each), self.features[0])
            length = math.prod(shape[1:]) // (self.groups or self.features)[0]
        self.x = p.values(shape, p.pick(1, 1, 30), p.pick(0, 0, 3, 100))
        self.dtype = p.pick(p.dtype, p.dtype, p.wide)
        self.scale, self.bias = (
            p.values(self.features, dtype=self.dtype) if p.chance(share) else None
            for share in (0.85, 0.2 if self.kind == "rms" else 0.75)
        )
        parameters = [p.operand(each, self.dtype) for each in (self.scale, self.bias)]
        self.operands = [p.operand(self.x), *self.groups, *parameters]
        # Two or three values can nearly agree, and a small eps then magnifies the mean's rounding.
        self.settings["eps"] = self.eps = 0.1 if length in (2, 3) else self.eps

    def reference(self, x, scale, bias):
        if self.kind in ("layer", "rms"):
            y = normalized(x, self.axes, self.eps, self.kind == "layer")
        else:
            axis = self.settings["channel_axis"]
            first = x.movedim(axis, 1)
            rows = first.reshape(len(x), *self.groups or self.features, -1)
            y = normalized(rows, -1, self.eps).reshape(first.shape).movedim(1, axis)
        y = y if scale is None else y * scale.reshape(self.spread)
        return y if bias is None else y + bias.reshape(self.spread)


def _slack(p, s):
    """Data far from zero loses digits in float32 before any kernel sees it."""
    return 20 if p.dtype.itemsize > 2 and s.x.mean() > 50 else 2


def forward(p):
    s = Setting(p)
    suffix, results = p.pick(("", None), ("_train", lambda r: [r.y]))
    y = s.reference(s.x, s.scale, s.bias)
    output, _ = p.output(y, None if suffix else s.operands[0], blends=False)
    function, more = getattr(cg, f"{s.kind}_norm{suffix}"), s.settings | output
    p.check(function, *s.operands, expected=y, results=results, slack=_slack(p, s), **more)


def backward(p):
    s = Setting(p)
    y, gradients = with_gradients(s.reference, s.x, s.scale, s.bias)
    arrays = [getattr(each, "tensor", each) for each in s.operands]
    saved = getattr(cg, f"{s.kind}_norm_train")(*arrays, **s.settings).saved
    expected = gradients(dy := p.values(y.shape, 0.25, broadcasts=True))
    output, _ = p.output(expected[0], dy := p.operand(dy), blends=False)
    function = getattr(cg, f"{s.kind}_norm_backward")
    try:
        p.check(function, dy, saved, expected=expected, slack=_slack(p, s), **output)
    finally:
        p.call += f" after {s.operands} {s.settings}"
