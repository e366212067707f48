"""For PyTorch with autograd: drop-in recurrent modules, fused convolution and batch norm."""

from ._functions import batch_norm, conv
from ._recurrent import GRU, LSTM, RNN

__all__ = ["GRU", "LSTM", "RNN", "batch_norm", "conv"]
