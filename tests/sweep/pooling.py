"""The sweep's pooling."""

import torch.nn.functional as F

import cudnn_gen as cg
from tests.sweep.references import with_gradients


def pool(p):
    kind, spatial, axis = p.pick("max", "avg"), p.pick(1, 2, 2, 2, 3), p.pick(1, 1, -1)
    longest = p.pick(2, 3, 4, 7, 20) if spatial < 3 else 3
    window = p.pick([longest] * spatial, p.ints(1, longest, spatial))
    stride = p.pick(None, [1] * spatial, [2] * spatial, p.ints(1, 4, spatial))
    room = p.ints(1, p.pick(1, 8, 30) if spatial < 3 else 6, spatial)
    shape = [p.pick(1, 3, 8), p.pick(1, 3, 8, 32), *room]
    batch, channels, *room = p.lengthened(shape, 0.25 * (longest <= 4), 2**17)
    if spatial == 2 and p.chance(0.04):  # rows of a plane, as pooling's kernels depend on its size
        batch, channels, *room = (
            *p.pick((p.pick(65535, 65536), 1), (1, p.pick(65535, 65536))),
            14,
            14,
        )
        window = [2, 2]
    elif spatial == 2 and p.chance(0.006):  # both sides of 2^32 threads
        batch, channels, room, window, stride = 1, 1, [p.pick(24, 32), 320_001], [3, 257], [1, 1]
    settings = {
        "stride": stride,
        "padding": [p.pick(0, each // 2, p.random.randint(0, each // 2)) for each in window],
        "ceil_mode": p.chance(0.3),
    } | ({"count_include_pad": p.chance(0.5)} if kind == "avg" else {})
    x = p.values([batch, channels, *(n + extra - 1 for n, extra in zip(window, room, strict=True))])
    x = x.relu() if p.chance(0.3) else x  # so that maxima tie
    reference = getattr(F, f"{kind}_pool{spatial}d")
    y, gradients = with_gradients(lambda x: reference(x, window, **settings), x)

    def operand(values):
        return p.operand(values.movedim(1, axis))

    if p.chance(0.5):
        output, expected = p.output(y.movedim(1, axis))
        function, first, more = getattr(cg, f"{kind}_pool"), operand(x), {}
    else:
        dy = p.values(y.shape, broadcasts=True)
        output, expected = p.output(gradients(dy)[0].movedim(1, axis))
        function, first = getattr(cg, f"{kind}_pool_backward"), operand(dy)
        more = {"x": operand(x), "y": operand(y) if p.chance(0.5) else None}
    more |= settings | output
    p.check(function, first, window, expected=expected, slack=2, channel_axis=axis, **more)


def indexed(p):
    spatial, axis = p.pick(1, 2, 2, 3), p.pick(1, 1, -1)
    window, dilation = p.ints(1, 4, spatial), p.ints(1, 3, spatial)
    settings = {
        "stride": p.pick(None, p.ints(1, 4, spatial)),
        "padding": [p.random.randint(0, each // 2) for each in window],
        "dilation": dilation,
        "ceil_mode": p.chance(0.3),
    }
    batch, channels, *room = p.lengthened([*p.ints(1, 5, 2), *p.ints(1, 9, spatial)], 0.1, 2**16)
    lengths = [(n - 1) * d + extra for n, d, extra in zip(window, dilation, room, strict=True)]
    x = p.values([batch, channels, *lengths])
    x = x.relu() if p.chance(0.3) else x  # so that maxima tie
    reference = getattr(F, f"max_pool{spatial}d")
    y, indices = reference(x.cpu(), window, return_indices=True, **settings)
    y, indices, settings = y.to(x.device), indices.to(x.device), settings | {"channel_axis": axis}

    def moved(values):
        return values.movedim(1, axis)

    if p.chance(0.5):
        output, expected = p.output(moved(y))
        if has_indices := p.chance(0.7):  # their difference, so that none hides in the tolerance
            expected = [expected, moved(0 * y)]
            output["results"] = lambda r: [r[0], r[1] - moved(indices)]
        first, more = p.operand(moved(x)), output | {"return_indices": has_indices}
        return p.check(cg.max_pool, first, window, expected=expected, **settings, **more)
    dy = p.values(y.shape, broadcasts=True)
    dx = (0 * x).flatten(2).scatter_add(2, indices.flatten(2), dy.flatten(2)).reshape(x.shape)
    more, expected = p.output(moved(dx))
    more |= settings | {"x": p.operand(moved(x)), "indices": p.pick(None, moved(indices))}
    dy = p.operand(moved(dy))
    return p.check(cg.max_pool_backward, dy, window, expected=expected, slack=2, **more)
