"""For PyTorch: drop-in modules and functions, with autograd and under `torch.compile`.

Where these cannot serve, as on the CPU or in an export, PyTorch's own operations run instead.

The examples assume `import torch` and `import cudnn_gen.torch as ct`.
"""

from .._core import publishing as _publishing
from ._attention import attention
from ._conversion import convert, revert
from ._functions import batch_norm, conv
from ._norm_layers import BatchNorm2d, BatchNorm3d, GroupNorm, LayerNorm, RMSNorm
from ._norms import layer_norm, rms_norm
from ._recurrent import GRU, LSTM, RNN

__all__ = [
    "GRU",
    "LSTM",
    "RNN",
    "BatchNorm2d",
    "BatchNorm3d",
    "GroupNorm",
    "LayerNorm",
    "RMSNorm",
    "attention",
    "batch_norm",
    "conv",
    "convert",
    "layer_norm",
    "revert",
    "rms_norm",
]

_publishing.publish(__name__)
