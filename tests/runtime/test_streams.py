"""Where work runs, what it waits for, and how long its memory lives.

The GPU is stalled, so only a real wait orders two streams, and memory that is freed under running
work fails the test.
"""

import os
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from importlib import import_module
from types import SimpleNamespace

import numpy as np
import pytest

from tests.runtime.recording import Engine
from tests.runtime.support import REPEATS, block_of


@pytest.fixture(autouse=True)
def stalled(gpu):
    gpu.stalled = True


@pytest.fixture
def streams(cp):
    return cp.cuda.Stream(), cp.cuda.Stream()


@pytest.fixture
def mark(gpu, cg, cp):
    """Queues unrelated work on a stream, and returns its launch."""

    def mark(stream):
        with stream:
            cg.activation(cp.empty((4,), "float32"), "tanh")
        return gpu.launches[-1]

    return mark


def test_work_follows_the_current_stream_on_repeats(gpu, cg, cp, x, w, streams):
    order = [each for each in (*streams, cp.cuda.Stream.null) for _ in REPEATS] * 2
    for stream in order:
        with stream:
            cg.conv(x, w)
    assert [each.stream.address for each in gpu.launches] == [each.ptr for each in order]
    assert not gpu.waits


def test_streams_share_no_workspace(gpu, cg, x, w, streams):
    gpu.engines[0].workspace = 100
    for stream in streams * len(REPEATS):
        with stream:
            cg.conv(x, w)
    assert all(each.arguments["workspace"].block.stream is each.stream for each in gpu.launches)


@pytest.mark.parametrize(
    "naming",
    [lambda s: s, lambda s: s.ptr, lambda s: SimpleNamespace(cuda_stream=s.ptr)],
    ids=["stream", "address", "foreign"],
)
def test_a_given_stream_waits_for_the_current_one_but_not_back(
    gpu, cg, x, w, streams, mark, naming
):
    current, given = streams
    gpu.engines[0].workspace = 2**20
    for _ in REPEATS:
        cg.conv(x, w)
    before = mark(current)
    with current:
        cg.conv(x, w, stream=naming(given))
    launch, after = gpu.launches[-1], mark(current)
    assert launch.stream.address == launch.arguments["workspace"].block.stream.address == given.ptr
    assert before.precedes(launch) and not launch.precedes(after) and not gpu.waits


def test_a_plan_keeps_its_stream_unless_a_call_names_another(gpu, cg, x, streams):
    plan = cg.plan(cg.softmax, x, stream=streams[0])
    for _ in REPEATS:
        plan(x)
    plan(x, stream=streams[1])
    *planned, named = (each.stream.address for each in gpu.launches)
    assert set(planned) == {streams[0].ptr} and named == streams[1].ptr


@pytest.mark.parametrize("kind", ["cupy", "own"])
def test_a_dropped_input_lives_until_the_given_stream_is_done(gpu, cg, cp, x, streams, kind):
    given = cp.empty((8,), "float32") if kind == "cupy" else cg.to_device(np.zeros(8))
    block = block_of(gpu, given)
    for _ in REPEATS:
        cg.softmax(x)
    cg.softmax(given, stream=streams[0])
    del given
    for _ in REPEATS:
        cg.softmax(x)
    assert not block.freed
    streams[0].synchronize()
    cg.softmax(x)
    assert block.freed


def test_a_stuck_stream_does_not_hold_the_memory_of_others(gpu, cg, cp, streams):
    stuck, moving = streams
    cg.softmax(cp.empty((8,), "float32"), stream=stuck)
    for _ in range(50):
        cg.softmax(cp.empty((8,), "float32"), stream=moving)
        moving.synchronize()
    first, *others = (each.arguments["x"].block for each in gpu.launches)
    assert not first.freed and sum(not each.freed for each in others) <= 5
    stuck.synchronize()
    cg.clear_caches()
    assert all(each.freed for each in (first, *others))


def test_an_input_outlives_work_that_was_queued_before_an_error(gpu, cg, cp, streams):
    x = cp.empty((8,), "float32")
    block = block_of(gpu, x)

    def interrupt(launch):
        return "NOT_INITIALIZED" if launch.function == "cudnnSoftmaxForward" else None

    gpu.failure = interrupt
    with pytest.raises(cg.CudnnError):
        cg.softmax(x[::-1], stream=streams[0])
    del x
    assert not block.freed or gpu.finished.covers(gpu.launches[0].clock)


def test_arrays_on_different_streams_are_ordered_both_ways(gpu, cg, x, streams, mark):
    current, other = streams
    w = cg.to_device(np.zeros((4, 8, 3, 3), "float32"), stream=other)
    for _ in REPEATS:
        before = mark(other)
        with current:
            cg.conv(x, w)
        launch, after = gpu.launches[-1], mark(other)
        assert launch.stream.address == current.ptr
        assert before.precedes(launch) and launch.precedes(after)
    assert not gpu.waits


