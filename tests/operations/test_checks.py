"""Bad calls are named in the user's terms, before any GPU is needed."""

import functools
import itertools
import os
import subprocess
import sys

import numpy as np
import pytest

import cudnn_gen as cg
from cudnn_gen._adapters.base import View
from cudnn_gen._core.dtypes import FLOAT32
from cudnn_gen._core.layout import dense
from cudnn_gen._ops.conv.operations import CONV
from cudnn_gen._ops.pool.functions import MAX_POOL
from cudnn_gen._runtime.operands import _common_device


def a(*shape, dtype="f"):
    return np.zeros(shape, dtype)


X, W, C = a(2, 4, 6, 6), a(6, 4, 3, 3), a(4)
READ_ONLY = np.broadcast_to(a(2, 6, 4, 4), (2, 6, 4, 4))
HUGE = np.broadcast_to(a(1, dtype="e"), (2049, 1, 1024, 1024))


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (
            lambda: cg.conv(a(2, 5, 6, 6), a(2, 2, 3, 3), groups=2),
            ValueError,
            "5 channels.*groups=2",
        ),
        (lambda: cg.conv(X, a(6, 3, 3, 3)), ValueError, "each filter of w needs 4"),
        (lambda: cg.conv(X, a(6, 4, 3)), ValueError, "equally many axes"),
        (lambda: cg.conv(a(4, 4), a(4, 4)), ValueError, "3 to 5 axes"),
        (lambda: cg.conv(X, a(6, 4, 7, 7)), ValueError, "filter spans 7"),
        (lambda: cg.conv(X, W.astype("d")), ValueError, "x is float32 but w is float64"),
        (lambda: cg.conv(X.astype("F"), W), ValueError, "x is complex64 but w is float32"),
        (lambda: cg.conv(X.astype("i"), W), TypeError, "x is int32"),
        (lambda: cg.conv([1.0], W), TypeError, "x must be an array.*list"),
        (lambda: cg.conv(X, None), TypeError, "w must be an array.*None"),
        (lambda: cg.conv(X, W, C), ValueError, r"bias.*needs \(6,\)"),
        (lambda: cg.conv(X, W, residual=X), ValueError, "residual has the shape"),
        (lambda: cg.conv(X, W, stride=0), ValueError, "stride must be from 1"),
        (lambda: cg.conv(X, W, stride=1.5), TypeError, "stride must be an int"),
        (lambda: cg.conv(X, W, dilation=[1, 1, 1]), ValueError, "each of 2 axes"),
        (lambda: cg.conv(X, W, padding="reflect"), ValueError, "'valid', 'same', 'full'"),
        (lambda: cg.conv(X, W, padding={}), TypeError, "no dict"),
        (lambda: cg.conv(X, W, activation="mish"), ValueError, "activation must be one of"),
        (lambda: cg.conv(X, W, activation="relu", beta=1), ValueError, "beta cannot go with"),
        (lambda: cg.conv(X, W, beta=1), ValueError, "pass that array in `out`"),
        (lambda: cg.conv(X, W, out=a(2, 6, 4, 5)), ValueError, "but the result is"),
        (lambda: cg.conv(X, W, out=a(2, 6, 4, 4, dtype="i")), TypeError, "out is int32"),
        (
            lambda: cg.plan(functools.wraps(cg.conv)(lambda *a, **k: 0), X, W),
            TypeError,
            "plan the operation itself",
        ),
        (lambda: cg.conv(X, W, out=READ_ONLY), ValueError, "out is read-only"),
        (lambda: cg.conv(X, a(4, 4, 1, 1), out=X), ValueError, "out overlaps x"),
        (lambda: cg.conv(X, W, channel_axis=2), ValueError, "channel_axis must be 1 or -1"),
        (lambda: cg.conv(HUGE, a(1, 1, 1, 1, dtype="e")), ValueError, "split the batch"),
        (lambda: cg.conv_transpose(X, a(4, 2, 3, 3), output_padding=1), ValueError, "less than"),
        (lambda: cg.conv_backward_data(X, W, X.shape), ValueError, "dy has the shape"),
        (lambda: cg.softmax(X, 4), ValueError, "out of range"),
        (lambda: cg.softmax(X, (1, -3)), ValueError, "only once"),
        (lambda: cg.softmax(X[:1], out=X[1:, ::-1][..., None]), ValueError, "but the result is"),
        (lambda: cg.softmax(C[:3], out=C[1:]), ValueError, "out overlaps x"),
        (lambda: cg.max_pool(X, 2, padding=2), ValueError, "at most half"),
        (lambda: cg.max_pool(X, 7), ValueError, "larger than x"),
        (lambda: cg.activation(X, "relu", coefficient=2), ValueError, "takes no coefficient"),
        (lambda: cg.activation_backward(X, "gelu", y=X), TypeError, "needs x"),
        (lambda: cg.batch_norm_train(a(1, 4), C, C), ValueError, "one value and no variance"),
        (lambda: cg.batch_norm_train(X, a(3), C), ValueError, "one value for each channel"),
        (lambda: cg.batch_norm_train(X, C, C, running_mean=a(4)), ValueError, "both"),
        (
            lambda: cg.batch_norm_train(X, C, C, running_mean=C, running_var=a(4)),
            ValueError,
            "overlaps",
        ),
        (lambda: cg.batch_norm_train(X, C, C, momentum=2), ValueError, "from 0 to 1"),
        (
            lambda: cg.batch_norm_infer(X, C, C, mean=C, var=C.astype("d")),
            ValueError,
            "needs float32",
        ),
        (lambda: cg.batch_norm_backward(X, None), TypeError, "from batch_norm_train"),
        (lambda: cg.plan(print, X), TypeError, "one of cudnn_gen's stateless"),
        (lambda: cg.plan(cg.softmax, X, engine=3), TypeError, "candidates"),
        (lambda: cg.attention(X[0], X[0], X[0]), ValueError, "batch, heads, steps and size"),
        (lambda: cg.attention(X, X[:, :3], X[:, :3]), ValueError, "4 heads, which do not divide"),
        (lambda: cg.attention(X, X, X[:, :, :5]), ValueError, "k's batch, heads and steps"),
        (lambda: cg.attention(X, X, X, bias=a(2, 6, 6)), ValueError, "must broadcast"),
        (lambda: cg.attention(X, X, X, bias=a(6, dtype="i")), TypeError, "bias is int32"),
        (lambda: cg.attention(X, X, X, causal="top"), ValueError, "'bottom_right'"),
        (lambda: cg.attention(X, X, X, window=0), ValueError, "window must be from 1"),
        (lambda: cg.attention(X, X, X, kv_lengths=[7, 1]), ValueError, "kv_lengths .* 0 to 6"),
        (lambda: cg.attention(X, X[:, :, :2], X[:, :, :2], q_lengths=[6]), ValueError, "the batch"),
        (lambda: cg.attention(X, X, X, q_lengths=[1.5, 2]), TypeError, "must hold integers"),
        (lambda: cg.attention_train(X, X, X, dropout=1.5), ValueError, "from 0 to 1"),
        (lambda: cg.attention_backward(X, (X,)), TypeError, "come from attention_train"),
        (lambda: cg.layer_norm(X, a(6, 6)), ValueError, "the axes that `axis` names"),
        (lambda: cg.layer_norm(X, a(6, dtype="d")), ValueError, "make it float32"),
        (lambda: cg.rms_norm(X, eps=-1), ValueError, "eps cannot be negative"),
        (lambda: cg.instance_norm(a(2, 4)), ValueError, "at least one spatial"),
        (lambda: cg.group_norm(X, 3), ValueError, "4 channels.*groups=3"),
        (lambda: cg.matmul(a(2, 3), a(4, 3)), ValueError, "pass b.T"),
        (lambda: cg.matmul(a(2, 3, 3), a(4, 3, 3)), ValueError, "do not broadcast"),
        (lambda: cg.matmul(a(2, 3), a(3, 4), a(2)), ValueError, "bias .* must broadcast"),
        (lambda: cg.dropout(X, 0.5, seed=0.5), TypeError, "seed must be an int"),
        (lambda: cg.ctc_loss(X[0], [[1]] * 6, [5] * 6, [1] * 6), ValueError, "lengths .* 0 to 4"),
        (lambda: cg.ctc_loss(X[0], [[0]] * 6, [4] * 6, [1] * 6), ValueError, "holds the blank"),
        (lambda: cg.ctc_loss(X[0], [[6]] * 6, [4] * 6, [1] * 6), ValueError, "labels .* 0 to 5"),
        (lambda: cg.ctc_loss(X[0], [1] * 5, [4] * 6, [1] * 6), ValueError, "add up to 6"),
        (lambda: cg.ctc_loss(X[0], [[1]] * 4, [4] * 4, [1] * 4), ValueError, "second axis"),
        (lambda: cg.max_pool(X, 3, dilation=3), ValueError, "with dilation"),
        (lambda: cg.conv(X + 0j, W + 0j, activation="relu"), ValueError, "not defined for complex"),
        (lambda: cg.softmax(X + 0j), TypeError, "Only the convolutions"),
        (lambda: cg.fuse(lambda x: x + C)(C), TypeError, "as an argument of its own"),
        (lambda: cg.fuse(lambda xs: xs[0])([C]), TypeError, "as an argument of its own"),
        (lambda: cg.fuse(lambda x: x if x > 0 else -x)(C), TypeError, "cg.math.where"),
        (lambda: cg.fuse(lambda x: np.asarray(x))(C), TypeError, "no values yet"),
        (lambda: cg.fuse(lambda x, y: x + y)(X, C), ValueError, "do not broadcast"),
        (lambda: cg.fuse(lambda x: x + 1)(a(2, dtype="i")), TypeError, "of integers"),
        (lambda: cg.fuse(lambda x: x & x)(C), TypeError, "take booleans"),
        (lambda: cg.fuse(lambda x: cg.layer_norm_train(x))(C), TypeError, "forward only"),
        (lambda: cg.fuse(lambda x: cg.softmax(x, out=x))(C), TypeError, "to the fused function"),
        (lambda: cg.fuse(lambda x: 1)(C), TypeError, "must return an array"),
        (lambda: cg.fuse(lambda x, out: x), TypeError, "rename that parameter"),
        (lambda: cg.set_options(tf23=True), TypeError, "no option 'tf23'"),
        (lambda: cg.set_options(workspace_limit=-1), ValueError, "number of bytes"),
    ],
)
def test_refusals(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_arrays_on_two_devices():
    views = [View(None, 0, dense([1], FLOAT32), device) for device in (0, 1)]
    with pytest.raises(ValueError, match=r"w is on GPU 1 but x is on GPU 0"):
        _common_device(CONV, [*views, None, None, None])


def test_without_a_gpu_the_error_says_so():
    program = "import numpy, cudnn_gen; cudnn_gen.softmax(numpy.ones(3))"
    environment = os.environ | {"CUDA_VISIBLE_DEVICES": "", "PYTHONPATH": os.pathsep.join(sys.path)}
    done = subprocess.run(
        [sys.executable, "-c", program], env=environment, capture_output=True, text=True
    )
    assert "needs an NVIDIA GPU and has no CPU back end" in done.stderr


def test_conv_lengths_count_the_windows_that_fit():
    for size, window, stride, dilation, before, after in itertools.product(
        range(1, 7), range(1, 4), range(1, 4), (1, 2), range(3), range(3)
    ):
        starts = range(-before, size + after - (window - 1) * dilation, stride)
        if starts:
            parameters = CONV.parameters(stride, ((before, after),), dilation)
            layouts = dense([1, 1, size], FLOAT32), dense([1, 1, window], FLOAT32)
            (axis,) = CONV.infer([*layouts, None, None], parameters).axes
            assert axis.y == len(starts)
            assert (
                len(range(-before, size + axis.after - (window - 1) * dilation, stride)) == axis.y
            )


def test_ceil_mode_adds_only_windows_that_start_before_the_padding():
    for size, window, stride, pad in itertools.product(
        range(4, 9), range(2, 5), range(1, 4), (0, 1)
    ):
        starts = [s for s in range(-pad, size, stride) if s - stride + window < size + pad]
        parameters = MAX_POOL.parameters(window, stride, pad, ceil_mode=True)
        problem = MAX_POOL.infer([dense([1, 1, size], FLOAT32)], parameters)
        assert problem.results[0].shape == (1, 1, len(starts))
