"""Small, valid backend descriptors."""

import itertools
import math

_ids = itertools.count(1)


def tensor(cudnn, *dims, **attributes):
    dims = dims or (2, 8, 4, 4)
    defaults = {
        "data_type": cudnn.DataType.FLOAT,
        "dimensions": dims,
        "strides": [math.prod(dims[index + 1 :]) for index in range(len(dims))],
        "unique_id": next(_ids),
        "byte_alignment": 16,
    }
    return cudnn.backend.Tensor(**defaults | attributes)


def convolution(cudnn, **tensor_attributes):
    settings = cudnn.backend.Convolution(
        comp_type=tensor_attributes.get("data_type", cudnn.DataType.FLOAT),
        conv_mode=cudnn.CUDNN_CROSS_CORRELATION,
        spatial_dims=2,
        dilations=[1, 1],
        filter_strides=[1, 1],
        pre_paddings=[0, 0],
        post_paddings=[0, 0],
    )
    x, y = (tensor(cudnn, **tensor_attributes) for _ in range(2))
    w = tensor(cudnn, 8, 8, 1, 1, **tensor_attributes)
    return cudnn.backend.OperationConvolutionForward(
        conv=settings, x=x, w=w, y=y, alpha=0.1, beta=0.0
    )


def convolution_graph(cudnn):
    return cudnn.backend.OperationGraph(ops=[convolution(cudnn)])


def pooling_backward(cudnn, mode, order, *given, channels=8, side=8):
    """A pool that halves each side. `order` is "NCHW" or "NHWC"; `given` are of x, y and idx."""

    def image(side, **attributes):
        inner = [side * side, side, 1] if order == "NCHW" else [1, side * channels, channels]
        strides = [channels * side * side, *inner]
        return tensor(cudnn, 2, channels, side, side, strides=strides, **attributes)

    window = min(side, 2)
    resample = cudnn.backend.Resample(
        mode=cudnn.ResampleMode[mode],
        comp_type=cudnn.DataType.FLOAT,
        spatial_dims=2,
        padding_mode=cudnn.PaddingMode["NEG_INF_PAD" if mode == "MAXPOOL" else "ZERO_PAD"],
        **dict.fromkeys(("strides", "window_dims"), [cudnn.Fraction(window, 1)] * 2),
        **dict.fromkeys(("pre_paddings", "post_paddings"), [cudnn.Fraction(0, 1)] * 2),
    )
    pooled = side // window
    optional = {
        "x": image(side),
        "y": image(pooled),
        "idx": image(pooled, data_type=cudnn.DataType.INT8),
    }
    return cudnn.backend.OperationResampleBackward(
        resample=resample,
        dx=image(side),
        dy=image(pooled),
        alpha=1.0,
        beta=0.0,
        **{name: optional[name] for name in given},
    )
