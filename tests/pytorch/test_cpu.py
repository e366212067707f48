"""All of the PyTorch layer that needs no GPU, and with it each private API that it uses."""

import copy
import io
import pickle
import subprocess
import sys
import warnings

import pytest

import cudnn_gen as cg
from tests.operations.test_docstrings import gaps
from tests.operations.test_pickles import ramp, released

torch = pytest.importorskip("torch")
ct = pytest.importorskip("cudnn_gen.torch")
adapter = pytest.importorskip("cudnn_gen._adapters.pytorch")
errors, switches = (pytest.importorskip(f"cudnn_gen.torch._{n}") for n in ("errors", "switches"))


@pytest.mark.parametrize("name", ["RNN", "GRU", "LSTM"])
def test_on_the_cpu_a_module_and_its_copies_are_pytorchs(name):
    ours, theirs = (getattr(each, name)(3, 5, 2, bidirectional=True) for each in (ct, torch.nn))
    ours.load_state_dict(theirs.state_dict())
    torch.save(ours, file := io.BytesIO())
    file.seek(0)
    x = torch.randn(4, 2, 3)
    for module in (ours, copy.deepcopy(ours), torch.load(file, weights_only=False)):
        torch.testing.assert_close(module(x), theirs(x), atol=0, rtol=0)


def test_a_cpu_tensor_is_told_to_move(monkeypatch):
    monkeypatch.setattr("cudnn_gen._adapters.driver._has_gpu", True)
    x = torch.ones(1, 1, 3)
    with pytest.raises(TypeError, match="move it to the GPU"):
        cg.softmax(x)


def test_writes_reach_autograd_and_spare_inference_tensors():
    tensor = torch.ones(1)
    with torch.inference_mode():
        unversioned = torch.ones(1)
    for bump in (adapter._bump_versions, adapter._bump_versions_singly):
        before = tensor._version
        bump((tensor,))
        bump((unversioned,))
        assert tensor._version == before + 1


def test_the_fast_path_has_its_guard():
    assert adapter._checker_works()


@pytest.mark.parametrize("size", [0, 32])
@pytest.mark.parametrize("view", [lambda t: t[8:], lambda t: t[1::2], lambda t: t[12].expand(99)])
def test_the_fast_path_sees_that_storage_has_shrunk(view, size):
    tensor = view(torch.ones(16))
    assert adapter.FRAMEWORK.fast_path_hooks.checked_address(tensor) == tensor.data_ptr()
    tensor.untyped_storage().resize_(size)
    assert not adapter.FRAMEWORK.fast_path_hooks.checked_address(tensor)


def test_a_holder_keeps_the_memory_that_a_tensor_gives_up():
    tensor = torch.ones(4)
    holder, address = adapter.FRAMEWORK.holder(tensor), tensor.data_ptr()
    tensor.data = torch.zeros(4)
    assert (holder.data_ptr(), holder.sum()) == (address, 4)


@pytest.mark.parametrize("family", ["conv", "rnn"])
@pytest.mark.parametrize("on", [False, True])
def test_pytorchs_switches_become_options(family, on):
    with warnings.catch_warnings(action="ignore"):  # a build without cuDNN warns of its flags
        flags = {"allow_tf32": on, "deterministic": on, "benchmark": on}
        with torch.backends.cudnn.flags(enabled=True, **flags):
            options = switches.torch_options(family)
    assert (options.tf32, options.deterministic) == (on, on)
    assert options.autotune == (on and family == "conv")


@pytest.mark.parametrize(
    ("error", "types"),
    [
        (ValueError("shape"), (ValueError, RuntimeError)),
        (TypeError("device"), (TypeError, RuntimeError)),
        (MemoryError("room"), (cg.OutOfMemoryError, torch.cuda.OutOfMemoryError)),
        (torch.cuda.OutOfMemoryError("room"), (cg.OutOfMemoryError, torch.cuda.OutOfMemoryError)),
    ],
)
def test_errors_have_both_types_and_pickle(error, types):
    def fails():
        raise error

    with pytest.raises(types[0], match=str(error)) as caught:
        errors.with_pytorchs_errors(fails)()
    assert isinstance(pickle.loads(pickle.dumps(caught.value)), types[1])


@pytest.fixture
def layer():
    """The runner and the parameters of a module, as its `flatten_parameters` passes them."""
    module = ct.GRU(4, 4, 2)
    runner = module._runner(torch.float32)
    return runner, [getattr(module, name) for name in runner.names]


def test_parameters_flattened_in_inference_mode_can_be_trained(layer):
    runner, parameters = layer
    expected = torch.cat([each.flatten() for each in parameters])
    with torch.inference_mode():
        runner.flatten(parameters)
        block = runner.flat(parameters)
    assert block.data_ptr() == parameters[0].data_ptr()
    assert torch.equal(block, expected)
    with torch.no_grad():
        parameters[0] *= 2
    (block[:48] * parameters[0].flatten().square()).sum().backward()
    torch.testing.assert_close(parameters[0].grad, 2 * parameters[0].square())