def test_work_on_a_device_array_runs_where_it_was_last_written(gpu, cg, streams):
    a = cg.to_device(np.zeros(8), stream=streams[0])
    cg.softmax(cg.softmax(a))
    cg.softmax(a, out=a, stream=streams[1])
    cg.softmax(a[:4])
    first, second = (each.ptr for each in streams)
    assert [each.stream.address for each in gpu.launches] == [first, first, second, second]


def test_a_read_of_a_device_array_waits_for_its_writer_but_for_no_reader(gpu, cg, streams):
    a = cg.to_device(np.zeros(8))
    for stream in streams:
        cg.softmax(a, stream=stream)
    (upload,), (first, second) = gpu.transfers, gpu.launches
    assert upload.precedes(first) and upload.precedes(second) and not first.precedes(second)


@pytest.mark.parametrize("how", ["out", "host", "device"])
@pytest.mark.parametrize("is_moved", [False, True])
def test_a_write_to_a_device_array_waits_for_its_readers(gpu, cg, cp, streams, how, is_moved):
    a, source = cg.to_device(np.zeros(8)), cg.to_device(np.zeros(8))
    for stream in streams:
        cg.softmax(a[:4], stream=stream)
    reads, stream = gpu.take(), cp.cuda.Stream() if is_moved else None
    if how == "out":
        cg.softmax(source, out=a, stream=stream)
    else:
        a.copy_from(np.ones(8) if how == "host" else source, stream=stream)
    write = (gpu.launches or gpu.transfers)[-1]
    assert write.writes(a) and all(each.precedes(write) for each in reads) and not gpu.waits
    a.to_numpy()
    assert write.precedes(gpu.transfers[-1]) and gpu.finished.covers(gpu.transfers[-1].clock)


def test_a_device_array_outlives_an_upload_on_another_stream(gpu, cg, streams):
    a = cg.to_device(np.zeros(8))
    block = block_of(gpu, a)
    a.copy_from(np.ones(8), stream=streams[0])
    del a
    assert not block.freed


def test_running_statistics_count_as_written(gpu, cg, streams):
    x, mean, var = (cg.to_device(np.zeros(shape)) for shape in ((4, 3), 3, 3))
    cg.batch_norm_train(x, None, None, running_mean=mean, running_var=var, stream=streams[0])
    mean.to_numpy()
    assert gpu.launches[-1].precedes(gpu.transfers[-1])


def test_a_consumer_of_a_device_array_learns_of_its_writer(gpu, cg, streams, mark):
    y = cg.softmax(cg.to_device(np.zeros(8)), stream=streams[0])
    (write,) = gpu.launches
    assert y.__cuda_array_interface__["stream"] == streams[0].ptr
    y.__dlpack__(stream=-1)
    assert not write.precedes(mark(streams[1]))
    y.__dlpack__(stream=streams[1].ptr)
    assert write.precedes(mark(streams[1]))


def test_an_array_interface_names_the_stream_to_run_on(gpu, cg, x, streams):
    interface = x.__cuda_array_interface__ | {"stream": streams[0].ptr}
    cg.softmax(SimpleNamespace(__cuda_array_interface__=interface))
    assert gpu.launches[0].stream.address == streams[0].ptr


def test_a_dlpack_producer_is_told_the_stream(gpu, cg, x, streams, mark):
    foreign = SimpleNamespace(__dlpack__=x.__dlpack__, __dlpack_device__=x.__dlpack_device__)
    before = mark(streams[0])
    with streams[0]:
        cg.softmax(foreign, stream=streams[1])
    assert gpu.launches[-1].reads(x) and before.precedes(gpu.launches[-1])


def test_a_numpy_array_travels_on_the_stream_of_a_device_array(gpu, cg, w, streams):
    with streams[0]:
        y = cg.conv(np.zeros((2, 8, 6, 6), "float32"), w)
    (upload, download), (launch,) = gpu.transfers, gpu.launches
    assert type(y) is np.ndarray and launch.stream.address == streams[0].ptr
    assert upload.precedes(launch) and launch.precedes(download)
    assert gpu.finished.covers(download.clock)


def test_each_thread_has_its_own_handle_and_options(gpu, cg, x, w):
    gpu.engines[0].notes = ["TENSOR_CORE"]
    with ThreadPoolExecutor(1) as other, cg.options(tf32=True):
        for _ in REPEATS:
            cg.conv(x, w)
            other.submit(cg.conv, x, w).result()
    used = [(each.handle, each.engine.number) for each in gpu.launches]
    assert used == [(gpu.handles[0], 1), (gpu.handles[1], 2)] * len(REPEATS)


