"""Wrappers that need a handle, run on a GPU against NumPy."""

import gc
import math
import runpy
import weakref
from pathlib import Path

import numpy as np
import pytest

from cudnn_bindings import v9 as cudnn

pytestmark = pytest.mark.gpu

DATA_TYPES = {
    "float16": cudnn.DataType.HALF,
    "float32": cudnn.DataType.FLOAT,
    "float64": cudnn.DataType.DOUBLE,
}
ACCURATE, CHANNEL = cudnn.SoftmaxAlgorithm.ACCURATE, cudnn.SoftmaxMode.CHANNEL


@pytest.fixture(scope="module")
def cp():
    return pytest.importorskip("cupy")


@pytest.fixture(scope="module")
def handle(cp):
    with cudnn.Handle() as handle:
        yield handle


def described(shape, dtype="float32"):
    descriptor = cudnn.TensorDescriptor()
    strides = [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    descriptor.set_nd(DATA_TYPES[dtype], shape, strides)
    return descriptor


def softmax_of(x):
    exponentials = np.exp(x.astype(np.float64))
    return exponentials / exponentials.sum(1, keepdims=True)


def test_the_example_matches_numpy(capsys):
    example = Path(__file__).parents[2] / "examples/generated_layer.py"
    runpy.run_path(str(example), run_name="__main__")
    assert capsys.readouterr().out.count("matches NumPy") == 2


@pytest.mark.parametrize("dtype", DATA_TYPES)
def test_scales_and_elements_follow_the_data_type(cp, handle, dtype):
    x = np.random.default_rng(0).standard_normal((2, 5, 3, 1)).astype(dtype)
    layout, y = described(x.shape, dtype), cp.empty(x.shape, dtype)
    cudnn.set_tensor(handle, layout, y, 4)
    assert (y.get() == 4).all()
    cudnn.softmax_forward(handle, ACCURATE, CHANNEL, 2, layout, cp.asarray(x), 0.5, layout, y)
    np.testing.assert_allclose(y.get(), 2 * softmax_of(x) + 2, rtol=4 * np.finfo(dtype).eps)


@pytest.mark.parametrize(("dtype", "member"), [("int8", "INT8"), ("int32", "INT32")])
def test_filling_integers_is_right_or_refused(cp, handle, dtype, member):
    layout, y = cudnn.TensorDescriptor(), cp.zeros((1, 4, 2, 2), dtype)
    layout.set_4d(cudnn.TensorFormat.NHWC, cudnn.DataType[member], 1, 4, 2, 2)
    try:
        cudnn.set_tensor(handle, layout, y, 4)
    except cudnn.NotSupportedError:
        assert not y.any()
    else:
        assert y.get().tolist() == np.full(y.shape, 4).tolist()


@pytest.mark.parametrize("framework", ["torch", "jax.numpy", "numba.cuda"])
def test_every_framework_is_a_device_pointer(cp, handle, framework):
    module = pytest.importorskip(framework)
    x = np.random.default_rng(1).standard_normal((2, 5, 1, 1), dtype=np.float32)
    on_gpu = {
        "torch": lambda: module.tensor(x, device="cuda", requires_grad=True),
        "jax.numpy": lambda: module.asarray(x).block_until_ready(),
        "numba.cuda": lambda: module.to_device(x),
    }[framework]()
    layout, y = described(x.shape), cp.empty_like(cp.asarray(x))
    cudnn.softmax_forward(handle, ACCURATE, CHANNEL, 1, layout, on_gpu, 0, layout, y)
    np.testing.assert_allclose(y.get(), softmax_of(x), rtol=1e-5)


def test_a_read_only_or_host_array_is_refused(cp, handle):
    jnp, torch = pytest.importorskip("jax.numpy"), pytest.importorskip("torch")
    layout = described((1, 1, 1, 1))
    with pytest.raises(ValueError, match="y is read-only"):
        cudnn.set_tensor(handle, layout, jnp.zeros(1), 1)
    with pytest.raises(TypeError, match="y is a host array"):
        cudnn.set_tensor(handle, layout, torch.zeros(1), 1)


def test_streams_of_each_framework(cp):
    torch, numba = pytest.importorskip("torch"), pytest.importorskip("numba.cuda")
    ours, theirs, numbas = cp.cuda.Stream(), torch.cuda.Stream(), numba.stream()
    expected = [ours.ptr, theirs.cuda_stream, numbas.__cuda_stream__()[1], 0]
    with cudnn.Handle() as handle:
        for stream, address in zip((ours, theirs, numbas, None), expected, strict=True):
            handle.set_stream(stream)
            assert handle.get_stream() == address


def test_algorithm_search_gives_typed_records_whose_best_one_runs(cp, handle):
    x, w, y = cp.ones((1, 3, 6, 6), "f"), cp.ones((2, 3, 3, 3), "f"), cp.empty((1, 2, 4, 4), "f")
    x_desc, y_desc = described(x.shape), described(y.shape)
    w_desc, conv = cudnn.FilterDescriptor(), cudnn.ConvolutionDescriptor()
    w_desc.set_nd(cudnn.DataType.FLOAT, cudnn.TensorFormat.NCHW, w.shape)
    conv.set_nd([0, 0], [1, 1], [1, 1], cudnn.CUDNN_CROSS_CORRELATION, cudnn.DataType.FLOAT)

    found = cudnn.find_convolution_forward_algorithm(handle, x_desc, w_desc, conv, y_desc)
    best = found[0]
    assert len(found) > 1
    assert best.status is cudnn.Status.SUCCESS
    assert f"algo=ConvolutionFwdAlgo.{best.algo.name}, status=Status.SUCCESS" in repr(best)
    workspace = cp.empty(best.memory, "B")
    cudnn.convolution_forward(
        handle, 1, x_desc, x, w_desc, w, conv, best.algo, workspace, best.memory, 0, y_desc, y
    )
    np.testing.assert_allclose(y.get(), 27, rtol=1e-5)

    (data,) = cudnn.get_convolution_backward_data_algorithm_v7(
        handle, w_desc, y_desc, conv, x_desc, 1
    )
    assert type(data.algo) is cudnn.ConvolutionBwdDataAlgo


def test_a_dropout_descriptor_keeps_its_states(cp, handle):
    class States:
        def __init__(self, size):
            self.array = cp.empty(size, "B")
            self.__cuda_array_interface__ = self.array.__cuda_array_interface__

    size = cudnn.dropout_get_states_size(handle)
    states, dropout = States(size), cudnn.DropoutDescriptor()
    address, alive = states.array.data.ptr, weakref.ref(states)
    dropout.set(handle, 0.25, states, size, 7)
    del states
    gc.collect()
    assert alive() is not None
    assert dropout.get(handle) == (0.25, address, 7)
    cp.cuda.Device().synchronize()
    dropout.close()
    assert alive() is None


def test_rnn_weight_params_come_back_in_new_descriptors(cp, handle):
    rnn = cudnn.RNNDescriptor()
    rnn.set_v8(
        *(cudnn.RNNAlgo.STANDARD, cudnn.RNNMode.GRU, cudnn.RNNBiasMode.DOUBLE_BIAS),
        *(cudnn.DirectionMode.UNIDIRECTIONAL, cudnn.RNNInputMode.LINEAR_INPUT),
        *(cudnn.DataType.FLOAT, cudnn.DataType.FLOAT, cudnn.MathType.DEFAULT_MATH),
        *(4, 6, 6, 1, None, cudnn.RNNPaddingMode.PADDED_IO_ENABLED),
    )
    size = cudnn.get_rnn_weight_space_size(handle, rnn)
    assert size == 4 * 3 * (6 * 4 + 6 * 6 + 2 * 6)
    weights = cp.empty(size, "B")
    gate = cudnn.get_rnn_weight_params(handle, rnn, 0, size, weights, 1)
    assert gate.m_desc.get_nd().dims == [1, 6, 4]
    assert gate.m_addr - weights.data.ptr == 4 * 6 * 4


def test_ctc_loss_takes_labels_on_the_host(cp, handle):
    torch = pytest.importorskip("torch")
    logits = np.random.default_rng(2).standard_normal((6, 2, 4), dtype=np.float32)
    labels, label_lengths, input_lengths = [1, 2, 3, 3, 1], [2, 3], [6, 6]
    layout, loss = described(logits.shape), cudnn.CTCLossDescriptor()
    loss.set_ex(cudnn.DataType.FLOAT, cudnn.LossNormalizationMode.SOFTMAX, 0)
    lists, algorithm = (labels, label_lengths, input_lengths), cudnn.CTCLossAlgo.DETERMINISTIC
    size = cudnn.get_ctc_loss_workspace_size(handle, layout, layout, *lists, algorithm, loss)
    costs, gradients, workspace = cp.empty(2, "f"), cp.empty(logits.shape, "f"), cp.empty(size, "B")
    cudnn.ctc_loss(
        *(handle, layout, cp.asarray(logits), *lists, costs, layout, gradients),
        *(algorithm, loss, workspace, size),
    )
    log_probabilities = torch.tensor(logits).double().log_softmax(2)
    expected = torch.nn.functional.ctc_loss(
        log_probabilities, torch.tensor(labels), input_lengths, label_lengths, reduction="none"
    )
    np.testing.assert_allclose(costs.get(), expected, rtol=1e-5)


def test_a_double_graph_blends_and_its_plan_outlives_its_parts(cp, handle):
    backend, double = cudnn.backend, cudnn.DataType.DOUBLE

    def tensor(unique_id, shape):
        strides = [math.prod(shape[axis + 1 :]) for axis in range(4)]
        return backend.Tensor(
            data_type=double,
            dimensions=shape,
            strides=strides,
            unique_id=unique_id,
            byte_alignment=16,
        )

    def planned():
        conv = backend.Convolution(
            comp_type=double,
            conv_mode=cudnn.ConvolutionMode.CROSS_CORRELATION,
            spatial_dims=2,
            **dict.fromkeys(("dilations", "filter_strides"), (1, 1)),
            **dict.fromkeys(("pre_paddings", "post_paddings"), (0, 0)),
        )
        operation = backend.OperationConvolutionForward(
            alpha=0.1,
            beta=0.5,
            conv=conv,
            x=tensor(1, x.shape),
            w=tensor(2, w.shape),
            y=tensor(3, y.shape),
        )
        graph = backend.OperationGraph(handle=handle, ops=[operation])
        assert graph.engine_global_count > 0
        found = backend.EngineHeuristics(mode=cudnn.BackendHeurMode.A, operation_graph=graph)
        config = found.results[0]
        engine = backend.Engine(operation_graph=graph, global_index=config.engine.global_index)
        assert all(knob.minimum_value <= knob.maximum_value for knob in engine.knob_info)
        assert all(type(each.knob_type) is cudnn.BackendKnobType for each in config.knob_choices)
        return backend.ExecutionPlan(handle=handle, engine_config=config)

    x, w, y = cp.ones((1, 3, 6, 6)), cp.ones((2, 3, 3, 3)), cp.full((1, 2, 4, 4), 4.0)
    plan = planned()
    gc.collect()
    assert '"engine"' in plan.json_representation
    workspace = cp.empty(plan.workspace_size + 1, "B")
    pack = backend.VariantPack(unique_ids=[1, 2, 3], data_pointers=[x, w, y], workspace=workspace)
    cudnn.backend_execute(handle, plan, pack)
    np.testing.assert_allclose(y.get(), 0.1 * 27 + 2, rtol=1e-14)
