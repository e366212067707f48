"""An overlay that renames things changes their names, and nothing else."""

import inspect
import json
import random
import typing

import pytest

from cudnn_codegen import _history
from cudnn_codegen._bind import bind
from cudnn_codegen._errors import Problems
from cudnn_codegen._model.json_format import to_json
from cudnn_codegen._overlay import read_overlays
from cudnn_codegen._overlay.reader import _KNOWN_TO_RUNTIME
from tests.codegen.generator_support import PINNED, generate, imported, type_errors, written


def bound(api, *overlays):
    problems = Problems()
    bindings = bind(api, read_overlays(overlays, problems), [api], problems)
    problems.raise_if_any()
    return bindings


def methods(bindings):
    c_names = {each.name: each.c_name for each in bindings.functions}
    return {(e.c_name, name, c_names[to]) for e in bindings.handles for name, to in e.methods}


def shape(bindings):
    return (
        bindings.gaps,
        [
            (e.c_name, len(e.inputs), len(e.outputs), bool(e.deprecation))
            for e in bindings.functions
        ],
        [(e.c_name, bool(e.create), e.destroy, bool(e.getter)) for e in bindings.handles],
        bindings.backend and (bindings.backend.typed, len(bindings.backend.element_types)),
        bindings.purposes,
    )


@pytest.mark.parametrize("release", ["7.6.5.32", "8.9.7.29", PINNED])
@pytest.mark.parametrize("share", [0.5, 1])
def test_renaming_anything_loses_nothing(tmp_path, release, share):
    rng, plain = random.Random(release), bound(_history.api(release))

    def renamed(c_names, stem):
        names = [each for each in c_names if each not in _KNOWN_TO_RUNTIME]
        return {e: {"name": f"{stem}{n}"} for n, e in enumerate(names) if rng.random() < share}

    functions = renamed((each.c_name for each in plain.functions), "f")
    for each in plain.functions:
        if not each.c_name.startswith("cudnnBackend"):
            functions.setdefault(each.c_name, {})["parameters"] = renamed(each.c_parameters, "p")
    structs = renamed((each.c_name for each in plain.structs), "S")
    for each in plain.structs:
        fields = renamed((field.c_name for field in each.fields), "field")
        structs.setdefault(each.c_name, {})["fields"] = fields
    overlay = {
        "functions": functions,
        "structs": structs,
        "handles": renamed((each.c_name for each in plain.handles), "H"),
        "enums": renamed((each.c_name for each in plain.enums), "E"),
        "words": {"descriptor": "desc"},
    }
    after = bound(plain.declared, written(tmp_path / "mine.yaml", json.dumps(overlay)))
    assert len(methods(plain)) > 60
    assert methods(after) >= methods(plain)
    assert shape(after) == shape(plain)


def test_methods_work_under_the_new_names(tmp_path):
    text = """
    handles:
      cudnnFilterDescriptor_t: {name: Kernel}
    functions:
      cudnnSetFilter4dDescriptor: {name: shape_it}
      cudnnGetFilterSizeInBytes: {name: count_kernel_bytes}
      # Each has the name of the other's method.
      cudnnSetTensorNdDescriptor: {name: get_nd}
      cudnnGetTensorNdDescriptor: {name: set_nd}
    backend:
      CUDNN_BACKEND_ENGINECFG_DESCRIPTOR: {attributes: {ENGINE: {name: motor}}}
    """
    model = written(tmp_path / "9.json", to_json(_history.api(PINNED)))
    overlay = written(tmp_path / "mine.yaml", text)
    outcome = generate(model, "--strict", "--overlay", overlay, out=tmp_path / "renamed")
    assert (outcome.status, outcome.err) == (0, "")
    cudnn = imported(tmp_path / "renamed", 9)
    kernel, x = cudnn.Kernel(), cudnn.TensorDescriptor()
    kernel.set_4d(cudnn.DataType.FLOAT, cudnn.TensorFormat.NCHW, 2, 3, 4, 5)
    assert (kernel.get_nd().dims, kernel.get_size_in_bytes()) == ([2, 3, 4, 5], 480)
    assert kernel.count_bytes() == 480  # which the new names have always given
    x.set_nd(cudnn.DataType.FLOAT, [2, 3, 4], [12, 4, 1])
    assert x.get_nd().dims == [2, 3, 4]
    assert "dims=[2, 3, 4]" in repr(x)
    assert "motor" in inspect.signature(cudnn.backend.EngineConfig).parameters
    with pytest.raises(ValueError, match="set motor before"):
        cudnn.backend.EngineConfig(finalize=True)
    assert type_errors(tmp_path, "renamed") == []


def test_a_new_name_takes_no_other_functions_method_but_a_stated_method_may(tmp_path):
    text = """
    functions:
      cudnnSetFilter4dDescriptor: {name: get_filter_nd}
      cudnnGetPooling2dDescriptor: {name: read}
      cudnnGetPoolingNdDescriptor: {method: get_2d}
    """
    found = methods(bound(_history.api(PINNED), written(tmp_path / "mine.yaml", text)))
    assert found >= {
        ("cudnnFilterDescriptor_t", "get_nd", "cudnnGetFilterNdDescriptor"),
        ("cudnnFilterDescriptor_t", "set_4d", "cudnnSetFilter4dDescriptor"),
        ("cudnnPoolingDescriptor_t", "get_2d", "cudnnGetPoolingNdDescriptor"),
    }


def test_a_class_may_have_the_name_of_a_parameter_type(tmp_path):
    text = """
    handles: {cudnnFilterDescriptor_t: {name: HostArray}}
    enums: {cudnnTensorFormat_t: {name: Integer}}
    structs: {cudnnFraction_t: {name: PlainInt}}
    """
    overlay = written(tmp_path / "mine.yaml", text)
    outcome = generate(PINNED, "--overlay", overlay, out=tmp_path / "out")
    assert (outcome.status, outcome.err) == (0, "")
    cudnn = imported(tmp_path / "out", 9)
    hints = typing.get_type_hints(cudnn.set_filter_4d_descriptor)
    assert hints["filter_desc"] is cudnn.HostArray
    assert (hints["format"], hints["k"]) == (cudnn.Integer, int)
    assert cudnn.backend.Resample(strides=[cudnn.PlainInt(1, 2)], finalize=False)
