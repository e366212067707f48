"""The sweep's activations and softmax."""

import cudnn_gen as cg
from tests.operations.reference import ACTIVATIONS
from tests.sweep.references import with_gradients


def activation(p):
    kind = p.pick(*ACTIVATIONS)
    coefficient = p.pick(None, 0.5, 1.75) if kind in ("elu", "clipped_relu", "swish") else None
    x = p.values(p.lengthened(p.ints(1, 6, p.pick(0, 1, 2, 3, 4, 4, 6))), p.pick(1, 3, 3, 1000))
    if kind.startswith("gelu") and p.chance(0.2):  # large enough to compile
        x = p.values([p.pick(512, 1031), 4099], 3)
    y, gradients = with_gradients(lambda x: ACTIVATIONS[kind](x, coefficient), x)
    if p.chance(0.5):
        function, first, expected, more = cg.activation, p.operand(x), y, {}
    else:
        dy = p.values(x.shape, broadcasts=True)
        if kind == "elu":  # the manual lists how its kink differs
            dy = dy * (x != 0)
        given = p.pick("x", "xy", "y" if kind in ("relu", "sigmoid", "tanh") else "x")
        more = {name: p.operand(values) for name, values in (("x", x), ("y", y)) if name in given}
        function, first, expected = cg.activation_backward, p.operand(dy), gradients(dy)[0]
    output, expected = p.output(expected, first)
    more |= output
    p.check(function, first, kind, expected=expected, slack=2, coefficient=coefficient, **more)


def softmax(p):
    shape = p.ints(1, 6, p.pick(1, 2, 2, 3, 4, 4, 6))
    shape[p.random.randrange(len(shape))] = p.pick(2, 7, 32, 33, 128, 129, 512, 513)
    shape = p.lengthened(shape, 0.25)
    axes = p.random.sample(range(len(shape)), min(len(shape), p.pick(1, 1, 1, 2, 3)))
    axis = tuple(axes) if len(axes) > 1 else p.pick(axes[0], axes[0] - len(shape))
    is_log, is_fast = p.chance(0.5), p.chance(0.3)
    x = p.values(shape, 3, 0 if is_fast else p.pick(0, 0, 100))
    y = x - x.logsumexp(axis, keepdim=True)
    y = y if is_log else y.exp()
    if p.chance(0.5):
        function, operands = cg.log_softmax if is_log else cg.softmax, [p.operand(x)]
        expected, more = y, {"algorithm": "fast"} if is_fast and not is_log else {}
    else:
        dy, y = p.values(shape, 0.25), y.to(p.dtype).double()
        if is_log:
            expected = dy - y.exp() * dy.sum(axis, keepdim=True)
        else:
            expected = y * (dy - (y * dy).sum(axis, keepdim=True))
        function = cg.log_softmax_backward if is_log else cg.softmax_backward
        operands, more = [p.operand(dy), p.operand(y)], {}
    output, expected = p.output(expected, p.pick(*operands))
    p.check(function, *operands, axis, expected=expected, **more, **output)


def dropout(p):
    """The mask is that of a dense array of ones, under the same seed."""
    x = p.values(p.lengthened(p.ints(1, 9, p.pick(0, 1, 2, 3, 4, 7))), broadcasts=True)
    rate, seed = p.pick(0, 0.1, 0.5, 1), p.random.getrandbits(64)
    ones, saved = cg.dropout(x.new_ones(x.shape), rate, seed=seed)
    first, expected = p.operand(x), x * (ones != 0) / max(1 - rate, 0.01)
    output, _ = p.output(expected, first, blends=False)
    if p.chance(0.5):
        p.check(cg.dropout_backward, first, saved, expected=expected, **output)
    else:
        output["results"] = lambda r: [r.y]
        p.check(cg.dropout, first, rate, seed=seed, expected=expected, **output)
