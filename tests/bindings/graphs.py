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
