"""Each family has a module, and what named the one module of earlier bindings still works."""

import ast
import pickle
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

from cudnn_bindings import v7, v8, v9

MAJORS = pytest.mark.parametrize("bindings", [v7, v8, v9], ids=lambda each: each.__name__[-2:])


def imports_within(folder):
    """The sibling modules that each module imports at its top level."""
    return {
        path.stem: {
            name
            for node in ast.parse(path.read_bytes()).body
            if isinstance(node, ast.ImportFrom) and node.level == 1
            for name in ([node.module] if node.module else [each.name for each in node.names])
        }
        for path in Path(folder).glob("*.py")
    }


@MAJORS
def test_each_family_has_a_module_of_its_own(bindings):
    homes = {
        "Handle": "_handle",
        "TensorDescriptor": "_tensors",
        "convolution_forward": "_convolution",
        "pooling_forward": "_pooling",
        "batch_normalization_backward": "_normalization",
        "DropoutDescriptor": "_dropout",
        "RNNDescriptor": "_rnn",
        "ctc_loss": "_ctc_loss",
        "set_callback": "_core",
    }
    assert {name: getattr(bindings, name).__module__.split(".")[-1] for name in homes} == homes


@MAJORS
def test_no_modules_import_each_other(bindings):
    imports = imports_within(bindings.__path__[0])
    order = list(TopologicalSorter(imports).static_order())
    assert order.index("_handle") < order.index("_tensors") < order.index("_convolution")


@MAJORS
def test_pickles_of_the_released_bindings_load(bindings):
    """data/released.pickle was made by the bindings of commit 8ef5148. Never regenerate it."""
    stored = pickle.loads((Path(__file__).with_name("data") / "released.pickle").read_bytes())
    stored = stored[bindings.CUDNN_MAJOR]
    assert len(stored["names"]) > 250
    assert stored["names"] == {name: getattr(bindings, name) for name in stored["names"]}
    assert type(stored["result"]) is bindings.GetTensorNdDescriptorResult
    assert stored["result"].dims == [2, 3, 4]
    assert stored["result"].data_type is bindings.DataType.HALF
    assert stored["struct"].algo is bindings.ConvolutionFwdAlgo.FFT
    assert stored["error"].status is bindings.Status.BAD_PARAM
    assert pickle.loads(pickle.dumps(stored["result"])) == stored["result"]
