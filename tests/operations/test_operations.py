"""What holds for every operation: its record, its pure `infer`, and its gradient rule."""

import inspect
from types import SimpleNamespace

import numpy as np
import pytest

import cudnn_gen as cg
from cudnn_gen._core.dtypes import FLOAT16, FLOAT32, INT32
from cudnn_gen._core.gradient import Backward
from cudnn_gen._core.layout import dense
from cudnn_gen._core.operation import Outcome, Trace
from cudnn_gen._core.options import current_options
from cudnn_gen._ops.rnn.operations import TRAIN
from cudnn_gen._runtime.plan import PLANNABLE, by_name

STATELESS = [each for each in PLANNABLE if each.__module__ == "cudnn_gen"]


def test_every_function_that_takes_out_can_be_planned():
    functions = filter(inspect.isfunction, (getattr(cg, name) for name in cg.__all__))
    assert {f for f in functions if "out" in inspect.signature(f).parameters} == set(STATELESS)


# These are read before the call is dispatched, and so have tests of their own.
CHECKED_FIRST = {"q_lengths", "kv_lengths", "return_indices"}


def saved_for(backward):
    """As if each array and parameter of the training call had been its own name."""
    name = backward.__name__.removesuffix("_backward")
    forward, _, finish = PLANNABLE[getattr(cg, name if name == "dropout" else f"{name}_train")]
    trace = Trace(forward.parameters(*forward.parameters._fields), "route", current_options())
    return finish(Outcome(forward.inputs, (layout(2), *forward.outputs[1:]), None, trace)).saved


@pytest.mark.parametrize(
    "function", [f for f in STATELESS if f is not cg.ctc_loss], ids=lambda each: each.__name__
)
def test_each_argument_reaches_the_field_of_its_name(function, monkeypatch):
    """A function fills its record by position, for speed, and a plan does so by name."""
    operation, call, _ = PLANNABLE[function]
    given = {name: f"the {name}" for name in inspect.signature(function).parameters}
    given |= dict.fromkeys(given.keys() & CHECKED_FIRST)
    if "saved" in given and not function.__name__.startswith("batch_norm"):
        given["saved"] = saved_for(function)
    elif "saved" in given:
        forward = PLANNABLE[cg.batch_norm_train].operation
        trace = Trace(forward.parameters(*forward.parameters._fields), "route", current_options())
        given["saved"] = cg.BatchNormSaved(Outcome(forward.inputs, forward.outputs, "r", trace))

    class Dispatched(Exception):
        pass

    def dispatch(*arguments):
        raise Dispatched(*arguments)

    monkeypatch.setitem(function.__globals__, "dispatch", dispatch)
    with pytest.raises(Dispatched) as caught:
        function(**given)
    parameters, arrays, _ = call(by_name(function, **given))
    its_operation, fields, *rest = caught.value.args
    assert (its_operation, operation.parameters(*fields)) == (operation, parameters)
    assert rest[:2] == [arrays, "the stream"]
    lost = set(given.values()) - {*parameters, *arrays, "the stream", given.get("saved"), None}
    assert not lost


def layout(*shape, dtype=FLOAT32):
    return dense(shape, dtype)


X, C, KEYS = layout(2, 4, 7, 6), layout(4), layout(2, 2, 5, 6)
FORWARD = [
    (
        cg.conv,
        [X, layout(6, 2, 3, 3), layout(1, 6), layout(2, 6, 3, 2)],
        {"groups": 2, "stride": 2},
    ),
    (cg.conv, [X, layout(5, 3, 3, 6), None, None], {"channel_axis": -1, "activation": "tanh"}),
    (cg.conv_transpose, [X, layout(4, 3, 2, 2), layout(3)], {"dilation": 3, "output_padding": 2}),
    (cg.conv_transpose, [X, layout(4, 3, 3, 3), None], {"stride": 2, "padding": "same"}),
    (cg.softmax, [X], {"axis": (1, 2), "algorithm": "fast"}),
    (cg.log_softmax, [X], {}),
    (cg.max_pool, [X], {"window": 2, "ceil_mode": True}),
    (cg.avg_pool, [X], {"window": 3, "padding": 1}),
    (cg.max_pool, [X], {"window": 2, "dilation": 2}),
    *((cg.activation, [X], {"kind": kind}) for kind in ("relu", "elu", "gelu", "gelu_tanh")),
    (cg.attention_train, [X, KEYS, KEYS, layout(7, 5), *[None] * 3], {"causal": True}),
    (cg.attention_train, [X, KEYS, KEYS, *[None] * 4], {"dropout": 0.3, "seed": 2, "scale": 0.2}),
    (cg.dropout, [X, None], {"p": 0.3, "seed": 2}),
    (cg.layer_norm_train, [X, layout(4, 6), None], {"axis": (1, 3), "eps": 0.1}),
    (cg.rms_norm_train, [X, layout(6), layout(1, 6)], {}),
    (cg.instance_norm_train, [X, None, layout(6)], {"channel_axis": -1}),
    (cg.group_norm_train, [X, C, C], {"groups": 2}),
    (cg.batch_norm_train, [X, C, layout(4, 1), C, C, X], {"activation": "relu"}),
    (cg.batch_norm_train, [X, None, None, None, None, None], {"mode": "per_activation"}),
    (cg.batch_norm_infer, [X, C, layout(1, 4), C, C, X], {"activation": "relu"}),
]


