"""What JAX lowers, launched through XLA's C interface on the recording GPU.

That GPU fails a test by itself if a kernel would touch memory outside the buffers that it is given.
"""

import importlib
import math
import re
import sys
from types import SimpleNamespace

import pytest

from tests.jax import cases
from tests.jax.cases import CASES, arguments, jax, jnp, lowered, unescaped, with_gradients
from tests.runtime.recording import recording
from tests.runtime.rnn_support import replays
from tests.runtime.support import engines

BYTES = {"f16": 2, "bf16": 2, "f32": 4, "i32": 4, "ui8": 1}
CUSTOM_CALL = re.compile(r'custom_call @(cudnn_gen\w*)\(.*?call = "(.*?)"}.*} : \((.*)\) -> (.*)')


class Xla:
    """Stands for its runtime, with a new copy of `cudnn_gen.jax`."""

    def __init__(self, gpu, patch):
        patch.setattr(jax.ffi, "register_ffi_target", lambda *arguments, **named: None)
        patch.setattr(cases, "cj", importlib.import_module("cudnn_gen.jax"))
        self.gpu, self.cp, self.cj = gpu, importlib.import_module("cupy"), cases.cj
        self.custom_calls, interface = self.cj._custom_calls, self.cj._ffi
        patch.setattr(self.custom_calls, "first_gpu", lambda: 0)
        self.handlers = dict(zip(cases.TARGETS, interface._callbacks, strict=True))
        self.ffi, self.stream = interface.ffi, self.cp.cuda.Stream()
        self.errors, self.lent = [], []

    def calls(self, function, *given):
        found = CUSTOM_CALL.findall(lowered(function, *given))
        calls = [
            SimpleNamespace(target=t, text=unescaped(a), given=self._new(i), made=self._new(o))
            for t, a, i, o in found
        ]
        if calls[-1].text.count("RNN.backward"):  # it reads the lengths from the reserve
            calls[-1].given = [
                next((each for each in calls[0].made if each.shape == given.shape), given)
                for given in calls[-1].given
            ]
        return calls

    def _new(self, types):
        parts = (each.split("x") for each in re.findall(r"tensor<(.*?)>", types))
        sizes = (math.prod(map(int, shape)) * BYTES[dtype] for *shape, dtype in parts)
        return [self.cp.empty((size,), "uint8") for size in sizes]

    def run(self, call):
        """The launches."""
        ffi, kept = self.ffi, []

        def new(kind, value=None):
            kept.append(ffi.new(kind, value))
            return kept[-1]

        def buffers(arrays):
            items = [new("Buffer *", {"data": each.data.ptr}) for each in arrays]
            return {"count": len(items), "items": new("Buffer *[]", items)}

        def function(kind, method):
            kept.append(
                ffi.callback(f"void *({kind} *)", lambda request: method(request) or ffi.NULL)
            )
            return kept[-1]

        def allocate(request):
            assert request.alignment <= 16  # or XLA refuses
            self.lent.append(self.cp.empty((request.bytes,), "uint8"))
            request.data = self.lent[-1].data.ptr

        def new_error(request):
            self.errors.append(ffi.string(request.message).decode())
            return ffi.cast("void *", 1)

        api = {
            "get_stream": function("GetStream", lambda r: setattr(r, "stream", self.stream.ptr)),
            "new_error": function("NewError", new_error),
            "allocate": function("Allocate", allocate),
            "free": function("Free", lambda request: self.lent.clear()),
        }
        text = new("Text *", (new("char[]", call.text.encode()), len(call.text)))
        frame = {
            "api": new("Api *", api),
            "operands": buffers(call.given),
            "results": buffers(call.made),
            "attributes": {"count": 1, "items": new("Text *[]", [text])},
        }
        self.gpu.take()
        if self.handlers[call.target](new("Frame *", frame)):
            raise RuntimeError(self.errors.pop())
        assert not self.lent
        return self.gpu.take()


