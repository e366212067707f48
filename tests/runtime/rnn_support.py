"""Small helpers for the RNN's tests."""

import importlib

STANDARD, STATIC = "standard", "persist_static"
SMALL, DYNAMIC = "persist_static_small_h", "persist_dynamic"


def private(name):
    """A module of the present copy of `cudnn_gen`, for thresholds that tests must not repeat."""
    return importlib.import_module(f"cudnn_gen.{name}")


def named(launches, function):
    return [each for each in launches if each.function == function]


def forwards(launches):
    return named(launches, "cudnnRNNForward")


def lengths_of(launches):
    """What each forward call tells cuDNN."""
    return [each.arguments["xDesc"]["seqLengthArray"] for each in forwards(launches)]


def blocks_of(launches):
    return {pointer.block for each in launches for pointer in each.pointers}


def train(rnn, x, **given):
    """One step. Gives the results, and then the gradients."""
    result, saved = rnn.forward_train(x, **given)
    return *result, *rnn.backward(result.y, saved, stream=given.get("stream"))


def run(gpu, call, times=1):
    """The launches of the last time."""
    for _ in range(times):
        gpu.take()
        call()
    return gpu.take()


def warm(gpu, call):
    """Likewise, once the call has paid for its graphs. The kernels must be loaded or needed."""
    return run(gpu, call, private("_runtime.graph_cache").RUNS_BEFORE_CAPTURE + 2)


def replays(launches):
    """Whether all of cuDNN's work came from graphs."""
    return {each.is_replay for each in launches if each.engine} == {True}


def load_kernels(gpu, cg, cp):
    """As some earlier call of the process would have. Calls then need not pay for that."""
    x = cp.empty((2, 2, 1), "float32")
    cg.RNN("tanh", 1, 1, like=x)(x, lengths=[1, 2])
    assert gpu.modules
    gpu.take()
