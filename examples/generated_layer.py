"""A softmax and a backend-API convolution through the generated bindings alone.

Needs a GPU and cuda-core, which `pip install ".[cu13]"` or ".[cu12]" brings with cuDNN.
"""

import math
from typing import Any

import numpy as np
from cuda.core import Buffer, Device, LegacyPinnedMemoryResource

from cudnn_bindings import v9 as cudnn
from cudnn_bindings.v9 import backend

Array = np.ndarray[Any, np.dtype[np.float32]]

device = Device()
device.set_current()
stream = device.create_stream()


def to_gpu(array: Array) -> Buffer:
    with LegacyPinnedMemoryResource().allocate(array.nbytes, stream=stream) as pinned:
        np.from_dlpack(pinned).view(np.float32)[:] = array.ravel()
        buffer = device.allocate(array.nbytes, stream=stream)
        buffer.copy_from(pinned, stream=stream)
        stream.sync()
    return buffer


def to_host(buffer: Buffer, shape: tuple[int, ...]) -> Array:
    with LegacyPinnedMemoryResource().allocate(buffer.size, stream=stream) as pinned:
        buffer.copy_to(pinned, stream=stream)
        stream.sync()
        return np.from_dlpack(pinned).view(np.float32).reshape(shape).copy()


def softmax(handle: cudnn.Handle, x: Array) -> Array:
    """Over axis 1 of an N, C, H, W array."""
    x_gpu, y_gpu = to_gpu(x), device.allocate(x.nbytes, stream=stream)
    with cudnn.TensorDescriptor() as layout:
        layout.set_4d(cudnn.TensorFormat.NCHW, cudnn.DataType.FLOAT, *x.shape)
        algorithm, mode = cudnn.SoftmaxAlgorithm.ACCURATE, cudnn.SoftmaxMode.CHANNEL
        cudnn.softmax_forward(handle, algorithm, mode, 1.0, layout, x_gpu, 0.0, layout, y_gpu)
    return to_host(y_gpu, x.shape)


def tensor(unique_id: int, shape: tuple[int, ...]) -> backend.Tensor:
    return backend.Tensor(
        data_type=cudnn.DataType.FLOAT,
        dimensions=shape,
        strides=[math.prod(shape[axis + 1 :]) for axis in range(len(shape))],
        unique_id=unique_id,
        byte_alignment=16,
    )


def first_plan(handle: cudnn.Handle, graph: backend.OperationGraph) -> backend.ExecutionPlan:
    """The heuristics' best engine that keeps float32 precision."""
    heuristics = backend.EngineHeuristics(mode=cudnn.BackendHeurMode.A, operation_graph=graph)
    for config in heuristics.results:
        if cudnn.BackendNumericalNote.TENSOR_CORE not in config.engine.numerical_note:
            try:
                return backend.ExecutionPlan(handle=handle, engine_config=config)
            except cudnn.NotSupportedError:
                continue
    raise RuntimeError("no engine runs this graph")


def convolution(handle: cudnn.Handle, x: Array, w: Array) -> Array:
    """With stride 1 and no padding."""
    shape = (len(x), len(w), x.shape[2] - w.shape[2] + 1, x.shape[3] - w.shape[3] + 1)
    operation = backend.OperationConvolutionForward(
        x=tensor(1, x.shape),
        w=tensor(2, w.shape),
        y=tensor(3, shape),
        conv=backend.Convolution(
            comp_type=cudnn.DataType.FLOAT,
            conv_mode=cudnn.ConvolutionMode.CROSS_CORRELATION,
            spatial_dims=2,
            dilations=[1, 1],
            filter_strides=[1, 1],
            pre_paddings=[0, 0],
            post_paddings=[0, 0],
        ),
        alpha=1.0,
        beta=0.0,
    )
    plan = first_plan(handle, backend.OperationGraph(handle=handle, ops=[operation]))
    y_gpu = device.allocate(4 * math.prod(shape), stream=stream)
    buffers = backend.VariantPack(
        unique_ids=[1, 2, 3],
        data_pointers=[to_gpu(x), to_gpu(w), y_gpu],
        workspace=device.allocate(max(plan.workspace_size, 1), stream=stream),
    )
    cudnn.backend_execute(handle, plan, buffers)
    return to_host(y_gpu, shape)


def main() -> None:
    random = np.random.default_rng(0)
    x = random.standard_normal((2, 8, 12, 12), dtype=np.float32)
    w = random.standard_normal((4, 8, 3, 3), dtype=np.float32)
    exponentials = np.exp(x.astype(np.float64))
    windows = np.lib.stride_tricks.sliding_window_view(x.astype(np.float64), (3, 3), axis=(2, 3))

    with cudnn.Handle() as handle:
        handle.set_stream(stream)
        results = {
            "softmax": (softmax(handle, x), exponentials / exponentials.sum(1, keepdims=True)),
            "convolution": (convolution(handle, x, w), np.einsum("nchwrs,kcrs->nkhw", windows, w)),
        }
    print(f"cuDNN {cudnn.get_version()} on {device.name}")
    for name, (actual, expected) in results.items():
        np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4)
        print(f"{name} matches NumPy within {np.abs(actual - expected).max():.1e}")


if __name__ == "__main__":
    main()
