"""`cudnn-gen show`."""

import inspect
import random
import re
import subprocess
import sys

import pytest

from cudnn_bindings import v9
from cudnn_codegen import _history
from cudnn_codegen._bind.lock import read_lock
from cudnn_codegen._model.symbols import symbols_of
from cudnn_codegen._show import describe, description
from tests.codegen.generator_support import environment, run


@pytest.fixture(autouse=True)
def no_headers(monkeypatch):
    """What they add depends on the machine, and test_show_description.py covers it."""
    monkeypatch.setattr(description, "_local_headers", list)


def shown(name):
    done = run("show", name)
    assert (done.status, done.err) == (0, "")
    return " ".join(done.out.split())


@pytest.mark.parametrize(
    ("name", "symbol"),
    [
        ("cudnnRNNForward", "cudnnRNNForward"),
        ("rnn_forward()", "cudnnRNNForward"),
        ("cudnn.lib.cudnnRNNForward", "cudnnRNNForward"),
        ("cudnn_bindings.v8.rnn_forward", "cudnnRNNForward"),
        ("cudnn.TensorDescriptor.get_nd", "cudnnGetTensorNdDescriptor"),
        ("GetTensorNdDescriptorResult", "cudnnGetTensorNdDescriptor"),
        ("RNNDescriptor.set_v5", "cudnnSetRNNDescriptor_v5"),
        ("TensorDescriptor", "cudnnTensorDescriptor_t"),
        ("RNNMode", "cudnnRNNMode_t"),
        ("v7.RNNMode.LSTM", "CUDNN_LSTM"),
        ("ConvolutionFwdAlgoPerf.time", "cudnnConvolutionFwdAlgoPerf_t"),
        ("CUDNN_DIM_MAX", "CUDNN_DIM_MAX"),
        ("backend.EngineConfig", "CUDNN_BACKEND_ENGINECFG_DESCRIPTOR"),
        ("OperationGraph", "CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR"),
        ("backend.Tensor.dimensions", "CUDNN_ATTR_TENSOR_DIMENSIONS"),
        ("AttnMode", "AttnMode"),
        ("cudnn.h", "cudnn.h"),
        ("cudnn_ops_infer_v8.h", "cudnn_ops_infer_v8.h"),
        ("cudnnAlgorithmStruct", "struct cudnnAlgorithmStruct"),
        ("struct  cudnnAlgorithmStruct", "struct cudnnAlgorithmStruct"),
        ("cudnnRuntimeTag_t", "cudnnRuntimeTag_t"),
    ],
)
def test_names(name, symbol):
    assert shown(name).startswith(f"{symbol}: ")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("cudnnRNNSetClip", "8.0.5 deprecated 9.0.0 removed Replacement cudnnRNNSetClip_v9 (rnn_"),
        ("v8.cudnnRNNSetClip", "Replacement cudnnRNNSetClip_v8 (rnn_set_clip_v8)"),
        ("cudnnSaveAlgorithm", "Replacement none"),
        ("cudnnConvolutionForward", "(backend.OperationConvolutionForward)"),
        ("cudnnGetLastErrorString", "void cudnnGetLastErrorString(char *message, size_t max_size)"),
        ("cudnnGetLastErrorString", "History 9.0.0 added"),
        ("Status.BAD_PARAM", "9.0.0 value changed: 3 -> 2000"),
        ("v8.Status.BAD_PARAM", "Status.BAD_PARAM = 3 "),
        ("cudnnGetRNNTempSpaceSizes", "8.9.2 parameter renamed: fMode -> fwdMode"),
        ("cudnnConvolutionMode_t", "9.0.0 deprecated 9.1.0 undeprecated"),
        ("cudnnRNNAlgo_t", "8.1.0 gains CUDNN_RNN_ALGO_PERSIST_STATIC_SMALL_H"),
        ("cudnnGnnCscGraph_t", "9.28.0 layout changed: gains const void *cscRevOffsets"),
        ("backend.Tensor", "dimensions: Sequence[int]"),
        ("cudnnCallback_t", "Python no name"),
        ("cudnnConvolutionForward", "function, deprecated since 9.0.0 "),
        ("cudnnRNNSetClip", "function, removed in 9.0.0 "),
        ("cudnnSetRNNDescriptor_v5", "function, removed in 8.0.5 "),
        ("cudnnGetLastErrorString", "function, available since 9.0.0 "),
        ("cudnnConvolutionMode_t", "enum, available since 7.6.5 or earlier "),
        ("cudnnCreateSeqDataDescriptor", "Replacement cudnnCreateRNNDataDescriptor"),
        ("cudnn_ops_infer.h", "header, removed in 9.0.0 C (8.9.7) #include <cudnn_ops_infer.h>"),
        ("cudnn_ops_infer.h", "History 8.0.5 added 9.0.0 removed Replacement cudnn_ops.h"),
        ("cudnnAlgorithmStruct", "typedef struct cudnnAlgorithmStruct *cudnnAlgorithmDescriptor_t"),
        ("cudnnAlgorithmStruct", "9.0.0 removed Replacement none Store the algorithm's enum"),
    ],
)
def test_facts(name, text):
    assert text in shown(name)


