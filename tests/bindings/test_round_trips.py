"""What is set on a descriptor comes back from the real library."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.bindings.support import set_rnn

seeded = settings(max_examples=25, derandomize=True, database=None, deadline=None)
sizes = st.integers(1, 9)
reals = st.floats(-1e6, 1e6)


def lists(length, items=sizes):
    return st.lists(items, min_size=length, max_size=length)


def members(kind, names=""):
    return st.sampled_from([kind[name] for name in names.split()] or list(kind))


def floating(cudnn):
    return members(cudnn.DataType, "FLOAT DOUBLE HALF")


def same(got, expected):
    """Equal, and of the same types, since members of two enums can be equal."""
    assert tuple(got) == tuple(expected)
    assert [type(each) for each in got] == [type(each) for each in expected]


def packed_strides(dims):
    return [math.prod(dims[index + 1 :]) for index in range(len(dims))]


def plain_pairs(cudnn):
    """Descriptors whose getter returns the setter's arguments: class, method suffix, arguments."""
    nan, real = members(cudnn.NanPropagation), floating(cudnn)
    layout = members(cudnn.TensorFormat, "NCHW NHWC")
    pooling, convolution = members(cudnn.PoolingMode), members(cudnn.ConvolutionMode)
    compute = members(cudnn.DataType, "FLOAT DOUBLE")
    single, norm = st.just(cudnn.DataType.FLOAT), members(cudnn.LossNormalizationMode)
    reduction = [members(cudnn.ReduceTensorOp), compute, nan, members(cudnn.ReduceTensorIndices)]
    yield "Tensor", "_nd", [real, lists(5), lists(5)]
    yield "Filter", "_4d", [real, layout, *[sizes] * 4]
    yield "Filter", "_nd", [real, layout, lists(5)]
    yield "Pooling", "_2d", [pooling, nan, *[sizes] * 6]
    yield "Pooling", "_nd", [pooling, nan, *[lists(3)] * 3]
    yield "Convolution", "_2d", [*[sizes] * 6, convolution, real]
    yield "Convolution", "_nd", [*[lists(3)] * 3, convolution, real]
    yield "Convolution", "_group_count", [sizes]
    yield "Convolution", "_math_type", [members(cudnn.MathType)]
    yield "Convolution", "_reorder_type", [members(cudnn.ReorderType)]
    yield "Activation", "", [members(cudnn.ActivationMode), nan, reals]
    yield "LRN", "", [sizes, reals, st.floats(0.01, 9), st.floats(1e-5, 9)]
    yield "OpTensor", "", [members(cudnn.OpTensorOp), compute, nan]
    yield "ReduceTensor", "", [*reduction, members(cudnn.IndicesType)]
    yield "CTCLoss", "", [single]
    yield "CTCLoss", "_ex", [single, norm, nan]
    if cudnn.CUDNN_MAJOR >= 8:
        yield "Activation", "_swish_beta", [reals]
        yield "CTCLoss", "_v8", [single, norm, nan, sizes]
    if cudnn.CUDNN_MAJOR >= 9:
        yield "CTCLoss", "_v9", [single, norm, members(cudnn.CTCGradMode), sizes]


@seeded
@given(data=st.data())
def test_getters_return_what_was_set(cudnn, data):
    for stem, suffix, strategies in plain_pairs(cudnn):
        arguments = data.draw(st.tuples(*strategies), label=stem + suffix)
        with getattr(cudnn, f"{stem}Descriptor")() as descriptor:
            getattr(descriptor, f"set{suffix}")(*arguments)
            got = getattr(descriptor, f"get{suffix}")()
        same(got if len(arguments) > 1 else [got], arguments)