def test_threads_that_end_leave_no_handle_or_stream_behind(gpu, cg, x, streams):
    def work(stream):
        with stream:
            for _ in REPEATS:
                cg.softmax(x)

    for stream in streams * 5:
        with ThreadPoolExecutor(1) as thread:
            thread.submit(work, stream).result()
        assert {each.stream.address for each in gpu.take()} == {stream.ptr}
    assert sum(not each.destroyed for each in gpu.handles) <= 2


@pytest.mark.parametrize("repeats", [0, len(REPEATS)])
def test_two_threads_are_never_in_one_plan_together(gpu, cg, x, w, repeats):
    inside, together, started = [], threading.Event(), threading.Barrier(2)

    def linger(launch):
        if launch.plan in inside:
            together.set()
        inside.append(launch.plan)
        together.wait(0.05)
        inside.remove(launch.plan)

    def work():
        started.wait()
        cg.conv(x, w)

    cg.conv(x, w)
    with ThreadPoolExecutor(1) as one, ThreadPoolExecutor(1) as two:
        for thread in (one, two) * repeats:
            thread.submit(cg.conv, x, w).result()
        gpu.failure = linger
        for each in [thread.submit(work) for thread in (one, two)]:
            each.result()
    assert not together.is_set()


def test_two_threads_never_compile_together(gpu, cg, cp, monkeypatch):
    backend = import_module("cudnn_gen._lowering.engines").backend
    gpu.engines, planned = [Engine(1, compiles=True)], backend.ExecutionPlan.__init__
    inside, together = threading.Lock(), threading.Event()

    def linger(self, **attributes):
        if inside.locked():
            together.set()
        with inside:
            together.wait(0.2)
            planned(self, **attributes)

    monkeypatch.setattr(backend.ExecutionPlan, "__init__", linger)
    # Up to Python 3.11, a cached property has a lock that would hide the fault.
    choice = import_module("cudnn_gen._runtime.choices").Choice
    monkeypatch.setattr(choice.program, "lock", nullcontext(), raising=False)
    arrays = [cp.empty((2, 4, 70, size), "float16") for size in (64, 64, 128)]
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda q: cg.attention(q, q, q), arrays))
    assert len(gpu.plans) >= 2 and not together.is_set()


@pytest.mark.parametrize("kind", ["cupy", "own"])
def test_work_runs_on_the_arrays_gpu_whichever_is_current(gpu, cg, cp, kind):
    gpu.engines[0].workspace, pairs = 100, []
    make = cp.asarray if kind == "cupy" else cg.to_device
    for device in (0, 1):
        with cp.cuda.Device(device):
            pairs.append((make(np.zeros((1, 2, 4))), make(np.zeros((2, 2, 3)))))
    for current, device in [(0, 0), (0, 1), (1, 1), (1, 0)] * 2:
        with cp.cuda.Device(current):
            for _ in REPEATS:
                y = cg.conv(*pairs[device])
            assert cp.cuda.Device().id == current
        assert {each.device for each in gpu.take()} == {block_of(gpu, y).stream.device} == {device}
    assert [each.device for each in gpu.handles] == [0, 1]


def test_arrays_on_two_gpus_are_refused_on_a_repeat(gpu, cg, cp, x, w):
    for _ in REPEATS:
        cg.conv(x, w)
    with cp.cuda.Device(1):
        far = cp.empty(w.shape, w.dtype)
    with pytest.raises(ValueError, match="w is on GPU 1"):
        cg.conv(x, far)


def in_a_fork(function):
    """What it raises, or else what it returns, as text."""
    reader, writer = os.pipe()
    if not (child := os.fork()):
        try:
            os.write(writer, str(function()).encode())
        except Exception as error:
            os.write(writer, str(error).encode())
        finally:
            os._exit(0)
    os.close(writer)
    os.waitpid(child, 0)
    with open(reader) as file:  # noqa: PTH123
        return file.read()


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_can_work_only_if_its_parent_has_not(gpu, cg, cp, x, streams):
    assert in_a_fork(lambda: cg.softmax(x).shape) == str(x.shape)
    replay = cg.capture(lambda: cg.softmax(x))
    for _ in REPEATS:
        cg.softmax(x)
    cg.softmax(cp.empty((8,), "float32"), stream=streams[0])
    held = gpu.launches[-1].arguments["x"].block

    def clear():
        gpu.stalled = False
        cg.clear_caches()
        return held.freed

    assert '"spawn"' in in_a_fork(lambda: cg.softmax(x))
    assert '"spawn"' in in_a_fork(replay)
    assert in_a_fork(clear) == "False"
    assert cg.softmax(x).shape == x.shape
