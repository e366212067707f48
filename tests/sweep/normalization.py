"""The sweep's batch norm."""

import torch

import cudnn_gen as cg
from tests.sweep.references import with_gradients

_DY = 0.1  # its standard deviation


class Normalization:
    def __init__(self, p):
        self.p, spatial = p, p.ints(1, p.pick(2, 7, 16), p.pick(0, 1, 2, 2, 2, 3))
        shape = p.lengthened([p.pick(6, 9, 32), p.pick(1, 3, 4, 8, 35, 64), *spatial])
        shape[0] = max(shape[0], 6)  # the gradient of fewer values is ill-conditioned
        mode, axis = p.pick("spatial", "spatial", "spatial", "per_activation"), p.pick(1, 1, -1)
        self.x = p.values(shape, 1, p.pick(0, 0, 3)).movedim(1, axis)
        self.settings = {"mode": mode, "channel_axis": axis, "eps": p.pick(1e-5, 0.01)}
        ndim = self.x.ndim
        kept = range(1, ndim) if mode == "per_activation" else [axis % ndim]
        self.summed = [each for each in range(ndim) if each not in kept]
        self.broadcast = [n if each in kept else 1 for each, n in enumerate(self.x.shape)]
        self.shape, self.dtype = (
            [self.x.shape[each] for each in kept],
            p.pick(p.wide, p.wide, p.dtype),
        )
        self.scale, self.bias, self.mean, var = (
            p.values(self.shape, dtype=self.dtype) for _ in range(4)
        )
        self.var = (var**2 + 0.5).to(self.dtype).double()
        self.has_scale, self.has_bias = p.chance(0.85), p.chance(0.85)
        self.scale = self.scale if self.has_scale else torch.ones_like(self.scale)
        self.bias = self.bias if self.has_bias else torch.zeros_like(self.bias)
        self.residual = p.values(self.x.shape) if p.chance(0.4) else None
        self.activation = p.pick(None, "relu")

    def normalized(self, x, scale, bias, residual=None, is_frozen=False):
        mean, var = x.mean(self.summed, True), x.var(self.summed, False, True)
        if is_frozen:
            mean, var = self.mean.reshape(self.broadcast), self.var.reshape(self.broadcast)
        y = (x - mean) / (var + self.settings["eps"]).sqrt() * scale.reshape(self.broadcast)
        return y + bias.reshape(self.broadcast) + (0 if residual is None else residual)

    def parameter(self, values, is_written=False):
        return self.p.operand(values, self.dtype, is_written)

    def inputs(self):
        scale = self.parameter(self.scale) if self.has_scale else None
        return self.p.operand(self.x), scale, self.parameter(self.bias) if self.has_bias else None

    def gradients(self, expected):
        """At times blended into `out`."""
        p, usual_sum = self.p, _DY * (self.x.numel() / self.scale.numel()) ** 0.5
        floors = (1, usual_sum, usual_sum)
        if p.chance(0.6):
            return {"expected": expected, "floors": floors}
        dtypes = (p.dtype, *[self.dtype if self.has_scale else p.wide] * 2, p.dtype)
        old = [e if e is None else p.values(e.shape) for e in expected]
        factors = zip(((2, 1), (0.5, -1), (0.5, -1), (2, 1)), expected, old, strict=False)
        return {
            "expected": [e if e is None else a * e + b * o for (a, b), e, o in factors],
            "floors": floors,
            "out": [p.operand(o, dtype, True) for o, dtype in zip(old, dtypes, strict=False)],
        } | {"alpha": 2, "beta": 1, "param_alpha": 0.5, "param_beta": -1}


def training(p):
    n = Normalization(p)
    total, gradients = with_gradients(n.normalized, n.x, n.scale, n.bias, n.residual)
    y, inputs = total.relu() if n.activation else total, n.inputs()
    settings = {"residual": p.operand(n.residual), "activation": n.activation, **n.settings}
    if p.chance(0.5):
        # No gradient comes through where rounding could put the ReLU on either side.
        dy = p.values(y.shape, _DY) * (total.abs() > 0.1)
        settings["residual"] = settings["residual"] and settings["residual"].tensor
        saved = cg.batch_norm_train(*(each and each.tensor for each in inputs), **settings).saved
        more = n.gradients(gradients(dy * (total > 0) if n.activation else dy))
        p.check(cg.batch_norm_backward, p.operand(dy), saved, slack=2, **more)
        p.call += f" of {inputs} {n.settings} {n.activation}"
        return
    is_plain = n.residual is None and not n.activation
    output, y = p.output(y, settings["residual"], blends=is_plain)
    mean, momentum = n.x.mean(n.summed), p.pick(0.1, 0.25, 1.0)
    expected = [y, mean, (n.x.var(n.summed, False) + n.settings["eps"]) ** -0.5]
    if p.chance(0.7):
        expected += [n.mean.lerp(mean, momentum), n.var.lerp(n.x.var(n.summed), momentum)]
        running = {"running_mean": n.mean, "running_var": n.var}
        settings |= {name: n.parameter(values, True) for name, values in running.items()}

    def results(result):
        y, saved = result
        return [y, saved.mean, saved.inv_std, saved.running_mean, saved.running_var]

    settings |= {"momentum": momentum, **output}
    p.check(cg.batch_norm_train, *inputs, expected=expected, results=results, slack=2, **settings)


def inference(p):
    n = Normalization(p)
    y, gradients = with_gradients(lambda *a: n.normalized(*a, is_frozen=True), n.x, n.scale, n.bias)
    x, scale, bias = n.inputs()
    settings = {"mean": n.parameter(n.mean), "var": n.parameter(n.var), **n.settings}
    if p.chance(0.5):
        dy = p.values(y.shape, _DY)
        settings |= n.gradients(gradients(dy))
        p.check(cg.batch_norm_infer_backward, p.operand(dy), x, scale, slack=2, **settings)
        return
    y, residual = y if n.residual is None else y + n.residual, p.operand(n.residual)
    is_plain = n.residual is None and not n.activation
    output, y = p.output(y.relu() if n.activation else y, residual or x, blends=is_plain)
    settings |= {"residual": residual, "activation": n.activation, **output}
    p.check(cg.batch_norm_infer, x, scale, bias, expected=y, slack=2, **settings)
