"""Each public name of the operations says what it takes, gives and raises, and its examples run."""

import doctest
import inspect
import re

import numpy as np
import pytest

import cudnn_gen as cg

OURS = [name for name in cg.__all__ if getattr(cg, name).__module__.startswith("cudnn_gen")]
# These cannot be given a wrong argument.
NEVER_RAISE = {"clear_caches", "Plan.candidates", "DeviceArray.to_numpy", "RNN.state_dict"}


def members(value):
    yield value
    if inspect.isclass(value):
        for name, member in vars(value).items():
            is_public = not name.startswith("_") or name == "__call__"
            if is_public and (inspect.isfunction(member) or isinstance(member, property)):
                yield member


def gaps(value):
    """What the docstrings of a function, or of a class and its members, leave out."""
    missing = []
    for each in members(value):
        text, needed = inspect.getdoc(each) or "", ["Examples:"] * (each is value)
        name = getattr(each, "__qualname__", each)
        if inspect.isclass(each) and issubclass(each, tuple):
            needed += [f"{field}:" for field in each._fields]
        elif inspect.isfunction(each) or "Args:" in text:
            signature = inspect.signature(each)
            needed += [f"{key}:" for key in signature.parameters if key != "self"]
            needed += ["Raises:"] * (name not in NEVER_RAISE)
            needed += ["Returns:"] * (str(signature.return_annotation) != "None")
        missing += [(name, word) for word in needed if not re.search(rf"^[ *]*{word}", text, re.M)]
        missing += [(name, "a summary")] * (not text) + [(name, "As in")] * (": As in " in text)
    return missing


def run_examples(value, **names):
    runner, count = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE), 0
    for each in members(value):
        test = doctest.DocTestParser().get_doctest(each.__doc__, dict(names), str(each), None, 0)
        count += runner.run(test).attempted
    assert count and not runner.failures


@pytest.mark.parametrize("name", OURS)
def test_docstrings_are_complete(name):
    assert gaps(getattr(cg, name)) == []


def test_a_shared_argument_is_described_wherever_it_is_taken():
    words = "dilation: The step between a filter's elements"
    assert all(words in each.__doc__ for each in (cg.conv, cg.conv_backward_filter))
    assert "stream: The CUDA stream" in cg.RNN.backward.__doc__


@pytest.mark.gpu
@pytest.mark.parametrize("name", OURS)
def test_examples_run(name):
    run_examples(getattr(cg, name), cg=cg, np=np)


@pytest.mark.gpu
def test_the_pytorch_examples_run(torch):
    ct = pytest.importorskip("cudnn_gen.torch")
    for name in ct.__all__:
        run_examples(getattr(ct, name), ct=ct, torch=torch)