@pytest.mark.parametrize("name", ["rnn_forward", "TensorDescriptor", "RNNMode", "AttnMode"])
def test_the_purpose_is_that_of_the_docstring(name):
    purpose = describe(name).partition("\n\n")[0].partition("\n")[2].split()
    assert len(purpose) > 3
    assert inspect.getdoc(getattr(v9, name)).split()[: len(purpose)] == purpose


def test_what_is_current_has_no_replacement():
    assert "Replacement" not in shown("cudnnConvolutionMode_t")


def test_python_signatures_are_those_of_the_bindings():
    functions = [each for each in map(vars(v9).get, v9.__all__) if inspect.isfunction(each)]
    functions = [each for each in functions if each.__name__ in read_lock()[9].owners]
    assert len(functions) > 200
    for function in functions:
        signature = str(inspect.signature(function)).replace("'", "")
        text = " ".join(describe(function.__name__).split())
        assert function.__name__ + re.sub(r"\b_\w+\.", "", signature) in text


def test_a_sample_of_all_names_shows_nothing_private():
    names = {f"v{major}.{name}" for major, lock in read_lock().items() for name in lock.owners}
    names = names.union(*map(symbols_of, _history.all_apis()))
    for name in random.Random(0).sample(sorted(names), 150):
        text = describe(name)
        assert "\nPython" in text
        assert not re.search(r"\b_\w+\.", text), name


@pytest.mark.parametrize(
    ("name", "hint"),
    [
        ("cudnnConvolutionFoward", "Did you mean cudnnConvolutionForward"),
        ("softmax_foward", "Did you mean softmax_forward"),
        ("cudnnrnnforward", "cudnnRNNForward"),
        ("cudnn_ops_infr.h", "Did you mean cudnn_ops_infer.h"),
        ("LSTM", "RNNMode.LSTM"),
        ("set_nd", "TensorDescriptor.set_nd"),
        ("v9.rnn_set_clip", "v8.rnn_set_clip"),
        ("v6.create", "Use one of v7, v8, v9"),
        ("", "Give a C name"),
        ("\n[é*" * 5000, "Give a C name"),
    ],
    ids=lambda value: ascii(value[:30]),
)
def test_unknown_names(name, hint):
    done = run("show", name)
    assert (done.status, done.out) == (2, "")
    assert hint in done.err


@pytest.mark.parametrize("arguments", [["show", "rnn_forward"], ["diff", "8.9.7", "9.1"]])
def test_no_bindings_parser_or_network_client_is_imported(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "cudnn_codegen", *arguments]
    done = subprocess.run(command, env=environment(), capture_output=True, text=True, check=True)
    modules = {line.split()[-1] for line in done.stderr.splitlines()}
    assert "yaml" in modules
    assert not modules & {"cudnn_bindings", "pycparser", "requests", "jinja2"}
