"""The sweep's attention."""

import math
from functools import partial

import torch

import cudnn_gen as cg
from tests.sweep import references
from tests.sweep.operands import DEVICE, Operand
from tests.sweep.references import with_gradients

_STEPS = (1, 1, 2, 7, 63, 64, 65, 127, 128, 129, 200, 256, 300, 513, 1100)


class Setting:
    def __init__(self, p, most_keys=math.inf):
        self.p, p.most_compiled = p, p.pick(1, 1, 1, 2)
        if p.chance(0.7):  # the types that have flash engines
            p.dtype = p.pick(torch.float16, torch.bfloat16)
        batch, kv_heads, group = p.pick(1, 2, 3, 9), p.pick(1, 2, 3), p.pick(1, 1, 2, 4)
        size = p.pick(8, 16, 32, 36, 40, 64, 64, 64, 80, 96, 128, 128, 192, 256, 3, 264)
        value_size = size if p.chance(0.8) else p.pick(5, 16, 64, 128)
        steps = [each for each in _STEPS if each <= most_keys * value_size]
        keys = p.pick(*steps)
        queries = p.pick(keys, keys, 1, p.pick(*_STEPS))
        self.shape = (batch, kv_heads * group, queries, keys)
        self.q = p.values((*self.shape[:3], size), p.pick(1, 1, 2), broadcasts=True)
        self.k, self.v = (p.values((batch, kv_heads, keys, n)) for n in (size, value_size))
        self.bias, self.bias_dtype = None, p.pick(p.dtype, p.dtype, p.dtype, torch.float32)
        if p.dtype.itemsize > 2:
            self.bias_dtype = p.dtype
        if p.chance(0.35):
            shape = [n if p.chance(0.65) else 1 for n in self.shape][p.pick(0, 0, 0, 1, 2, 3) :]
            self.bias, is_hidden = p.values(shape, dtype=self.bias_dtype), p.values(shape) > 0.5
            if len(shape) > 1 and p.chance(0.5):  # whole rows, and whole tiles of a row
                is_hidden[..., 0, :] = is_hidden[..., -1, : keys * 2 // 3] = True
            self.bias = p.pick(self.bias, ~is_hidden, self.bias.masked_fill(is_hidden, -math.inf))
        self.masks = {
            "causal": p.pick(False, False, True, True, "bottom_right"),
            "window": p.pick(1, 5, 64, 100, 129) if p.chance(0.25) else None,
        }
        for name, most in (("q_lengths", queries), ("kv_lengths", keys)):
            if p.chance(0.3):
                self.masks[name] = [p.pick(0, 1, most, *p.ints(1, most, 5)) for _ in range(batch)]
        self.scale = p.pick(None, None, 0.05, -0.1, 1 / size)
        self.reference = partial(references.attention, scale=self.scale, **self.masks)

    def operand(self, values, lengths):
        """With NaN past the lengths, and most often as a model would have it."""
        p = self.p
        if lengths in self.masks:
            counts = torch.tensor(self.masks[lengths], device=DEVICE).view(-1, 1, 1, 1)
            steps = torch.arange(values.shape[2], device=DEVICE)[:, None]
            values = values.where(steps < counts, math.nan)
        if p.chance(0.25):
            return p.operand(values)
        gaps = p.pick(
            None, None, [(1, 0), (3, 0), (1, 0), (1, 0)], [(1, 0), (1, 0), (1, 8), (1, 0)]
        )
        return Operand(values, p.dtype, p.pick([0, 1, 2, 3], [0, 2, 1, 3], [2, 0, 1, 3]), gaps)

    def arguments(self):
        p, settings = self.p, self.masks | {"scale": self.scale}
        for name in {"q_lengths", "kv_lengths"} & set(settings):
            if p.chance(0.7):
                dtype = p.pick(torch.int32, torch.int64)
                settings[name] = torch.tensor(settings[name], dtype=dtype, device=DEVICE)
        is_float = self.bias is not None and self.bias.is_floating_point()
        settings["bias"] = p.operand(self.bias, self.bias_dtype) if is_float else self.bias
        keys = (self.operand(each, "kv_lengths") for each in (self.k, self.v))
        return [self.operand(self.q, "q_lengths"), *keys], settings

    def check_gradients(self, saved, **more):
        p, has_dbias = self.p, self.bias is not None and self.bias.is_floating_point()
        arrays, reference = [self.q, self.k, self.v], partial(self.reference, **more)
        # A bias that is the same for all keys has a gradient of zero, and so of rounding alone.
        if not (has_dbias := has_dbias and self.bias.shape[-1] > 1 and p.chance(0.7)):
            reference = partial(reference, bias=self.bias)
        y, gradients = with_gradients(reference, *arrays, *[self.bias] * has_dbias)
        expected = gradients(dy := p.values(y.shape))
        out = [p.blank(each) if p.chance(0.2) else None for each in expected[:3]]
        dy, forward = self.operand(dy, "q_lengths"), p.call
        settings = {"bias_gradient": has_dbias, "out": out}
        # If no query sees two keys, all gradients but dv cancel to zero. Under dropout, flash
        # attention leaves the rounding of y there, which no share of zero allows for.
        if more and p.dtype.itemsize == 2 and expected[0].abs().max() < 1e-9:
            settings["results"], expected = lambda found: [found.dv], expected[2:3]
        try:
            p.check(cg.attention_backward, dy, saved, expected=expected, slack=2, **settings)
        finally:
            p.call += f" after {forward}"


def _tensors(operands, settings):
    bias = getattr(settings["bias"], "tensor", settings["bias"])
    return [each.tensor for each in operands], settings | {"bias": bias}


def forward(p):
    s = Setting(p)
    (operands, settings), y = s.arguments(), s.reference(s.q, s.k, s.v, s.bias)
    output, _ = p.output(y, blends=False)
    function, results = p.pick((cg.attention, None), (cg.attention_train, lambda r: [r.y]))
    p.check(function, *operands, expected=y, results=results, **settings, **output)


def backward(p):
    s = Setting(p)
    p.call = str(arguments := s.arguments())
    arrays, settings = _tensors(*arguments)
    s.check_gradients(cg.attention_train(*arrays, **settings).saved)


def dropout(p):
    """The mask is read off calls whose values are rows of the identity."""
    s, rate = Setting(p, most_keys=8), p.pick(0.1, 0.5, 0.5, 1.0)
    p.operation, p.call = "attention_train", f"{(arguments := s.arguments())} {rate=}"
    (q, k, v), settings = _tensors(*arguments)
    train = partial(cg.attention_train, dropout=rate, seed=p.random.getrandbits(64), **settings)
    y, saved = train(q, k, v)
    keys, size = s.v.shape[2:]
    identity = torch.eye(keys, -(-keys // size) * size, dtype=p.dtype, device=DEVICE)
    parts = [train(torch.zeros_like(q), k, e.expand(v.shape)).y for e in identity.split(size, 1)]
    factors = (torch.cat(parts, 3)[..., :keys] > 0).double() / max(1 - rate, 0.01)
    p.compare("y", [y], [s.reference(s.q, s.k, s.v, s.bias, factors=factors)], slack=2)
    s.check_gradients(saved, factors=factors)
