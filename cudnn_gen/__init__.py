"""cuDNN operations on the arrays of any GPU framework.

An array may be PyTorch's, CuPy's, JAX's, Numba's or NumPy's, a `DeviceArray`, or anything with
DLPack or the CUDA array interface. Its strides may be any. The floats are float16, bfloat16,
float32 and float64. Results belong to the framework of a call's first array, and a call returns
without waiting for the GPU unless it has a NumPy array. Besides the errors that it lists, any call
raises `OutOfMemoryError` if no engine fits in memory, and `CudnnError` if there is no GPU.

The examples assume `import numpy as np` and `import cudnn_gen as cg`.

Every operation takes `out` and `stream`, and most take `alpha` and `beta`:

    alpha: Multiplies the result.
    beta: Adds so many times what `out` holds to the result. Unless it is 0, `out` must be given.
    out: An array to write the result into, with its shape and dtype and any strides. By default a
        new one is allocated.
    stream: The CUDA stream to run on, as a framework's stream or its address. Your current stream
        does not wait for it. By default the work runs on the current stream of the arrays.
"""

from cudnn_bindings import CudnnError, NotSupportedError, OutOfMemoryError

from . import _pickles
from . import math as math  # not in __all__, where it would hide Python's own
from ._adapters.device_array import DeviceArray
from ._core import publishing as _publishing
from ._core.options import options, set_options
from ._ops.activation.functions import activation, activation_backward
from ._ops.attention.functions import attention, attention_backward, attention_train
from ._ops.attention.results import AttentionGradients, AttentionResult, AttentionSaved
from ._ops.batch_norm.functions import (
    batch_norm_backward,
    batch_norm_infer,
    batch_norm_infer_backward,
    batch_norm_train,
)
from ._ops.batch_norm.results import BatchNormGradients, BatchNormResult, BatchNormSaved
from ._ops.conv.functions import (
    conv,
    conv_backward_bias,
    conv_backward_data,
    conv_backward_filter,
    conv_transpose,
)
from ._ops.copy import to_device
from ._ops.ctc.functions import CTCLossResult, ctc_loss
from ._ops.dropout import DropoutResult, DropoutSaved, dropout, dropout_backward
from ._ops.fuse.fused import Fused, fuse
from ._ops.matmul import matmul
from ._ops.norm.by_channels import (
    group_norm,
    group_norm_backward,
    group_norm_train,
    instance_norm,
    instance_norm_backward,
    instance_norm_train,
)
from ._ops.norm.over_axes import (
    layer_norm,
    layer_norm_backward,
    layer_norm_train,
    rms_norm,
    rms_norm_backward,
    rms_norm_train,
)
from ._ops.norm.results import NormGradients, NormResult, NormSaved
from ._ops.pool.functions import avg_pool, avg_pool_backward, max_pool, max_pool_backward
from ._ops.rnn.layer import RNN
from ._ops.rnn.results import RNNGradients, RNNResult, RNNSaved, RNNTrainingResult
from ._ops.softmax import log_softmax, log_softmax_backward, softmax, softmax_backward
from ._runtime.capture import Replay, capture
from ._runtime.dispatch import clear_caches
from ._runtime.engine import Candidate, Engine
from ._runtime.plan import Plan, plan

__all__ = [
    "RNN",
    "AttentionGradients",
    "AttentionResult",
    "AttentionSaved",
    "BatchNormGradients",
    "BatchNormResult",
    "BatchNormSaved",
    "CTCLossResult",
    "Candidate",
    "CudnnError",
    "DeviceArray",
    "DropoutResult",
    "DropoutSaved",
    "Engine",
    "Fused",
    "NormGradients",
    "NormResult",
    "NormSaved",
    "NotSupportedError",
    "OutOfMemoryError",
    "Plan",
    "RNNGradients",
    "RNNResult",
    "RNNSaved",
    "RNNTrainingResult",
    "Replay",
    "activation",
    "activation_backward",
    "attention",
    "attention_backward",
    "attention_train",
    "avg_pool",
    "avg_pool_backward",
    "batch_norm_backward",
    "batch_norm_infer",
    "batch_norm_infer_backward",
    "batch_norm_train",
    "capture",
    "clear_caches",
    "conv",
    "conv_backward_bias",
    "conv_backward_data",
    "conv_backward_filter",
    "conv_transpose",
    "ctc_loss",
    "dropout",
    "dropout_backward",
    "fuse",
    "group_norm",
    "group_norm_backward",
    "group_norm_train",
    "instance_norm",
    "instance_norm_backward",
    "instance_norm_train",
    "layer_norm",
    "layer_norm_backward",
    "layer_norm_train",
    "log_softmax",
    "log_softmax_backward",
    "matmul",
    "max_pool",
    "max_pool_backward",
    "options",
    "plan",
    "rms_norm",
    "rms_norm_backward",
    "rms_norm_train",
    "set_options",
    "softmax",
    "softmax_backward",
    "to_device",
]

_publishing.publish(__name__)
_pickles.install(globals())
