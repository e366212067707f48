"""The sweep's fused functions: random programs, each run by `fuse` and by PyTorch in float64."""

import math
from types import SimpleNamespace

import torch
import torch.nn.functional as F

import cudnn_gen as cg
from tests.operations.reference import ACTIVATIONS
from tests.sweep import references
from tests.sweep.operands import DEVICE, Operand


def _wide(value):
    return torch.as_tensor(value, dtype=torch.float64, device=DEVICE)


_OURS = SimpleNamespace(
    **{name: getattr(cg.math, name) for name in cg.math.__all__},
    **{name: getattr(cg, name) for name in ("activation", "matmul", "softmax", "conv")},
    layer_norm=cg.layer_norm,
    rms_norm=cg.rms_norm,
)
_EXACT = SimpleNamespace(
    **{name: getattr(torch, name) for name in cg.math.__all__ if hasattr(torch, name)}
    | {
        "softplus": F.softplus,
        "matmul": torch.matmul,
        "max": torch.amax,
        "min": torch.amin,
        "where": lambda condition, a, b: torch.where(condition != 0, _wide(a), _wide(b)),
        "maximum": lambda a, b: torch.maximum(_wide(a), b),
        "cast": lambda x, dtype: x.to(getattr(torch, dtype)).double(),
        "activation": lambda x, kind: ACTIVATIONS[kind](x),
        "softmax": lambda x: x.softmax(-1),
        "layer_norm": lambda x, s, b, eps: references.normalized(x, -1, eps) * s + b,
        "rms_norm": lambda x, s, eps: references.normalized(x, -1, eps, False) * s,
        "conv": lambda x, w, padding, channel_axis: references.conv(
            x.movedim(-1, 1), w.movedim(-1, 1), [(padding, padding)] * 2, [1, 1], [1, 1], 1, False
        ).movedim(1, -1),
    }
)
# Each is smooth in the earlier values `a` and `b`, so that rounding cannot flip a branch. `x` and
# `y` are arguments of the whole shape, `z` one that broadcasts, `flags` a mask and `n` a number.
_STEPS = """
a + b; a - z; z - a; a * z; a * n; n - a; a * (1 - n) + b; a / (2 + b * b); -a; abs(a); a * b / 4
m.exp(-abs(a)); m.log(1 + a * a); m.sqrt(1 + a**2); m.rsqrt(1 + abs(a)); m.reciprocal(2 + m.tanh(a))
m.erf(a); m.sigmoid(a); m.softplus(a); m.sin(a); m.cos(a) * b; m.tan(m.tanh(a)); a + z * n
m.maximum(a, b); m.minimum(a, z); m.clip(a, -0.5, n + 1); (1 + abs(a)) ** n; m.atan2(a, 2 + abs(b))
m.where(x > y, a, b); m.where(flags, a, 0.25); m.where((x < 0) | ~flags, n, b); a * (x >= z)
m.where((x > 0.5) & (y != x), -a, z); a + m.floor(x) - m.ceil(y); a + x % 0.75; a + m.fmod(y, -0.5)
a + m.cast(m.cast(x, 'bfloat16'), DTYPE); a - m.mean(b, -1, True); a + m.max(b, 0, True)
a - m.sum(b, AXES, True) / SIZE; m.softmax(a); a + b[..., :1]; a + m.min(b, AXES, True)
a + m.where(flags, z, n); a + m.where(z, b, x); a + m.maximum(n, z); a - x
a + (-1 - abs(x)) ** 4 / 99; a + z / (2 + abs(b)); a * (flags & (x > 0))
a * m.cast(m.where(flags, 1.0, -1.0), DTYPE); a + m.cast(m.where(x > z, 2, n), DTYPE)
""".strip()
_HEADS = """
m.matmul(x, w); m.matmul(a, w) + row; m.matmul(x, w.T) * m.matmul(x, w); m.rms_norm(a, row, eps=0.5)
m.layer_norm(a + b, row, row, eps=0.5); m.matmul(a, w); m.layer_norm(x, row, row, eps=0.5)
m.matmul(x, w) - x; m.matmul(x, w) + a; m.matmul(x, m.matmul(w, w) + w)
""".strip()
_ENDS = ("a", "a", "a", "(a, b)", "m.sum(a, AXES) / SIZE**0.5", "m.mean(a * a, -1)", "(a, x > y)")


def program(p):
    p.most_compiled, has_head = 1, p.chance(0.5)
    shape = [p.pick(1, 2, 3, 5, 16, 40) for _ in range(p.pick(0, 1, 1, 2, 3))]
    shape.append(p.pick(8, 16, 64, 64, 256, 7, 33))
    if not has_head:
        shape = p.lengthened(shape, 0.25)
    steps = _STEPS.replace("\n", "; ").split("; ") + [
        f"m.activation(a, {k!r})" for k in ACTIVATIONS
    ]
    lines = [p.pick(*steps) for _ in range(p.pick(1, 2, 3, 5, 8, 14))]
    heads = _HEADS.replace("\n", "; ").split("; ")
    heads += ["m.conv(x, taps, padding=1, channel_axis=-1)"] * 5 * (len(shape) == 4)
    if has_head:
        lines.insert(p.pick(0, 0, p.random.randrange(len(lines) + 1)), p.pick(*heads))
    body = "".join(f"    a, b = {line}, {p.pick('a', 'a', 'b')}\n" for line in lines)
    source = f"def fused(m, x, y, z, flags, w, row, taps, n):\n    a, b = x, y\n{body}"
    source += f"    return {p.pick(*_ENDS)}"
    axes = tuple(p.random.sample(range(len(shape)), p.random.randint(1, len(shape))))
    scope = {"AXES": axes, "SIZE": math.prod(shape[axis] for axis in axes)}
    exec(source, scope := scope | {"DTYPE": str(p.dtype).removeprefix("torch.")})
    function, width = scope["fused"], shape[-1] if has_head else 1

    def some_axes():
        return [n if p.chance(0.6) else 1 for n in shape][p.pick(0, 0, 1) :]

    x, y, z, flags = p.values(shape), p.values(shape), p.values(some_axes()), p.values(some_axes())
    w, taps = p.values([width] * 2, width**-0.5), p.values([width, 3, 3, width], width**-0.5 / 3)
    values = [x, y, z, flags > 0, w, p.values([width]), taps, p.pick(0, 1, 0.3, -0.75)]
    expected = function(_EXACT, *values)
    expected = [each.double() for each in (expected if isinstance(expected, tuple) else [expected])]

    def operand(each):
        if not (torch.is_tensor(each) and each.is_floating_point()):
            return each
        return p.operand(each) if p.chance(0.3) else Operand(each, p.dtype, range(each.ndim))

    def fused(*arrays):
        return function(_OURS, *arrays)

    try:
        p.check(cg.fuse(fused), *map(operand, values), expected=expected, slack=4)
    finally:
        p.call += f" {axes=}\n{source}"
