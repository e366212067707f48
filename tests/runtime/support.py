"""Small helpers for reading a recording."""

import gc

REPEATS = range(4)  # enough for any faster path to take over


def functions(launches):
    return [each.function.removeprefix("cudnn") for each in launches]


def engines(launches):
    """The number of each backend engine, or the name of each RNN algorithm, that was launched."""
    return [each.engine.number for each in launches if each.engine]


def block_of(gpu, array):
    return gpu.memory.block_at(array.__cuda_array_interface__["data"][0])


def fail(gpu, function, status="NOT_SUPPORTED", times=1):
    """Have the next launches of one function fail."""
    statuses = iter([status] * times)
    gpu.failure = lambda each: next(statuses, None) if each.function == f"cudnn{function}" else None


def live_plans(gpu):
    gc.collect()
    return [each for each in gpu.plans if not each.destroyed]


def was_tuned(launches):
    """Whether more than one engine or algorithm has run."""
    return len(set(engines(launches))) > 1


def set_times(engines, *times):
    for engine, time in zip(engines, times, strict=True):
        engine.time = time


def scratch_bytes(plan):
    return plan._first.program.scratch_bytes