@seeded
@given(dims=lists(4), data=st.data())
def test_tensor_layouts_are_numpys(cudnn, dims, data):
    data_type = data.draw(floating(cudnn))
    dtype = {"FLOAT": "f4", "DOUBLE": "f8", "HALF": "f2"}[data_type.name]
    n, c, h, w = dims
    arrays = {
        cudnn.TensorFormat.NCHW: np.empty(dims, dtype),
        cudnn.TensorFormat.NHWC: np.empty((n, h, w, c), dtype).transpose(0, 3, 1, 2),
    }
    for layout, array in arrays.items():
        strides = [each // array.itemsize for each in array.strides]
        by_4d, by_nd, by_strides = (cudnn.TensorDescriptor() for _ in range(3))
        by_4d.set_4d(layout, data_type, *dims)
        by_nd.set_nd_ex(layout, data_type, np.array(dims))
        by_strides.set_4d_ex(data_type, *dims, *strides)
        for tensor in (by_4d, by_nd, by_strides):
            same(tensor.get_4d(), [data_type, *dims, *strides])
            assert tensor.get_size_in_bytes() == array.nbytes


@seeded
@given(rank=st.integers(2, 3), data=st.data())
def test_output_shapes(cudnn, rank, data):
    pads, strides, dilations, window = (data.draw(lists(rank, st.integers(1, 3))) for _ in range(4))
    image, single = data.draw(lists(rank, st.integers(8, 20))), cudnn.DataType.FLOAT
    x, w = cudnn.TensorDescriptor(), cudnn.FilterDescriptor()
    x.set_nd(single, [2, 3, *image], packed_strides([2, 3, *image]))
    w.set_nd(single, cudnn.TensorFormat.NCHW, [5, 3, *window])
    convolution, pooling = cudnn.ConvolutionDescriptor(), cudnn.PoolingDescriptor()
    convolution.set_nd(pads, strides, dilations, cudnn.CUDNN_CROSS_CORRELATION, single)
    pooling.set_nd(cudnn.PoolingMode.MAX, cudnn.CUDNN_PROPAGATE_NAN, window, pads, strides)

    def positions(dilations):
        axes = zip(image, pads, window, dilations, strides, strict=True)
        return [len(range(0, size + 2 * p - (k - 1) * d, s)) for size, p, k, d, s in axes]

    assert convolution.get_nd_forward_output_dim(x, w) == [2, 5, *positions(dilations)]
    assert pooling.get_nd_forward_output_dim(x) == [2, 3, *positions([1] * rank)]
    assert x.derive_bn(cudnn.BatchNormMode.SPATIAL).get_nd().dims == [1, 3, *[1] * rank]


@seeded
@given(before=lists(4), after=lists(4), fold=lists(2), data=st.data())
def test_tensor_transform(cudnn, before, after, fold, data):
    layout = data.draw(members(cudnn.TensorFormat, "NCHW NHWC"))
    direction = data.draw(members(cudnn.FoldingDirection))
    transform = cudnn.TensorTransformDescriptor()
    transform.set(4, layout, before, after, fold, direction)
    same(transform.get(4), [layout, before, after, fold, direction])

    transform = cudnn.TensorTransformDescriptor()
    transform.set(4, layout, before, after, None, cudnn.FoldingDirection.FOLD)
    source = cudnn.TensorDescriptor()
    source.set_4d(layout, cudnn.DataType.FLOAT, 2, 3, 4, 5)
    padded, size = cudnn.init_transform_dest(transform, source)
    dims = [sum(each) for each in zip([2, 3, 4, 5], before, after, strict=True)]
    assert (padded.get_nd().dims, size) == (dims, 4 * math.prod(dims))


@seeded
@given(lengths=st.lists(sizes, min_size=1, max_size=300), fill=st.floats(-9, 9), data=st.data())
def test_rnn_data(cudnn, lengths, fill, data):
    data_type, layout = data.draw(floating(cudnn)), data.draw(members(cudnn.RNNDataLayout))
    lengths.sort(reverse=True)
    rounded = {"FLOAT": np.float32, "DOUBLE": float, "HALF": np.float16}[data_type.name](fill)
    descriptor = cudnn.RNNDataDescriptor()
    descriptor.set(data_type, layout, lengths[0], 7, lengths, fill)
    same(descriptor.get(), [data_type, layout, lengths[0], 7, lengths, float(rounded)])


@seeded
@given(dims=lists(4), data=st.data())
def test_seq_data(cudnn, dims, data):
    time, batch, beam, _ = dims
    *outer, vector = cudnn.SeqDataAxis
    axes = [*data.draw(st.permutations(outer)), vector]
    lengths = data.draw(lists(batch * beam, st.integers(1, time)))
    data_type = data.draw(floating(cudnn))
    descriptor = cudnn.SeqDataDescriptor()
    descriptor.set(data_type, dims, axes, lengths, None)
    got = descriptor.get()
    same(got, [data_type, dims, axes, lengths, 0.0])
    same(got.axes, axes)


@seeded
@given(heads=sizes, scale=st.floats(0, 9), widths=lists(4), limits=lists(3), data=st.data())
def test_attention(cudnn, heads, scale, widths, limits, data):
    mode = cudnn.AttnMode(data.draw(st.integers(0, 3)))
    real = data.draw(members(cudnn.DataType, "FLOAT DOUBLE"))
    dropouts = [data.draw(st.none() | st.builds(cudnn.DropoutDescriptor)) for _ in range(2)]
    if cudnn.CUDNN_MAJOR == 7:
        dropouts[1] = None  # it has no dropout after attention
    q, k, v, projected = widths
    arguments = [mode, heads, scale, real, real, cudnn.CUDNN_DEFAULT_MATH, *dropouts]
    arguments += [q, k, v, projected, projected, v + 1, v + 2, *limits, 1]
    descriptor = cudnn.AttnDescriptor()
    descriptor.set(*arguments)
    same(descriptor.get(), arguments)


@seeded
@given(shape=lists(3), data=st.data())
def test_rnn(cudnn, shape, data):
    if cudnn.CUDNN_MAJOR == 7:
        pytest.skip("the getter needs a handle")
    kinds = (cudnn.RNNMode, cudnn.RNNBiasMode, cudnn.DirectionMode)
    real = data.draw(members(cudnn.DataType, "FLOAT DOUBLE"))
    inputs, hidden, layers = shape
    arguments = [cudnn.RNNAlgo.STANDARD, *(data.draw(members(kind)) for kind in kinds)]
    arguments += [cudnn.CUDNN_LINEAR_INPUT, real, real, cudnn.CUDNN_DEFAULT_MATH]
    arguments += [inputs, hidden, hidden, layers, cudnn.DropoutDescriptor()]
    arguments += [cudnn.RNNPaddingMode(data.draw(st.integers(0, 1)))]
    rnn = cudnn.RNNDescriptor()
    rnn.set_v8(*arguments)
    same(rnn.get_v8(), arguments)


def test_each_rnn_mode_is_its_own(cudnn):
    assert [each.name for each in cudnn.RNNMode] == ["RELU", "TANH", "LSTM", "GRU"]
    for mode in cudnn.RNNMode:
        log = []
        cudnn.set_callback(cudnn.CUDNN_SEV_INFO_EN, log, lambda _, to, __, text: to.append(text))
        try:
            set_rnn(cudnn, cudnn.RNNDescriptor(), cudnn.DropoutDescriptor(), mode)
        finally:
            cudnn.set_callback(0, None, None)
        assert f"_{mode.name} ({int(mode)})" in "".join(log)


def test_rnn_settings(cudnn):
    rnn = cudnn.RNNDescriptor()
    set_rnn(cudnn, rnn, cudnn.DropoutDescriptor())
    clip = cudnn.RNNClipMode.MINMAX
    if cudnn.CUDNN_MAJOR >= 8:
        rnn.set_clip_v8(clip, cudnn.CUDNN_PROPAGATE_NAN, -1.5, 2.5)
        same(rnn.get_clip_v8(), [clip, cudnn.CUDNN_PROPAGATE_NAN, -1.5, 2.5])
    if cudnn.CUDNN_MAJOR >= 9:
        rnn.set_clip_v9(clip, -3.5, 4.5)
        same(rnn.get_clip_v9(), [clip, -3.5, 4.5])
        return
    for suffix, value in [
        ("bias_mode", cudnn.CUDNN_RNN_SINGLE_REC_BIAS),
        ("matrix_math_type", cudnn.CUDNN_TENSOR_OP_MATH),
        ("padding_mode", cudnn.CUDNN_RNN_PADDED_IO_ENABLED),
    ]:
        getattr(rnn, f"set_{suffix}")(value)
        assert getattr(rnn, f"get_{suffix}")() is value


def test_fused_ops_constants(cudnn):
    label, single = cudnn.FusedOpsConstParamLabel, cudnn.DataType.FLOAT
    pack = cudnn.FusedOpsConstParamPack(cudnn.FusedOps.SCALE_BIAS_ACTIVATION_CONV_BNSTATS)
    assert pack.get_attribute(label.XDESC).is_null
    x, w = cudnn.TensorDescriptor(), cudnn.FilterDescriptor()
    convolution, activation = cudnn.ConvolutionDescriptor(), cudnn.ActivationDescriptor()
    x.set_4d(cudnn.TensorFormat.NHWC, single, 2, 3, 4, 5)
    w.set_4d(single, cudnn.TensorFormat.NHWC, 6, 3, 1, 1)
    convolution.set_2d(1, 2, 3, 4, 1, 1, cudnn.CUDNN_CROSS_CORRELATION, single)
    activation.set(cudnn.ActivationMode.RELU, cudnn.CUDNN_PROPAGATE_NAN, 0.5)
    for key, value in {
        label.XDESC: x,
        label.WDESC: w,
        label.CONV_DESC: convolution,
        label.ACTIVATION_DESC: activation,
        label.BN_MODE: cudnn.BatchNormMode.SPATIAL,
        label.XDATA_PLACEHOLDER: cudnn.FusedOpsPointerPlaceHolder.ALIGNED_16B,
    }.items():
        pack.set_attribute(key, value)
        assert repr(pack.get_attribute(key).param) == repr(value)
    with pytest.raises(TypeError, match=r"must be a v\d\.FilterDescriptor"):
        pack.set_attribute(label.WDESC, x)


def test_fused_ops_variants(cudnn):
    label = cudnn.FusedOpsVariantParamLabel
    pack = cudnn.FusedOpsVariantParamPack(cudnn.FusedOps.BN_FINALIZE_STATISTICS_TRAINING)
    for key, value in {
        label.PTR_YSUM: 0x7F00_0000_1000,
        label.SCALAR_SIZE_T_WORKSPACE_SIZE_IN_BYTES: 2**40,
        label.SCALAR_INT64_T_BN_ACCUMULATION_COUNT: 2**35,
        label.SCALAR_DOUBLE_BN_EPSILON: 1e-7,
    }.items():
        pack.set_attribute(key, value)
        assert pack.get_attribute(key) == value


def test_algorithm_records(cudnn):
    if cudnn.CUDNN_MAJOR >= 9:
        pytest.skip("removed in cuDNN 9")
    for algo in cudnn.RNNAlgo:
        descriptor = cudnn.AlgorithmDescriptor()
        descriptor.set(cudnn.Algorithm(algo))
        assert descriptor.copy().get().rnn_algo is algo
        record = cudnn.AlgorithmPerformance()
        record.set(descriptor, cudnn.Status.NOT_SUPPORTED, 1.5, 2**40)
        descriptor.close()
        got, *rest = record.get()
        record.close()
        same(rest, [cudnn.Status.NOT_SUPPORTED, 1.5, 2**40])
        assert got.get().rnn_algo is algo


def test_callback(cudnn):
    context, mask = object(), cudnn.CUDNN_SEV_ERROR_EN | cudnn.CUDNN_SEV_WARNING_EN
    cudnn.set_callback(mask, context, print)
    got = cudnn.get_callback()
    cudnn.set_callback(0, None, None)
    assert (got.mask & mask, got.udata, got.fptr) == (mask, context, print)
    assert cudnn.get_callback().fptr is None


def test_versions(cudnn):
    parts = [cudnn.get_property(each) for each in cudnn.LibraryPropertyType]
    assert ".".join(map(str, parts)) == cudnn.RELEASE
    assert cudnn.get_version() == cudnn.lib.cudnnGetVersion() == cudnn.CUDNN_VERSION


def test_integers_of_any_type_are_taken(cudnn):
    ones = [True, np.True_, np.uint8(1), np.int64(1), np.array(1), np.array(True)]
    for one in [*ones, cudnn.ffi.cast("int", 1)]:
        x = cudnn.TensorDescriptor()
        x.set_4d(cudnn.TensorFormat.NCHW, cudnn.DataType.FLOAT, one, 3, 4, 5)
        assert x.get_nd().dims == [1, 3, 4, 5]
        x.set_nd(cudnn.DataType.FLOAT, [2, one, 4, 5], [20, 20, 5, one])
        assert x.get_nd().dims == [2, 1, 4, 5]


def test_an_address_is_not_truncated(cudnn):
    for address in (4096.5, np.float32(4096.5)):
        with pytest.raises(TypeError, match="pointer must be an int"):
            cudnn.TensorDescriptor.borrow(address)


def test_backend_integers_are_not_truncated(cudnn, backend):
    wrong = np.float32(2.7)
    for attributes in ({"unique_id": wrong}, {"dimensions": [1, wrong]}, {"data_type": wrong}):
        with pytest.raises(TypeError, match=next(iter(attributes))):
            backend.Tensor(**attributes, finalize=False)
    for stride in (wrong, cudnn.Fraction(wrong, 1)):
        with pytest.raises(TypeError):
            backend.Resample(strides=[stride, stride], finalize=False)
    backend.Tensor(unique_id=np.int32(2), is_virtual=np.True_, finalize=False)


@pytest.mark.parametrize("c_type", ["size_t", "long", "unsigned", "unsigned char"])
def test_no_array_of_integers_truncates(cudnn, c_type):
    with pytest.raises(TypeError, match=f"sizes must hold values of C type {c_type}"):
        cudnn._tensors._arg.array([np.float32(2.7)], c_type, "sizes")
