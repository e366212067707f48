"""The real library takes each attribute with the overlay's type, and gives it back."""

from contextlib import suppress

import pytest

from tests.bindings import graphs

# Attributes that cuDNN declares, but refuses to set.
REFUSED = {"VariantPack.intermediates", "ExecutionPlan.computed_intermediate_uids"}
# Attributes that no variant below is finalized with, so that they are not read back.
ONLY_SET = {
    "KernelCache": "json_representation",
    "OperationMatmul": "irregularly_strided_batch_count",
    "OperationReduction": """dims group_offset identity_value_types identity_values subgraph
        subgraph_compute_types subgraph_lhs_uids subgraph_output_uids subgraph_rhs_uids""",
    "OperationSdpaBackward": """dbias max_total_seq_len_kv max_total_seq_len_q subgraph
        subgraph_input_uid subgraph_output_uid""",
    "OperationSdpaForward": """block_mask page_table_k page_table_v softmax subgraph
        subgraph_input_uid subgraph_output_uid""",
    "VariantPack": "override_unique_ids",
}
NEED_A_GPU = ("DeviceProperties", "Engine", "EngineConfig", "EngineHeuristics", "ExecutionPlan")


class NoSampleError(Exception):
    """Only a GPU, or cuBLAS, can make a value of this type."""


def descriptor_sample(cudnn, name):
    backend, single = cudnn.backend, cudnn.DataType.FLOAT
    makers = {
        "Tensor": lambda: graphs.tensor(cudnn),
        "Operation": lambda: graphs.convolution(cudnn),
        "OperationSoftmax": lambda: backend.OperationSoftmax(
            x=graphs.tensor(cudnn), y=graphs.tensor(cudnn)
        ),
        "Convolution": lambda: graphs.convolution(cudnn).conv,
        "Pointwise": lambda: backend.Pointwise(mode=cudnn.PointwiseMode.ADD, math_prec=single),
        "Matmul": lambda: backend.Matmul(comp_type=single),
        "Reduction": lambda: backend.Reduction(comp_type=single, operator=0),
        "Resample": lambda: backend.Resample(**variants(cudnn, "Resample")[0]),
        "Rng": lambda: backend.Rng(distribution=0, bernoulli_dist_probability=0.5),
        "KnobChoice": lambda: backend.KnobChoice(knob_type=2, knob_value=1),
    }
    if cudnn.CUDNN_MAJOR >= 9:  # before that, a graph needs a handle
        makers["OperationGraph"] = lambda: graphs.convolution_graph(cudnn)
        makers["KernelCache"] = lambda: backend.KernelCache(
            operation_graph=graphs.convolution_graph(cudnn)
        )
    if name not in makers:
        raise NoSampleError
    return makers[name]()


def sample(cudnn, attribute):
    name, many = attribute.types[0]
    schema = cudnn.backend._SCHEMA
    plain = {"BOOLEAN": True, "INT32": 1, "INT64": 1, "FLOAT": 0.25, "DOUBLE": 0.25}
    if name in plain:
        item = plain[name]
    elif name == "VOID_PTR":
        item = b"\1\2\3\4" if attribute.host else 0x1000
    elif name == "FRACTION":
        item = cudnn.Fraction(2, 1)
    elif name == "DATA_TYPE":
        item = cudnn.DataType.FLOAT
    elif name in schema._element_classes:
        item = list(schema._element_classes[name])[:2][-1]
    else:
        item = descriptor_sample(cudnn, name)
    return [item] if many else item


