"""What is remembered, and what is let go."""

import numpy as np

from tests.runtime.support import REPEATS, engines, live_plans

REMEMBERED = 1024


def test_the_most_used_problems_are_remembered_and_the_plans_of_others_released(gpu, cg, cp):
    x, w = cp.empty((1, 1, 4000), "float32"), cp.empty((1, 1, 3), "float32")
    plan = cg.plan(cg.conv, x, w, stride=2)
    replay = cg.capture(lambda: cg.conv(x, w, stride=3))
    hot = [lambda: cg.conv(x, w), lambda: cg.conv(np.zeros((1, 1, 3), "float32"), w, padding=1)]
    for call in hot:
        call()
    made = len(gpu.plans)
    lengths = range(4, 4 + REMEMBERED * 5 // 4)
    for length in lengths:
        for _ in range(2 if length % 10 else 1):
            cg.conv(x[..., :length], w)
        for call in hot * (length % 100 == 0):
            call()
    assert len(gpu.plans) == made + len(lengths)
    assert REMEMBERED <= len(live_plans(gpu)) < REMEMBERED * 1.2

    for length in lengths[-REMEMBERED // 2 :: 50]:
        cg.conv(x[..., :length], w)
    plan(x, w)
    replay()
    assert len(gpu.plans) == made + len(lengths)
    cg.conv(x[..., : lengths[0]], w)
    assert len(gpu.plans) == made + len(lengths) + 1

    # Nothing is evicted in the middle of a capture, however full the cache is.
    before = live_plans(gpu)
    with cp.cuda.Stream() as stream:
        stream.begin_capture()
        for length in range(3000, 3050):
            cg.conv(x[..., :length], w)
        stream.end_capture()
    assert not any(each.destroyed for each in before)


def test_clearing_the_caches_releases_plans_and_workspace(gpu, cg, x, w):
    gpu.engines[0].workspace, before = 1000, gpu.memory.used
    for _ in REPEATS:
        cg.conv(x, w)
    cg.clear_caches()
    assert not live_plans(gpu) and gpu.memory.used == before
    gpu.engines.reverse()
    cg.conv(x, w)
    assert engines(gpu.launches)[-1] == 3


def test_plans_and_replays_keep_their_own_until_they_go(gpu, cg, x, w):
    gpu.engines[0].workspace = 1000
    plan, replay = cg.plan(cg.conv, x, w), cg.capture(lambda: cg.conv(x, w, padding=1))
    for _ in REPEATS:
        plan(x, w)
    cg.clear_caches()
    plan(x, w)
    replay()
    assert len(live_plans(gpu)) == len(gpu.plans) == 2
    del plan, replay
    cg.clear_caches()
    assert not live_plans(gpu)


def test_what_is_kept_for_each_stream_is_bounded(gpu, cg, cp, x, w):
    gpu.engines[0].workspace = 1000
    for _ in range(300):
        with cp.cuda.Stream():
            cg.conv(x, w)
    assert sum(not each.freed for each in gpu.memory.allocated) < 150


def test_what_is_kept_for_each_address_is_bounded(gpu, cg, cp, x, w):
    from cudnn_bindings import v9 as cudnn

    def packs():
        return sum(
            type(each) is dict and "UNIQUE_IDS" in each for each in cudnn.lib.objects.values()
        )

    before, stream = packs(), cp.cuda.Stream()
    results = [cg.conv(x, w, stream=each) for each in (None, stream) * 250]
    assert len({each.data.ptr for each in results}) == 500 and packs() - before < 200


def test_an_rnns_many_lengths_evict_no_other_operations_plan(gpu, cg, cp, x, w):
    cg.conv(x, w)
    rnn, sequence = (
        cg.RNN("tanh", 1, 1, algorithm="standard", like=x),
        cp.empty((2000, 1, 1), "float32"),
    )
    with cg.options(replay=False):
        for steps in range(1, REMEMBERED + 50):
            rnn(sequence[:steps], stream=0)  # which takes the general path
    cg.conv(x, w)
    assert len(gpu.plans) == 1
