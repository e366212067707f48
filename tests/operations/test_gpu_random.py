"""Every operation, on each dtype of each framework, with seeded shapes, strides and options."""

import numpy as np
import pytest

import cudnn_gen as cg
from tests.operations.frameworks import Case, rounded

pytestmark = pytest.mark.gpu


@pytest.fixture
def ref():
    return pytest.importorskip("tests.operations.reference")


def mover(channel_axis):
    """From N, C, spatial to the axes that the operation is told of."""
    return lambda a: a if a is None or channel_axis == 1 else np.moveaxis(a, 1, -1)


class Convolution:
    def __init__(self, case):
        self.spatial = spatial = case.pick(1, 2, 2, 2, 3)
        groups = case.pick(1, 1, 1, 2, 4)
        channels, filters = (groups * case.pick(1, 3, 8) for _ in range(2))
        window, stride, dilation = (case.ints(1, high, spatial) for high in (3, 3, 2))
        spans = [(n - 1) * d + 1 for n, d in zip(window, dilation, strict=False)]
        sizes = [span + extra for span, extra in zip(spans, case.ints(0, 5, spatial), strict=False)]
        padding = case.pick("valid", "same", "full", "even", "uneven")
        totals = [
            max((-(-n // s) - 1) * s + k - n, 0)
            for n, s, k in zip(sizes, stride, spans, strict=False)
        ]
        self.pads = {
            "valid": [(0, 0)] * spatial,
            "same": [(total // 2, total - total // 2) for total in totals],
            "full": [(span - 1, span - 1) for span in spans],
            "even": [(pad, pad) for pad in case.ints(0, 3, spatial)],
            "uneven": [case.ints(0, 3, 2) for _ in range(spatial)],
        }[padding]
        padding = {"even": [pad for pad, _ in self.pads], "uneven": self.pads}.get(padding, padding)
        self.common = {"stride": stride, "dilation": dilation, "groups": groups}
        self.common["flip"] = case.pick(False, False, True)
        self.settings = self.common | {"padding": padding, "channel_axis": case.pick(1, 1, -1)}
        self.move = mover(self.settings["channel_axis"])
        self.x = case.values(case.pick(1, 2, 5), channels, *sizes)
        self.w = case.values(filters, channels // groups, *window)


def test_conv_and_its_gradients(case, ref):
    c = Convolution(case)
    y, gradients = ref.evaluate(lambda x, w: ref.conv(x, w, c.pads, **c.common), c.x, c.w)
    dy = case.values(*y.shape)
    dx, dw = map(c.move, gradients(dy))
    x_gpu, w_gpu, dy_gpu = (case.put(c.move(each)) for each in (c.x, c.w, dy))
    case.check(cg.conv, x_gpu, w_gpu, expected=c.move(y), **c.settings)
    case.check(cg.conv_backward_data, dy_gpu, w_gpu, dx.shape, expected=dx, **c.settings)
    case.check(cg.conv_backward_filter, dy_gpu, x_gpu, dw.shape, expected=dw, **c.settings)
    dbias = dy.sum((0, *range(2, dy.ndim)))
    case.check(
        cg.conv_backward_bias, dy_gpu, expected=dbias, channel_axis=c.settings["channel_axis"]
    )


@pytest.mark.parametrize("route", ["packed", "padded and flipped by copies", "in float32"])
@pytest.mark.parametrize("seed", range(8))
def test_the_fallback_routes_of_conv(ref, route, seed):
    case = Case("cupy", "float16", seed)
    c = Convolution(case)
    y, gradients = ref.evaluate(lambda x, w: ref.conv(x, w, c.pads, **c.common), c.x, c.w)
    dy = case.values(*y.shape)
    dx, dw = map(c.move, gradients(dy))
    x_gpu, w_gpu, dy_gpu = (case.put(c.move(each)) for each in (c.x, c.w, dy))
    for function, arguments, expected in (
        (cg.conv, (x_gpu, w_gpu), c.move(y)),
        (cg.conv_backward_data, (dy_gpu, w_gpu, dx.shape), dx),
        (cg.conv_backward_filter, (dy_gpu, x_gpu, dw.shape), dw),
    ):
        out = case.put(np.ones(expected.shape))
        settings = c.settings | {"alpha": 2, "beta": 3, "out": out, "engine": cg.Engine(route)}
        plan = cg.plan(function, *arguments, **settings)
        case.close(plan(*arguments[:2], out=out), 2 * expected + 3, function.__name__)


def test_conv_with_bias_residual_and_activation(case, ref):
    c = Convolution(case)
    kind = case.pick(None, "relu", "relu", *ref.ACTIVATIONS)
    y, _ = ref.evaluate(lambda x, w: ref.conv(x, w, c.pads, **c.common), c.x, c.w)
    bias = case.pick(None, case.values(len(c.w)), case.values(len(c.w)))
    residual, alpha = case.pick(None, case.values(*y.shape)), case.pick(1, 0.25)
    y = alpha * y + (0 if bias is None else ref.per_channel(bias, y))
    y = y + (0 if residual is None else residual)
    # An error in the sum passes through the activation, however small its result is.
    slack = max(np.abs(y).max(), 1)
    y = y if kind is None else ref.evaluate(ref.ACTIVATIONS[kind], y)[0]
    case.check(
        cg.conv,
        *(case.put(each) for each in (c.move(c.x), c.move(c.w), bias)),
        expected=c.move(y),
        blends=False,
        slack=slack / max(np.abs(y).max(), 1),
        residual=case.put(c.move(residual)),
        activation=kind,
        alpha=alpha,
        **c.settings,
    )


def test_conv_transpose(case, ref):
    spatial, groups = case.pick(1, 2, 2, 3), case.pick(1, 1, 2)
    stride, dilation, padding = (case.ints(*span, spatial) for span in ((1, 3), (1, 3), (0, 1)))
    extra = [int(case.random.integers(max(pair))) for pair in zip(stride, dilation, strict=False)]
    x = case.values(2, groups * case.pick(1, 4), *case.ints(3, 5, spatial))
    w = case.values(x.shape[1], case.pick(1, 3, 8), *case.ints(1, 3, spatial))
    bias, axis = case.pick(None, case.values(w.shape[1] * groups)), case.pick(1, -1)
    settings = {"stride": stride, "dilation": dilation, "padding": padding, "groups": groups}
    transposed = getattr(ref.F, f"conv_transpose{spatial}d")
    y, _ = ref.evaluate(lambda *a: transposed(*a, output_padding=extra, **settings), x, w, bias)
    move = mover(axis)
    case.check(
        cg.conv_transpose,
        *(case.put(each) for each in (move(x), move(w), bias)),
        expected=move(y),
        blends=bias is None,
        output_padding=extra,
        channel_axis=axis,
        **settings,
    )


@pytest.mark.parametrize("log", [False, True])
def test_softmax(case, ref, log):
    for _ in range(3):
        x = case.values(*case.ints(1, 6, case.pick(1, 2, 3, 4, 6)))
        axes = tuple(int(each) for each in case.random.permutation(x.ndim)[: case.pick(1, 2, 3)])
        axis = case.pick(axes, axes[0], axes[0] - x.ndim)

        def function(x, axis=axis):
            logarithm = x - x.logsumexp(axis, keepdim=True)
            return logarithm if log else logarithm.exp()

        y, gradients = ref.evaluate(function, x)
        dy = case.values(*x.shape)
        settings = {} if log else {"algorithm": case.pick("accurate", "fast")}
        case.check(cg.log_softmax if log else cg.softmax, case.put(x), axis, expected=y, **settings)
        backward = cg.log_softmax_backward if log else cg.softmax_backward
        case.check(backward, case.put(dy), case.put(y), axis, expected=gradients(dy)[0], slack=3)


def test_activations(case, ref):
    for kind, function in ref.ACTIVATIONS.items():
        x = rounded(3 * case.values(*case.ints(1, 5, case.pick(0, 1, 2, 4, 6))), case.dtype)
        coefficient = case.pick(None, 1.7) if kind in ("elu", "clipped_relu", "swish") else None
        coefficient = coefficient and float(rounded(coefficient, case.dtype))
        y, gradients = ref.evaluate(lambda x, f=function, c=coefficient: f(x, c), x)
        dy = case.values(*x.shape)
        case.check(cg.activation, case.put(x), kind, expected=y, coefficient=coefficient)
        given = case.pick("x", "xy", "y" if kind in ("relu", "sigmoid", "tanh") else "x")
        arrays = {name: case.put(values) for name, values in (("x", x), ("y", y)) if name in given}
        case.check(
            cg.activation_backward,
            case.put(dy),
            kind,
            expected=gradients(dy)[0],
            slack=3,
            coefficient=coefficient,
            **arrays,
        )


@pytest.mark.parametrize("kind", ["max", "avg"])
def test_pooling(case, ref, kind):
    for _ in range(3):
        spatial, axis = case.pick(1, 2, 2, 3), case.pick(1, 1, -1)
        window, move = case.ints(1, 4, spatial), mover(axis)
        settings = {
            "stride": case.pick(None, case.ints(1, 3, spatial)),
            "padding": [int(case.random.integers(each // 2 + 1)) for each in window],
            "ceil_mode": case.pick(False, True),
        } | ({"count_include_pad": case.pick(False, True)} if kind == "avg" else {})
        x = case.values(case.pick(1, 3), case.pick(1, 3, 8), *case.ints(4, 8, spatial))
        pool = getattr(ref.F, f"{kind}_pool{spatial}d")
        y, gradients = ref.evaluate(lambda x, p=pool, w=window, s=settings: p(x, w, **s), x)
        dy, x_gpu = case.values(*y.shape), case.put(move(x))
        settings["channel_axis"] = axis
        case.check(getattr(cg, f"{kind}_pool"), x_gpu, window, expected=move(y), **settings)
        with cg.options(deterministic=case.pick(False, True)):
            case.check(
                getattr(cg, f"{kind}_pool_backward"),
                case.put(move(dy)),
                window,
                expected=move(gradients(dy)[0]),
                slack=2,
                x=x_gpu,
                y=case.pick(None, case.put(move(y))),
                **settings,
            )


class Normalization:
    def __init__(self, case, ref, is_narrow=False):
        self.dtype = case.dtype if is_narrow else case.wide  # of the parameters
        self.ref = ref
        self.x = case.values(
            case.pick(6, 9), case.pick(1, 3, 4, 8), *case.ints(1, 4, case.pick(0, 1, 2, 2, 3))
        )
        mode, axis = case.pick("spatial", "spatial", "per_activation"), case.pick(1, 1, -1)
        self.x = mover(axis)(self.x)
        self.settings = {"mode": mode, "channel_axis": axis, "eps": case.pick(1e-5, 0.01)}
        kept = range(1, self.x.ndim) if mode == "per_activation" else [axis % self.x.ndim]
        self.summed = tuple(each for each in range(self.x.ndim) if each not in kept)
        self.shape = [self.x.shape[each] for each in kept]
        self.broadcast = [n if each in kept else 1 for each, n in enumerate(self.x.shape)]
        self.scale, self.bias, self.mean, var = (
            case.values(*self.shape, dtype=self.dtype) for _ in range(4)
        )
        self.var = rounded(var**2 + 0.5, self.dtype)
        self.residual = case.pick(None, case.values(*self.x.shape))
        self.activation = case.pick(None, "relu")

    def normalized(self, x, scale, bias, residual=None, frozen=False):
        mean, var = x.mean(self.summed, True), x.var(self.summed, False, True)
        if frozen:
            mean, var = (
                self.ref.torch.tensor(a.reshape(self.broadcast)) for a in (self.mean, self.var)
            )
        y = (x - mean) / (var + self.settings["eps"]).sqrt() * scale.reshape(self.broadcast)
        return y + bias.reshape(self.broadcast) + (0 if residual is None else residual)


@pytest.mark.parametrize("round_", range(5))
def test_batch_norm_training(case, ref, round_):
    for _ in range(round_ + 1):
        n = Normalization(case, ref, is_narrow=round_ > 2)
    before, gradients = ref.evaluate(n.normalized, n.x, n.scale, n.bias, n.residual)
    mean, var = case.put(n.mean, n.dtype), case.put(n.var, n.dtype)
    y, saved = cg.batch_norm_train(
        case.put(n.x),
        case.put(n.scale, n.dtype),
        case.put(n.bias, n.dtype),
        running_mean=mean,
        running_var=var,
        momentum=0.25,
        residual=case.put(n.residual),
        activation=n.activation,
        **n.settings,
    )
    what = f"{n.x.shape} {n.settings} {n.activation} residual={n.residual is not None}"
    case.close(y, np.maximum(before, 0) if n.activation else before, what)
    case.close(saved.mean, n.x.mean(n.summed), what)
    case.close(saved.inv_std, (n.x.var(n.summed) + n.settings["eps"]) ** -0.5, what)
    case.close(saved.running_mean, 0.75 * n.mean + 0.25 * n.x.mean(n.summed), what)
    case.close(saved.running_var, 0.75 * n.var + 0.25 * n.x.var(n.summed, ddof=1), what)
    if case.framework.writable:
        assert saved.running_mean is mean
    else:
        case.close(mean, n.mean, what)

    # No gradient comes through where rounding could put the ReLU on either side.
    dy = case.values(*n.x.shape) * (np.abs(before) > 0.1)
    expected = gradients(dy * (before > 0) if n.activation else dy)
    out, factors = None, {}
    if case.framework.writable and case.pick(False, True):
        dtypes = (case.dtype, n.dtype, n.dtype, case.dtype)
        out = [
            None if e is None else case.put(np.ones(e.shape), d)
            for e, d in zip(expected, dtypes, strict=False)
        ]
        factors = {"alpha": 2, "beta": 1, "param_alpha": 3, "param_beta": -1}
        blends = ((2, 1), (3, -1), (3, -1), (2, 1))
        expected = [
            None if e is None else a * e + b for e, (a, b) in zip(expected, blends, strict=False)
        ]
    actual = cg.batch_norm_backward(case.put(dy), saved, out=out, **factors)
    for name, got, wanted in zip(actual._fields, actual, expected, strict=True):
        if wanted is None:
            assert got is None
        else:
            case.close(got, wanted, f"{name} {what} {factors}", slack=2)


def test_batch_norm_inference(case, ref):
    n = Normalization(case, ref)
    y, gradients = ref.evaluate(lambda *a: n.normalized(*a, frozen=True), n.x, n.scale, n.bias)
    x, dy = case.put(n.x), case.values(*n.x.shape)
    scale, bias, mean, var = (
        case.put(each, case.wide) for each in (n.scale, n.bias, n.mean, n.var)
    )
    settings = {"mean": mean, "var": var, **n.settings}
    case.check(cg.batch_norm_infer, x, scale, bias, expected=y, **settings)
    residual = case.values(*y.shape)
    fused = {"residual": case.put(residual), "activation": "relu", **settings}
    case.check(
        cg.batch_norm_infer,
        x,
        scale,
        bias,
        expected=np.maximum(y + residual, 0),
        blends=False,
        **fused,
    )
    actual = cg.batch_norm_infer_backward(case.put(dy), x, scale, **settings)
    for name, got, wanted in zip(actual._fields, actual, gradients(dy), strict=False):
        case.close(got, wanted, f"{name} {n.x.shape} {n.settings}")
