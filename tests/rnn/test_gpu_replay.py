"""The graphs that RNNs replay by themselves change no result, and get in nobody's way."""

import copy
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import cudnn_gen as cg
from cudnn_gen._runtime import graph_cache

torch = pytest.importorskip("torch")
ct = pytest.importorskip("cudnn_gen.torch")
pytestmark = pytest.mark.gpu
pack = torch.nn.utils.rnn.pack_padded_sequence


@pytest.fixture
def modules():
    """Ours, which replays, and PyTorch's on the CPU."""
    cg.clear_caches()
    theirs = torch.nn.LSTM(4, 6, 2, bidirectional=True).double()
    ours = ct.LSTM(4, 6, 2, bidirectional=True).to("cuda", torch.double)
    ours.load_state_dict(theirs.state_dict())
    for _ in range(4):
        step(ours, sample(96), [96, 70, 33])
    assert graph_cache._graphs.entries
    return ours, theirs


def sample(steps):
    return torch.randn(steps, 3, 4, dtype=torch.double)


def loss_of(module, x, lengths):
    x = x.to(module.weight_ih_l0.device)
    y, (h, c) = module(x if lengths is None else pack(x, lengths, enforce_sorted=False))
    y = y if lengths is None else y.data
    return y.square().sum() + h.sum() + c.square().sum(), y, h, c


def step(module, x, lengths):
    loss, *results = loss_of(module, x, lengths)
    return [*results, *torch.autograd.grad(loss, list(module.parameters()))]


def assert_same(ours, theirs):
    torch.testing.assert_close([each.cpu() for each in ours], [each.cpu() for each in theirs])


def test_forward_calls_in_flight_keep_their_results(modules):
    batches = [(sample(90), [90 - n, 5 * n + 1, 64]) for n in range(6)]
    found = []
    for module in modules:
        outcomes = [loss_of(module, *each) for each in batches]
        for place in (3, 0, 5, 1, 4, 2):
            outcomes[place][0].backward()
        found.append(
            [*(r for each in outcomes for r in each), *(p.grad for p in module.parameters())]
        )
    assert_same(*found)


@pytest.mark.parametrize("lengths", [None, [70, 64, 9]])
def test_new_weights_are_seen(modules, lengths):
    for turn in range(6):
        x = sample(70)
        assert_same(*(step(module, x, lengths) for module in modules))
        for module in modules:
            module.weight_hh_l1.data *= 0.9  # which no version counter sees
            if turn == 3:
                module.bias_ih_l0 = torch.nn.Parameter(module.bias_ih_l0.detach() + 1)


def test_side_streams_keep_their_order(modules):
    ours, theirs = modules
    inputs, found = [sample(70) for _ in range(24)], []
    streams, on_gpu = [torch.cuda.Stream() for _ in range(12)], [x.cuda() for x in inputs]
    torch.cuda.synchronize()
    for turn, x in enumerate(on_gpu):
        with torch.cuda.stream(streams[turn % len(streams)]), torch.no_grad():
            late = torch.full_like(x, torch.nan)
            torch.cuda._sleep(3_000_000 * (turn % 3))
            found.append(loss_of(ours, late.copy_(x), None)[0])
    torch.cuda.synchronize()
    assert_same(found, [loss_of(theirs, x, None)[0].detach() for x in inputs])


@pytest.mark.parametrize("waits", [(), (1, 3_000_000)])
@pytest.mark.parametrize("has_own_stream", [False, True])
def test_threads_that_wait_for_the_device_are_not_disturbed(modules, has_own_stream, waits):
    """CUDA fails such a wait while any stream is being captured."""
    ours, theirs = modules
    batches = [(sample(40 + 3 * n), None if n % 2 else [40 + n, 3, 35]) for n in range(12)]
    is_done = threading.Event()
    cg.clear_caches()

    def work(batch):
        with torch.cuda.stream(torch.cuda.Stream() if has_own_stream else None):
            for _ in range(6):
                results = step(ours, *batch)
                torch.cuda.synchronize()
            return results

    def wait(cycles):
        while not is_done.is_set():
            with torch.cuda.stream(torch.cuda.Stream()):
                torch.cuda._sleep(cycles)
            torch.cuda.synchronize()

    with ThreadPoolExecutor(6) as pool:
        waiters = [pool.submit(wait, cycles) for cycles in waits]
        try:
            found = list(pool.map(work, batches))
        finally:
            is_done.set()
    for each in waiters:
        each.result()
    assert waits or graph_cache._graphs.entries
    for results, batch in zip(found, batches, strict=True):
        assert_same(results, step(theirs, *batch))


@pytest.mark.parametrize("has_threads", [False, True])
@pytest.mark.parametrize("dropout", [0, 1])
@pytest.mark.parametrize("lengths", [None, [70, 64, 9]])
def test_inside_a_users_own_capture(modules, lengths, dropout, has_threads):
    """The capture restricts only this thread, since JAX may have one that would break it.

    Without autograd's threads, the backward pass is restricted too.
    """
    ours, theirs = (copy.deepcopy(each) for each in modules)
    ours.dropout = theirs.dropout = dropout
    x, graph, side = sample(70).cuda(), torch.cuda.CUDAGraph(), torch.cuda.Stream()

    def training_step():
        y = ours(x if lengths is None else pack(x, lengths))[0]
        y = y if lengths is None else y.data
        with torch.autograd.set_multithreading_enabled(has_threads):
            return [y.detach(), *torch.autograd.grad(y.square().sum(), list(ours.parameters()))]

    torch.cuda.synchronize()
    with torch.cuda.stream(side):
        for _ in range(5):
            training_step()
    with torch.cuda.graph(graph, capture_error_mode="thread_local"):
        results = training_step()
    cg.clear_caches()
    x.normal_()
    graph.replay()
    y = theirs(x.cpu() if lengths is None else pack(x.cpu(), lengths))[0]
    y = y if lengths is None else y.data
    assert_same(results, [y, *torch.autograd.grad(y.square().sum(), list(theirs.parameters()))])