@pytest.fixture
def xla(monkeypatch):
    modules = {name: each for name, each in sys.modules.items() if name.partition(".")[0] == "jax"}
    with recording() as gpu:
        sys.modules.update(modules)
        jax.clear_caches()
        yield Xla(gpu, monkeypatch)
        modules = {n: each for n, each in sys.modules.items() if n.partition(".")[0] == "jax"}
    sys.modules.update(modules)
    jax.clear_caches()


def calls_of(xla, name):
    ours = xla.cj.layer_norm if name == "layer norm" else CASES[name][0]
    return xla.calls(with_gradients(ours), *arguments(name, "float16"))


@pytest.mark.parametrize("name", CASES)
def test_a_launch_allocates_nothing_and_waits_for_nothing(xla, name):
    calls = calls_of(xla, name)
    before = len(xla.gpu.memory.allocated), xla.gpu.waits, len(xla.gpu.plans)
    for call in calls:
        launches = xla.run(call)
        after = xla.run(calls[0])[0]
        assert launches[0].stream.address == after.stream.address == xla.stream.ptr
        assert all(each.precedes(after) for each in launches)
        assert (call.target == "cudnn_gen") == (name.partition(",")[0] not in ("LSTM", "GRU"))
    assert calls and before == (len(xla.gpu.memory.allocated), xla.gpu.waits, len(xla.gpu.plans))


@pytest.mark.parametrize("name", CASES)
def test_another_process_plans_from_the_call_alone(xla, name):
    calls = calls_of(xla, name)
    expected = [[each.function for each in xla.run(call)] for call in calls]
    xla.custom_calls._planned.clear()
    xla.custom_calls._launchers.clear()
    assert [[each.function for each in xla.run(call)] for call in calls] == expected


def test_an_engine_that_refuses_at_the_launch_is_passed_over_while_lowering(xla):
    xla.gpu.engines[0].fails = "NOT_SUPPORTED"
    (call,) = xla.calls(xla.cj.conv, *jnp.ones((2, 4, 4, 3, 3)))
    assert engines(launches := xla.run(call)) == [2]
    assert launches[0].writes(call.made[0]) and all(map(launches[0].reads, call.given))


def test_an_rnn_replays_graphs_in_xlas_scratch_memory(xla):
    layer = xla.cj.RNN("gru", 8, 512)
    weights = jax.eval_shape(layer.init, jax.random.key(0))
    (call,) = xla.calls(layer, weights, jnp.ones((64, 8, 8)))
    assert replays([xla.run(call) for _ in range(6)][-1])


@pytest.mark.parametrize(
    ("hidden", "steps", "is_captured"), [(16, 64, True), (512, 1, True), (512, 64, False)]
)
def test_an_rnn_of_few_launches_may_join_a_command_buffer(xla, hidden, steps, is_captured):
    layer = xla.cj.RNN("gru", 8, hidden)
    weights = jax.eval_shape(layer.init, jax.random.key(0))
    (call,) = xla.calls(layer, weights, jnp.ones((steps, 8, 8)))
    assert (call.target == "cudnn_gen") == is_captured


def test_with_no_gpu_to_export_on_the_scratch_memory_comes_from_xla(xla, monkeypatch):
    monkeypatch.setattr(xla.custom_calls, "first_gpu", lambda: None)
    for name in ("batch norm", "attention"):
        assert all(xla.run(call) and call.target != "cudnn_gen" for call in calls_of(xla, name))
    with pytest.raises(RuntimeError, match="traced without a GPU"):
        xla.run(calls_of(xla, "LSTM")[0])


def test_what_was_exported_elsewhere_fits_its_memory_or_is_refused(xla):
    (call,) = xla.calls(xla.cj.conv, *jnp.ones((2, 4, 4, 3, 3)))
    recurrent = calls_of(xla, "LSTM")[0]
    xla.custom_calls._planned.clear()
    xla.gpu.engines[0].workspace = 2**20
    assert engines(xla.run(call)) == [2]
    recurrent.text = re.sub(r'"reserve":\d+', '"reserve":256', recurrent.text)
    with pytest.raises(RuntimeError, match="for another GPU or cuDNN"):
        xla.run(recurrent)
    call.text = call.text.replace('"format":1', '"format":2')
    with pytest.raises(RuntimeError, match="upgrade to run it"):
        xla.run(call)
