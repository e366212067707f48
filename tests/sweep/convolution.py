"""The sweep's convolutions."""

import math
from functools import partial

import torch

import cudnn_gen as cg
from tests.operations.reference import ACTIVATIONS, per_channel
from tests.sweep import references
from tests.sweep.references import with_gradients

_NETWORK_WIDTHS = (3, 24, 40, 96, 128, 144, 192, 256, 320)
_MAX_UNFOLDED = 2**25  # keeps the reference's windows to a few hundred megabytes


class Geometry:
    def __init__(self, p):
        self.p, spatial = p, p.pick(1, 2, 2, 2, 3)
        if p.chance(0.12):  # depthwise
            groups, channels, filters = p.pick(3, 8, 32, 33), 1, p.pick(1, 1, 2)
        elif p.chance(0.12):  # as in ResNeXt, whose engines take several groups at a time
            groups, channels = p.pick(2, 3, 5, 6, 32), p.pick(2, 4, 4, 8, 16)
            filters = p.pick(channels, channels, 2 * channels, channels // 2)
        else:
            # Tensor cores want multiples of 4 or 8.
            counts = p.pick(*[(1, 2, 3, 4, 7, 8, 16, 17), (4, 8, 16, 32, 64)] * 3, _NETWORK_WIDTHS)
            groups, channels, filters = p.pick(1, 1, 1, 1, 2, 3), p.pick(*counts), p.pick(*counts)
        window = self._per_axis(spatial, *(1, 2, 3, 3, 3, 4, 5, 7)[: 5 if spatial == 3 else None])
        stride, dilation = (
            self._per_axis(spatial, 1, 1, 1, 2, 2, 3),
            self._per_axis(spatial, 1, 1, 1, 1, 2, 3),
        )
        if p.chance(0.25):  # as for audio, patches and atrous pyramids
            axis = p.random.randrange(spatial)
            window[axis], dilation[axis] = p.pick(
                (p.pick(8, 11, 15, 16, 19, 31, 32, 41), 1), (p.pick(2, 3), p.pick(6, 12, 18, 32))
            )
            stride[axis] = p.pick(1, 1, 2, 2, 4, 5, 8, 12, window[axis], window[axis])
        spans = [(n - 1) * d + 1 for n, d in zip(window, dilation, strict=True)]
        room = p.ints(1, p.pick(1, 2, 6, 6, 30, 30) if spatial < 3 else p.pick(1, 5, 5), spatial)
        batch, channels, filters, *room = p.lengthened(
            [p.pick(1, 2, 5, 8), channels, filters, *room], 0.06, 2**17
        )
        sizes = [span + extra - 1 for span, extra in zip(spans, room, strict=True)]
        unfolded = math.prod(sizes + window) * max(dilation)
        while groups > 1 and batch * groups * channels * unfolded > _MAX_UNFOLDED:
            groups //= 2
        if batch * max(channels, filters) * unfolded > _MAX_UNFOLDED:
            batch = 1
        if max(channels, filters) * unfolded > _MAX_UNFOLDED:
            window, spans, sizes = [1] * spatial, [1] * spatial, room

        padding = p.pick("valid", "same", "same", "full", "half", "half", "even", "uneven")
        totals = [
            max((-(-n // s) - 1) * s + k - n, 0)
            for n, s, k in zip(sizes, stride, spans, strict=True)
        ]
        self.pads = {
            "valid": [(0, 0)] * spatial,
            "same": [(total // 2, total - total // 2) for total in totals],
            "full": [(span - 1, span - 1) for span in spans],
            "half": [(span // 2, span // 2) for span in spans],
            "even": [(pad, pad) for pad in (p.random.randint(0, span + 2) for span in spans)],
            "uneven": [tuple(p.ints(0, 3, 2)) for _ in range(spatial)],
        }[padding]
        self.common = {
            "stride": stride,
            "dilation": dilation,
            "groups": groups,
            "flip": p.chance(0.15),
        }
        self.settings = self.common | {
            "padding": padding if padding in ("valid", "same", "full") else self.pads,
            "channel_axis": p.pick(1, 1, 1, -1),
        }
        self.spans = spans
        self.x = p.values([batch, groups * channels, *sizes], broadcasts=True)
        scale = (channels * math.prod(window)) ** -0.5
        self.w = p.values([groups * filters, channels, *window], scale)
        self.conv = partial(references.conv, pads=self.pads, **self.common)

    def moved(self, values):
        """From N, C, spatial to the axes that the operation is told of."""
        return values.movedim(1, self.settings["channel_axis"])

    def operand(self, values):
        return (
            None
            if values is None
            else self.p.operand(self.moved(values), is_filter=values is self.w)
        )

    def _per_axis(self, spatial, *options):
        same = [self.p.pick(*options)] * spatial
        return same if self.p.chance(0.7) else [self.p.pick(*options) for _ in same]


def plain(p):
    g = Geometry(p)
    y, gradients = with_gradients(g.conv, g.x, g.w)
    direction = p.pick("forward", "data", "filter")
    if direction == "forward":
        function, args, expected = cg.conv, (g.operand(g.x), g.operand(g.w)), g.moved(y)
    else:
        dy = p.values(y.shape, broadcasts=True)
        is_filter = direction == "filter"
        expected = g.moved(gradients(dy)[is_filter])
        function = cg.conv_backward_filter if is_filter else cg.conv_backward_data
        args = (g.operand(dy), g.operand(g.x if is_filter else g.w), tuple(expected.shape))
    output, expected = p.output(expected)
    p.check(function, *args, expected=expected, **g.settings, **output)


def fused(p):
    g = Geometry(p)
    kind, alpha = p.pick(None, None, *["relu"] * 5, *ACTIVATIONS), p.pick(1, 1, 1, 1, 0.5)
    total = alpha * g.conv(g.x, g.w)
    # One addend can be so large that an exponential overflows. Two could cancel out.
    has_bias, scale = p.chance(0.7), p.pick(1, 1, 1, 100)
    bias = p.values([len(g.w)], scale) if has_bias else None
    residual = (
        p.values(total.shape, 1 if has_bias else scale, broadcasts=True) if p.chance(0.4) else None
    )
    total = total + (0 if bias is None else per_channel(bias, total))
    total = total + (0 if residual is None else residual)
    addend = g.operand(residual)
    expected = g.moved(ACTIVATIONS[kind](total) if kind else total)
    output, expected = p.output(expected, addend, blends=False)
    if kind is None and p.chance(0.3):
        old = p.values(expected.shape)
        output, expected = {"beta": 2, "out": p.operand(old, is_written=True)}, expected + 2 * old
    # An error in the sum passes through the activation, however small its result is.
    slack = 5 if kind in ("sigmoid", "tanh") else 1.5
    arguments = (g.operand(g.x), g.operand(g.w), p.operand(bias))
    settings = {"residual": addend, "activation": kind, "alpha": alpha, **g.settings, **output}
    p.check(cg.conv, *arguments, expected=expected, slack=slack, **settings)


def transposed(p):
    """It is the gradient of the convolution whose x has its result's shape."""
    g = Geometry(p)
    given = p.values(g.conv(g.x, g.w).shape, broadcasts=True)
    sizes, pads, extras = [], [], []
    axes = zip(
        given.shape[2:], g.pads, g.spans, g.common["stride"], g.common["dilation"], strict=True
    )
    for length, (before, after), span, stride, dilation in axes:
        extras.append(p.random.randrange(max(stride, dilation)))
        sizes.append((length - 1) * stride + span - before - after + extras[-1])
        pads.append((before, after - extras[-1]))
    if min(sizes) <= max(extras):
        return plain(p)
    zeros = g.x.new_zeros(*g.x.shape[:2], *sizes)
    # Cutting x short is done apart, as PyTorch refuses to cut more than there is before padding.
    cut = (
        ...,
        *(slice(size + min(after, 0)) for size, (_, after) in zip(sizes, pads, strict=True)),
    )
    pads = [(before, max(after, 0)) for before, after in pads]
    _, gradients = with_gradients(lambda x: g.conv(x[cut], g.w, pads=pads), zeros)
    (expected,) = gradients(given)
    bias = p.values([expected.shape[1]]) if p.chance(0.5) else None
    expected = expected + (0 if bias is None else per_channel(bias, expected))
    output, expected = p.output(g.moved(expected), blends=bias is None)
    settings = g.settings | {"padding": g.pads, "output_padding": extras} | output
    arguments = (g.operand(given), g.operand(g.w), p.operand(bias))
    return p.check(cg.conv_transpose, *arguments, expected=expected, slack=1.5, **settings)


def bias(p):
    shape = p.lengthened([p.pick(1, 2, 9), p.pick(1, 3, 8, 64), *p.ints(1, 9, p.pick(1, 2, 3))])
    dy, axis = p.values(shape, 0.1, broadcasts=True), p.pick(1, -1)
    output, expected = p.output(dy.sum([0, *range(2, dy.ndim)]))
    dy = p.operand(dy.movedim(1, axis))
    p.check(cg.conv_backward_bias, dy, expected=expected, channel_axis=axis, **output)


def complex_numbers(p):
    p.dtype, p.most_compiled = p.wide, 1
    g, dtype = Geometry(p), p.wide.to_complex()

    def values(shape, scale=1):
        return torch.complex(p.values(shape, scale), p.values(shape, scale))

    def operand(each):
        return p.operand(g.moved(each) if each.ndim > 1 else each, dtype)

    x, w = values(g.x.shape), values(g.w.shape, math.prod(g.w.shape[1:]) ** -0.5)
    y, gradients = with_gradients(g.conv, x, w)
    dy, more = values(y.shape), dict(g.settings)
    direction = p.pick("forward", "data", "filter", "bias", "transposed")
    if direction == "forward":
        bias, more["residual"] = values([len(w)]), operand(dy)
        function, args = cg.conv, [operand(x), operand(w), operand(bias)]
        expected = g.moved(y + per_channel(bias, y) + dy)
    elif direction == "bias":
        function, args, more = cg.conv_backward_bias, [operand(dy)], {}
        expected = g.moved(dy).transpose(0, 1).flatten(1).sum(1)
    elif direction == "transposed":  # the data's gradient, but with no conjugate
        more["padding"], conv = 0, partial(g.conv, pads=[(0, 0)] * (x.ndim - 2))
        lengths = [
            (n - 1) * s + k for n, s, k in zip(y.shape[2:], more["stride"], g.spans, strict=True)
        ]
        _, gradients = with_gradients(conv, values([*x.shape[:2], *lengths]), w.conj())
        function, args, expected = (
            cg.conv_transpose,
            [operand(dy), operand(w)],
            g.moved(gradients(dy)[0]),
        )
    else:
        is_filter = direction == "filter"
        expected = g.moved(gradients(dy)[is_filter])
        function = cg.conv_backward_filter if is_filter else cg.conv_backward_data
        args = [operand(dy), operand(x if is_filter else w), tuple(expected.shape)]
    if direction != "forward" and p.chance(0.4):
        old = values(expected.shape)
        more |= {"alpha": 2, "beta": -0.5, "out": p.operand(old, dtype, is_written=True)}
        expected = 2 * expected - old / 2
    p.check(function, *args, expected=expected.resolve_conj(), slack=2, **more)