def test_memory_is_not_held_and_is_shared_between_lengths(modules):
    ours, theirs = modules
    allocated, reserved = torch.cuda.memory_allocated(), torch.cuda.memory_reserved()
    for steps in range(40, 96):
        step(ours, sample(steps), [steps, 33, 20])
    # Autograd's thread may not yet have let go of the last gradient.
    gradient = sum(each.nbytes for each in ours.parameters())
    assert torch.cuda.memory_allocated() <= allocated + gradient
    assert torch.cuda.memory_reserved() <= reserved + 2**23
    assert len(graph_cache._graphs.entries) <= 64  # layers, directions, passes and sizes of chunk
    torch.cuda.empty_cache()  # as PyTorch does when memory runs short
    assert torch.cuda.memory_reserved() <= reserved - 2**24
    in_its_place = [torch.full((2**22,), torch.nan, device="cuda") for _ in range(8)]
    for _ in range(3):
        x = sample(96)
        assert_same(step(ours, x, [96, 70, 33]), step(theirs, x, [96, 70, 33]))
    assert all(each.isnan().all() for each in in_its_place)


def test_the_option_turns_replay_off(modules):
    cg.clear_caches()
    with cg.options(replay=False):
        for _ in range(6):
            x = sample(70)
            assert_same(*(step(module, x, [9, 70, 64]) for module in modules))
    assert not graph_cache._graphs.entries


def test_lengths_on_the_gpu_are_not_waited_for_and_can_change_in_a_capture():
    x = torch.randn(40, 3, 4, device="cuda")
    rnn, lengths = cg.RNN("lstm", 4, 6, 2, bidirectional=True, like=x), torch.tensor([5, 40, 2])
    on_gpu = lengths.cuda()
    for _ in range(6):
        rnn.backward(None, rnn.forward_train(x, lengths=on_gpu).saved)
    torch.cuda._sleep(1_000_000_000)
    (y, _, _), saved = rnn.forward_train(x, lengths=on_gpu)
    on_gpu.fill_(1)  # too late for the backward call
    dx = rnn.backward(y, saved).dx
    assert not torch.cuda.current_stream().query()
    expected = rnn.backward(y, rnn.forward_train(x, lengths=lengths).saved).dx
    torch.testing.assert_close(dx, expected, atol=1e-5, rtol=0)

    replay = cg.capture(lambda: rnn(x, lengths=on_gpu))
    on_gpu.copy_(lengths)
    torch.testing.assert_close(tuple(replay()), tuple(rnn(x, lengths=lengths)), atol=1e-5, rtol=0)


def test_a_length_out_of_range_on_the_gpu_gives_nan_for_its_sequence():
    x = torch.randn(5, 4, 4, device="cuda")
    rnn, lengths = cg.RNN("lstm", 4, 6, like=x), torch.tensor([6, 3, -1, 2**32 + 1], device="cuda")
    results, saved = rnn.forward_train(x, lengths=lengths)
    for each in (*results, *rnn.backward(None, saved)[:3]):
        assert each[:, [0, 2, 3]].isnan().all() and each[:, 1].isfinite().all()
    assert rnn.backward(None, rnn.forward_train(x, lengths=lengths).saved).dweights.isnan().any()


@pytest.mark.parametrize(
    ("name", "settings"), [("LSTM", {"bidirectional": True}), ("GRU", {"num_layers": 2})]
)
def test_more_steps_than_cudnn_takes(name, settings):
    theirs = getattr(torch.nn, name)(2, 3, **settings)
    ours = getattr(ct, name)(2, 3, **settings).cuda()
    ours.load_state_dict(theirs.state_dict())
    x = torch.randn(66_000, 1, 2, device="cuda", requires_grad=True)
    with torch.backends.cudnn.flags(enabled=True, allow_tf32=False):
        y = ours(x)[0]
        y[-300:].sum().backward()
    # These cells forget, so the last steps depend only on those shortly before.
    tail = x[-900:].detach().cpu().double().requires_grad_()
    expected = theirs.double()(tail)[0][-300:]
    expected.sum().backward()
    found = [y[-300:], x.grad[-900:], *(p.grad for p in ours.parameters())]
    wanted = [expected, tail.grad, *(p.grad for p in theirs.parameters())]
    torch.testing.assert_close([f.cpu().double() for f in found], wanted, atol=1e-3, rtol=1e-3)


def test_the_weights_gradient_of_a_long_sequence_is_summed_in_float32():
    x = torch.ones(8000, 1, 1, device="cuda", dtype=torch.bfloat16)
    rnn = cg.RNN("tanh", 1, 8, dtype="bfloat16", like=x)
    rnn.weights.zero_()
    with cg.options(deterministic=True):
        (y, _, _), saved = rnn.forward_train(x)
    dweights = rnn.backward(torch.full_like(y, 1.125), saved).dweights
    assert rnn.param("hidden", kind="bias", weights=dweights).tolist() == pytest.approx(
        [9000] * 8, rel=0.005
    )


def test_graphs_that_never_see_a_backward_call_do_not_keep_a_layer_from_replaying(monkeypatch):
    monkeypatch.setattr("cudnn_gen._ops.rnn.moves.loaded", {})
    gru, x = ct.GRU(4, 6, device="cuda", dtype=torch.double), sample(200).cuda()
    kept = [gru(x)[0] for _ in range(8)]
    assert [kept[n].grad_fn.trace.route for n in (0, -1)] == ["standard", "standard, in chunks"]
