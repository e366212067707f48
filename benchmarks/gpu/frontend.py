"""Operations through NVIDIA's cudnn-frontend, for comparison."""

from functools import cache
from typing import Any

import cudnn
import torch

from .harness import Call


@cache
def _handle() -> Any:
    return cudnn.create_handle()


def conv(x: Any, w: Any, y: Any, stride: int, padding: int, bias: Any = None) -> Call:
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


def _graph() -> Any:
    half, single = cudnn.data_type.BFLOAT16, cudnn.data_type.FLOAT
    return cudnn.pygraph(
        handle=_handle(), io_data_type=half, intermediate_data_type=single, compute_data_type=single
    )


def _built(graph: Any, inputs: dict[Any, Any], outputs: dict[Any, Any], follows: bool) -> Call:
    """The call gives the outputs. If it `follows`, it takes PyTorch's current stream each time."""
    for tensor, like in outputs.items():
        kind = cudnn.data_type.FLOAT if like.dtype is torch.float32 else cudnn.data_type.BFLOAT16
        tensor.set_output(True).set_data_type(kind)
        tensor.set_dim(list(like.shape)).set_stride(list(like.stride()))
    graph.build([cudnn.heur_mode.A, cudnn.heur_mode.FALLBACK])
    handle, buffers, results = _handle(), inputs | outputs, list(outputs.values())
    workspace = torch.empty(graph.get_workspace_size() + 1, dtype=torch.uint8, device="cuda")
    cudnn.set_stream(handle, torch.cuda.current_stream().cuda_stream)

    def call() -> Any:
        if follows:
            cudnn.set_stream(handle, torch.cuda.current_stream().cuda_stream)
        graph.execute(buffers, workspace, handle=handle)
        return results

    return call


def attention(q: Any, k: Any, v: Any, dy: Any, causal: bool) -> tuple[Call, Call]:
    """Forward and backward in bfloat16. Without dy it is inference, on one stream, both times."""
    settings = {"attn_scale": q.shape[3] ** -0.5, "use_causal_mask": causal}
    trains, graph = dy is not None, _graph()
    inputs = {graph.tensor_like(each): each for each in (q, k, v)}
    results = torch.empty_like(q), q.new_empty((*q.shape[:3], 1), dtype=torch.float32)
    tensors = graph.sdpa(*inputs, generate_stats=trains, **settings)
    forward = _built(graph, inputs, dict(zip(tensors[: 1 + trains], results, strict=False)), trains)
    if not trains:
        return forward, forward
    graph = _graph()
    inputs = {graph.tensor_like(each): each for each in (q, k, v, results[0], dy, results[1])}
    gradients = zip(graph.sdpa_backward(*inputs, **settings), (q, k, v), strict=True)
    return forward, _built(graph, inputs, {t: torch.empty_like(e) for t, e in gradients}, True)


def norm(kind: str, x: Any, parameters: list[Any], eps: float) -> Call:
    """A layer or RMS norm's inference on rows in bfloat16, on the stream that is current now."""
    graph, rows = _graph(), x.view(*x.shape, 1, 1)
    arrays = [rows, *(each.view(1, -1, 1, 1) for each in parameters)]
    inputs = {graph.tensor_like(each): each for each in arrays}
    named = dict(zip(("input", "scale", "bias"), inputs, strict=False))
    number = torch.full((1, 1, 1, 1), eps)
    inputs[epsilon := graph.tensor_like(number)] = number
    phase = cudnn.norm_forward_phase.INFERENCE
    y = getattr(graph, f"{kind}norm")(norm_forward_phase=phase, epsilon=epsilon, **named)[0]
    return _built(graph, inputs, {y: torch.empty_like(rows)}, False)
