"""For PyTorch with autograd: drop-in recurrent modules, fused convolution and batch norm.

The examples assume `import torch` and `import cudnn_gen.torch as ct`.
"""

from .._core import publishing as _publishing
from ._functions import batch_norm, conv
from ._recurrent import GRU, LSTM, RNN

__all__ = ["GRU", "LSTM", "RNN", "batch_norm", "conv"]

_publishing.publish(__name__)
