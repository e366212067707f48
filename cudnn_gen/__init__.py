"""cuDNN operations on the arrays of any GPU framework."""

from cudnn_bindings import CudnnError, NotSupportedError, OutOfMemoryError

from ._api.activation import activation, activation_backward
from ._api.arrays import to_device
from ._api.batch_norm import (
    BatchNormGradients,
    BatchNormResult,
    BatchNormSaved,
    batch_norm_backward,
    batch_norm_infer,
    batch_norm_infer_backward,
    batch_norm_train,
)
from ._api.conv import (
    conv,
    conv_backward_bias,
    conv_backward_data,
    conv_backward_filter,
    conv_transpose,
)
from ._api.plan import Plan, plan
from ._api.pool import avg_pool, avg_pool_backward, max_pool, max_pool_backward
from ._api.rnn import RNN, RNNGradients, RNNResult, RNNSaved, RNNTrainingResult
from ._api.softmax import log_softmax, log_softmax_backward, softmax, softmax_backward
from ._arrays.device_array import DeviceArray
from ._options import options, set_options
from ._run.capture import Replay, capture
from ._run.dispatch import clear_caches
from ._run.program import Engine
from ._run.tuning import Candidate

__all__ = [
    "RNN",
    "BatchNormGradients",
    "BatchNormResult",
    "BatchNormSaved",
    "Candidate",
    "CudnnError",
    "DeviceArray",
    "Engine",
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
    "log_softmax",
    "log_softmax_backward",
    "max_pool",
    "max_pool_backward",
    "options",
    "plan",
    "set_options",
    "softmax",
    "softmax_backward",
    "to_device",
]