def traced(each):
    """What a compiler has of an array."""
    reshape = lambda shape: traced(each.reshaped(*shape))  # noqa: E731
    return each and SimpleNamespace(layout=each, reshape=reshape)


def run_traced(operation, parameters, *inputs):
    results = operation.infer([each and each.layout for each in inputs], parameters).results
    return traced(results[0]) if len(results) == 1 else tuple(map(traced, results))


def gradient_shapes(operation, layouts, parameters):
    results = operation.infer(layouts, parameters).results
    arrays = dict(zip(operation.arrays, map(traced, (*layouts, *results)), strict=True))
    saved = {name: arrays.get(name) for name in operation.gradient.saves(parameters)}
    shapes = {name: e.shape for name, e in zip(operation.inputs, layouts, strict=True) if e}
    call = Backward(parameters, "", saved, shapes, list(shapes), False, run_traced)
    found = operation.gradient.backward(call, *map(traced, results[: operation.gradient.outputs]))
    constants = ("mean", "var", "running_mean", "running_var")
    expected = {name: shape for name, shape in shapes.items() if name not in constants}
    return {name: found[name].layout.shape for name in expected}, expected


@pytest.mark.parametrize(("function", "layouts", "settings"), FORWARD)
def test_a_gradient_rule_runs_on_layouts_alone(function, layouts, settings):
    operation = PLANNABLE[function].operation
    actual, expected = gradient_shapes(operation, layouts, operation.parameters(**settings))
    assert actual == expected


def test_the_rnns_rule_runs_on_layouts_alone():
    rnn = cg.RNN("lstm", 3, 5, 2, cell_clip=1, like=np.ones(1))
    parameters = TRAIN.parameters(rnn._network.settings, training=True)
    layouts = [layout(4, 2, 3), layout(2, 2, 5), layout(2, 2, 5), layout(rnn.weights.size)]
    actual, expected = gradient_shapes(TRAIN, [*layouts, None, None], parameters)
    assert actual == expected


def test_every_forward_operation_has_a_rule():
    """Or else a twin for training that has one. CTC and products are their own gradients."""
    forward = {f for f in STATELESS if "backward" not in f.__name__} - {cg.ctc_loss, cg.matmul}
    forward = {each for each in forward if not hasattr(cg, f"{each.__name__}_train")}
    assert forward == {function for function, _, _ in FORWARD}


@pytest.mark.parametrize(
    ("layouts", "settings", "error", "words"),
    [
        ([X, C, C, C, C, None], {"momentum": 2}, ValueError, "momentum must be from 0 to 1"),
        ([X, C, C, C, C, None], {"alpha": "2"}, TypeError, "alpha must be a Python number"),
        ([X, layout(4, dtype=INT32), *[None] * 4], {}, TypeError, "scale is int32; convert"),
        ([None, C, C, C, C, None], {}, TypeError, "x must be an array"),
        ([layout(2**29, 4, dtype=FLOAT16), *[None] * 5], {}, ValueError, "split the batch"),
    ],
)
def test_infer_raises_every_argument_error(layouts, settings, error, words):
    operation = PLANNABLE[cg.batch_norm_train].operation
    with pytest.raises(error, match=words):
        operation.infer(layouts, operation.parameters(**settings))