def variants(cudnn, name):
    """Values in place of the samples, which make a descriptor valid. None leaves one unset."""

    def of(*dims, **attributes):
        return graphs.tensor(cudnn, *dims, **attributes)

    def one(data_type="FLOAT"):
        return of(1, 1, 1, 1, data_type=cudnn.DataType[data_type])

    def per_batch(size=2):
        return of(size, 1, 1, 1, data_type=cudnn.DataType.INT32)

    def unset(names):
        return dict.fromkeys(names.split())

    def every(names, make):
        return {each: make() for each in names.split()}

    def filters():
        return of(8, 8, 1, 1)

    def sdpa_forward():
        common = every("scale descale_q descale_k descale_v descale_s scale_s scale_o", one)
        common |= every("amax_s amax_o", one) | unset("block_mask page_table_k page_table_v")
        common |= every("dropout_seed dropout_offset", lambda: one("INT64"))
        common |= unset("subgraph subgraph_input_uid subgraph_output_uid softmax")
        common |= every("q k v", lambda: of(data_type=cudnn.DataType.FP8_E4M3))
        return with_lengths(common | {"stats": of(2, 8, 4, 1)})

    def with_lengths(common):
        return [
            common | every("seq_len_q seq_len_kv", per_batch) | unset("cu_seq_len_q cu_seq_len_kv"),
            common
            | every("cu_seq_len_q cu_seq_len_kv", lambda: per_batch(3))
            | unset("seq_len_q seq_len_kv"),
        ]

    def moe(weight, output):
        offsets = of(2, 1, 1, data_type=cudnn.DataType.INT32)
        shapes = {"token": of(1, 16, 8), weight: of(2, 8, 4), output: of(1, 16, 4)}
        return shapes | {"first_token_offset": offsets}

    def fractions(numerator):
        return [cudnn.Fraction(numerator, 1)] * 2

    makers = {
        "Tensor": lambda: [
            {"byte_alignment": 16, "dimensions": [1] * 4, "strides": [1] * 4, "is_virtual": None}
            | unset("reordering_mode ragged_offset ragged_offset_multiplier vectorized_dimension"),
            {"byte_alignment": 16, "dimensions": [2, 8, 4, 4], "strides": [128, 16, 4, 1]}
            | {"ragged_offset": per_batch(3)}
            | unset("reordering_mode is_by_value constant_value"),
        ],
        "VariantPack": lambda: [unset("override_unique_ids")],
        "Resample": lambda: [
            {
                "mode": cudnn.ResampleMode.MAXPOOL,
                "comp_type": cudnn.DataType.FLOAT,
                "spatial_dims": 2,
                "padding_mode": cudnn.PaddingMode.NEG_INF_PAD,
            }
            | every("strides window_dims", lambda: fractions(1))
            | every("pre_paddings post_paddings", lambda: fractions(0))
        ],
        "OperationConvolutionForward": lambda: [{"w": filters()}],
        "OperationConvolutionBackwardData": lambda: [{"w": filters()}],
        "OperationConvolutionBackwardFilter": lambda: [{"dw": filters()}],
        "OperationConcat": lambda: [{"inplace_index": 0}],
        "OperationContractBandMatrix": lambda: [{"axis": 3, "upper_bandwidth": 2}],
        "OperationExpandBandMatrix": lambda: [{"axis": 3, "upper_bandwidth": 2}],
        "OperationDiagonalBandMask": lambda: [
            *with_lengths({"b": one(), "left_bound": one("INT32"), "shift_right_bound": None})[:1],
            *with_lengths({"b": one(), "left_bound": None, "shift_right_bound": one("INT32")})[1:],
        ],
        "OperationMatmul": lambda: [
            every("gemm_m_override gemm_n_override gemm_k_override", per_batch)
            | unset("irregularly_strided_batch_count")
        ],
        "OperationMoeGroupedMatmul": lambda: [
            moe("weight", "output")
            | {"mode": cudnn.MoeGroupedMatmulMode.SCATTER}
            | every("token_index token_ks", lambda: of(1, 16, 1, data_type=cudnn.DataType.INT32))
        ],
        "OperationMoeGroupedMatmulBackward": lambda: [moe("dweight", "doutput")],
        "OperationPagedCacheLoad": lambda: [
            {"page_table": of(2, 1, 1, 1, data_type=cudnn.DataType.INT32), "sequence": per_batch()}
        ],
        "OperationReduction": lambda: [
            {"y": of(2, 1, 4, 4)}
            | unset("dims group_offset identity_values identity_value_types subgraph")
            | unset("subgraph_lhs_uids subgraph_rhs_uids subgraph_output_uids")
            | unset("subgraph_compute_types")
        ],
        "OperationRng": lambda: [{"offset": one("INT64")}],
        "OperationRopeForward": lambda: [{"rope_dim": 4, "freqs": of(4, 1, 1, 4)}],
        "OperationRopeBackward": lambda: [{"rope_dim": 4, "freqs": of(4, 1, 1, 4)}],
        "OperationSdpaForward": sdpa_forward,
        "OperationSdpaBackward": lambda: with_lengths(
            {"scale": one(), "stats": of(2, 8, 4, 1)}
            | every("sink dsink", lambda: of(1, 8, 1, 1))
            | every("dropout_seed dropout_offset", lambda: one("INT64"))
            | unset("max_total_seq_len_q max_total_seq_len_kv")
            | unset("dbias subgraph subgraph_input_uid subgraph_output_uid")
        ),
        "OperationSlice": lambda: [
            {"start_indices": [0] * 4, "limit_indices": [2, 8, 4, 4], "strides": [1] * 4}
        ],
        "OperationSoftmax": lambda: [
            every("stats max sum_exp", lambda: of(2, 8, 4, 1)) | {"sink": of(1, 8, 1, 1)}
        ],
        "OperationTranspose": lambda: [{"permutation": [0, 1, 3, 2]}],
    }
    return makers[name]() if name in makers else [{}]