@pytest.mark.parametrize("change", ["tied", "emptied"])
def test_tied_and_emptied_parameters_stay_as_they_are(layer, change):
    runner, parameters = layer
    parameters[1].data = parameters[3].data if change == "tied" else torch.empty(0)
    before = [each.data_ptr() for each in parameters]
    runner.flatten(parameters)
    assert [each.data_ptr() for each in parameters] == before


def test_a_parameter_transposed_in_place_is_seen():
    module = ct.RNN(4, 4)
    runner, parameters = module._runner(torch.float32), list(module.parameters())
    runner.flatten(parameters)
    runner.flat(parameters)
    parameters[0].data = parameters[0].data.T
    assert torch.equal(runner.flat(parameters)[:16], parameters[0].flatten())


def test_an_old_pytorch_is_named():
    program = f"import sys, torch; sys.path += {sys.path}; torch.__version__ = '2.3.1+cu121'; "
    command = [sys.executable, "-c", program + "import cudnn_gen.torch"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "needs PyTorch 2.4 or later, but 2.3.1+cu121 is installed" in done.stderr


def test_importing_counts_no_gpus():
    program = f"import sys, torch; sys.path += {sys.path}; torch.cuda.device_count = None; "
    subprocess.run([sys.executable, "-c", program + "import cudnn_gen.torch"], check=True)


def test_what_the_first_release_pickled_opens():
    names = released("torch_names")["cudnn_gen.torch"]
    assert names == {
        name: getattr(ct, name) for name in ("GRU", "LSTM", "RNN", "batch_norm", "conv")
    }
    assert b"._" not in pickle.dumps(names)
    x = torch.tensor(ramp(3, 2, 1))
    for module, name in zip(released("torch_modules"), ("RNN", "GRU", "LSTM"), strict=True):
        theirs = getattr(torch.nn, name)(1, 2)
        theirs.load_state_dict(
            {k: torch.tensor(ramp(*v.shape)) for k, v in theirs.state_dict().items()}
        )
        assert (type(module), module.algorithm) == (getattr(ct, name), "standard")
        torch.testing.assert_close(module(x), theirs(x), atol=0, rtol=0)


@pytest.mark.parametrize("name", ct.__all__)
def test_docstrings_are_complete(name):
    assert gaps(getattr(ct, name)) == []


def test_each_private_api_has_a_public_fallback():
    """The adapter is imported with them hidden, and its stand-ins must give the same answers."""
    program = f"""if True:
        import sys, types, torch
        sys.path += {sys.path}
        real, torch._C = torch._C, types.SimpleNamespace(_autograd=None)
        level = vars(torch.autograd.forward_ad).pop("_current_level")
        from cudnn_gen._adapters import pytorch
        torch._C, torch.autograd.forward_ad._current_level = real, level
        pytorch._checker_works = lambda: False
        torch.backends.cudnn.benchmark = torch.backends.cudnn.deterministic = True
        assert pytorch.switches("conv") == (torch.backends.cudnn.allow_tf32, True, True)
        assert pytorch.keeps_graph() and pytorch.is_dynamo_watching()
        with torch.backends.cudnn.flags(enabled=False):
            assert not pytorch.is_cudnn_enabled()
        assert pytorch.is_cudnn_enabled()
        x = torch.ones(2, 2)
        pytorch.FRAMEWORK.note_write(x, None)
        assert x._version == 1 and pytorch._signature([x]) is None
        pytorch._dual._current_level = -1
        assert not pytorch.is_transformed()
        describe, expected, *_ = pytorch._guards([x], 0)[0]
        matches = [describe(each) == expected for each in (x.clone(), x.T, x.double())]
        assert matches == [True, False, False]
    """
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.skipif(not hasattr(torch.serialization, "safe_globals"), reason="needs PyTorch 2.5")
def test_torch_load_allows_a_result_by_the_name_that_it_was_saved_under():
    torch.save(cg.RNNResult(torch.ones(1), torch.ones(1), None), file := io.BytesIO())
    assert b"cudnn_gen._api.rnn\nRNNResult" in file.getvalue()  # as the first release wrote it
    file.seek(0)
    with torch.serialization.safe_globals([cg.RNNResult]):
        assert type(torch.load(file, weights_only=True)) is cg.RNNResult


@pytest.mark.parametrize("has_private_call", [True, False])
def test_saved_tensor_hooks_are_noticed(monkeypatch, has_private_call):
    adapter = pytest.importorskip("cudnn_gen._adapters.pytorch")
    if not has_private_call:
        monkeypatch.setattr(adapter, "_saving_hooks", None)
    seen = [adapter.may_recompute()]

    def function(x):
        seen.append(adapter.may_recompute())
        return x.exp()

    checkpoint = pytest.importorskip("torch.utils.checkpoint").checkpoint
    checkpoint(function, torch.ones(1, requires_grad=True), use_reentrant=False).backward()
    assert [*seen, adapter.may_recompute()] == [False, True, True, False]
