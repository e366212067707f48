"""A convolution through NVIDIA's cudnn-frontend, for comparison."""

from collections.abc import Callable
from functools import cache
from typing import Any

import cudnn
import torch


@cache
def _handle() -> Any:
    return cudnn.create_handle()


def conv(x: Any, w: Any, y: Any, stride: int, padding: int, bias: Any = None) -> Callable[[], Any]:
    """With a bias it adds that and a ReLU, and follows PyTorch's current stream."""
    handle, half, single = _handle(), cudnn.data_type.HALF, cudnn.data_type.FLOAT
    graph = cudnn.pygraph(
        handle=handle, io_data_type=half, intermediate_data_type=single, compute_data_type=single
    )
    buffers = {graph.tensor_like(x): x, graph.tensor_like(w): w}
    result = graph.conv_fprop(*buffers, padding=[padding] * 2, stride=[stride] * 2, dilation=[1, 1])
    if bias is not None:
        size = len(bias)
        addend = graph.tensor(dim=[1, size, 1, 1], stride=[size, 1, size, size], data_type=half)
        buffers[addend] = bias
        result = graph.relu(graph.bias(result, addend))
    result.set_output(True).set_data_type(half).set_dim(list(y.shape)).set_stride(list(y.stride()))
    graph.build([cudnn.heur_mode.A, cudnn.heur_mode.FALLBACK])
    buffers[result] = y
    workspace = torch.empty(graph.get_workspace_size() + 1, dtype=torch.uint8, device="cuda")
    cudnn.set_stream(handle, torch.cuda.current_stream().cuda_stream)

    def call() -> Any:
        if bias is not None:
            cudnn.set_stream(handle, torch.cuda.current_stream().cuda_stream)
        graph.execute(buffers, workspace, handle=handle)
        return y

    return call