def classes(backend):
    kinds = {name: getattr(backend, name) for name in backend.__all__}
    return {
        name: kind
        for name, kind in kinds.items()
        if any(each.access != "read" for each in kind._attributes.values())
    }


def settable(cudnn, kind, changes):
    """Each attribute that can be set here, with a value."""
    for attribute in kind._attributes.values():
        if attribute.access != "read" and changes.get(attribute.name, True) is not None:
            with suppress(NoSampleError):
                name = attribute.name
                yield attribute, changes[name] if name in changes else sample(cudnn, attribute)


def test_every_settable_attribute_is_taken(cudnn, backend):
    taken = 0
    for name, kind in classes(backend).items():
        try:
            descriptor = kind()
        except cudnn.LibraryError:  # no cuBLAS
            continue
        for attribute, value in settable(cudnn, kind, {"is_virtual": False}):
            if f"{name}.{attribute.name}" in REFUSED:
                with pytest.raises(cudnn.CudnnError):
                    setattr(descriptor, attribute.name, value)
                continue
            setattr(descriptor, attribute.name, value)
            if attribute.access == "write":
                assert getattr(descriptor, attribute.name) == value
            taken += 1
    assert taken > (300 if cudnn.CUDNN_MAJOR >= 9 else 150)


def comparable(value):
    """cuDNN reports copies, and a convolution's tensors lose their ids and gain an axis."""
    if isinstance(value, list):
        return list(map(comparable, value))
    if hasattr(value, "dimensions"):
        return value.data_type, [each for each in value.dimensions if each != 1]
    return type(value) if hasattr(value, "finalized") else value


def test_every_readable_attribute_comes_back(cudnn, backend):
    unread = set()
    for name, kind in classes(backend).items():
        readable = {each for each in kind._attributes.values() if each.access == "both"}
        if not readable or name in NEED_A_GPU:
            continue
        for changes in variants(cudnn, name):
            values = dict(settable(cudnn, kind, changes | {"intermediates": None}))
            keywords = {attribute.name: value for attribute, value in values.items()}
            descriptor = kind(**keywords, finalize=True)
            for attribute in readable & values.keys():
                type_name, many = attribute.types[0]
                got = descriptor.get(attribute.key, backend._SCHEMA.attribute_type(type_name))
                expected = values[attribute] if many else [values[attribute]]
                if not attribute.host:  # that is an address, which the tests of constants follow
                    assert comparable(got) == comparable(expected), (name, attribute.name)
                assert getattr(descriptor, attribute.name) == values[attribute]
                readable.remove(attribute)
        unread |= {f"{name}.{each.name}" for each in readable}
    listed = {f"{name}.{each}" for name, names in ONLY_SET.items() for each in names.split()}
    assert unread == listed if cudnn.CUDNN_MAJOR >= 9 else unread <= listed
