"""How often cuDNN compiles: plans on disk, and shapes that keep changing."""

import random

import pytest

from tests.runtime.recording import Engine, restart
from tests.runtime.support import REPEATS, engines, functions


@pytest.fixture(autouse=True)
def compiling(gpu):
    gpu.engines = [Engine(1, compiles=True), Engine(2, (("STAGES", 2),), compiles=True)]


def compilations(gpu):
    return sum(each.engine.compiles and not each.is_loaded for each in gpu.plans)


@pytest.fixture
def q(cp):
    return cp.empty((2, 4, 64, 32), "float16")


def test_a_second_process_reads_each_plan_that_was_compiled(gpu, cg, q):
    for _ in range(2):
        cg.attention(q, q, q)
        cg.attention(q, q, q, causal=True)
        cg = restart()
    assert [each.is_loaded for each in gpu.plans] == [False, False, True, True]
    first, causal, *again = (each.graph for each in gpu.take())
    assert again == [first, causal] and first != causal


@pytest.mark.parametrize("change", ["release", "GPU", "engine", "strides"])
def test_a_stored_plan_serves_only_its_own_problem(gpu, cg, q, change):
    cg.attention(q, q, q)
    gpu.version = 9_17_00 if change == "release" else None
    gpu.gpus = ("Another GPU",) if change == "GPU" else gpu.gpus
    gpu.engines = gpu.engines[change == "engine" :]
    q = q.reshape(2, 64, 4, 32).transpose(0, 2, 1, 3) if change == "strides" else q
    restart().attention(q, q, q)
    assert compilations(gpu) == 2


@pytest.mark.parametrize("damage", ["cut", "flipped", "empty", "refused"])
def test_a_damaged_plan_is_compiled_again_and_replaced(gpu, cg, q, store, damage):
    cg.attention(q, q, q)
    (path,) = store.iterdir()
    data, half = path.read_bytes(), path.stat().st_size // 2
    flipped = data[:half] + bytes([data[half] ^ 1]) + data[half + 1 :]
    path.write_bytes({"cut": data[:half], "flipped": flipped, "empty": b""}.get(damage, data))
    if damage == "refused":
        gpu.saved_plans.clear()
    for _ in range(2):
        restart().attention(q, q, q)
    assert [each.is_loaded for each in gpu.plans] == [False, False, True]


def test_the_store_is_bounded_and_can_be_emptied(gpu, cg, cp, store, monkeypatch):
    monkeypatch.setattr("cudnn_gen._lowering.plan_store.MAX_FILES", 3)
    store.mkdir()
    (store / "notes.txt").write_text("mine")
    for heads in range(1, 6):
        cg.attention(*[cp.empty((1, heads, 64, 32), "float16")] * 3)
    assert len(list(store.glob("plan-*"))) == 3
    cg.clear_caches(disk=True)
    assert [each.name for each in store.iterdir()] == ["notes.txt"]


def test_a_folder_that_cannot_be_written_costs_nothing_but_time(gpu, cg, q, store):
    store.write_text("a file is in the way")
    cg.attention(q, q, q)
    assert functions(gpu.take()) == ["BackendExecute"]


@pytest.mark.parametrize("autotune", [False, True])
@pytest.mark.parametrize(
    "job", ["decoding", "attention", "norm", "wider norm", "matmul", "wider matmul", "gelu", "fuse"]
)
def test_a_growing_sequence_compiles_only_a_few_times(gpu, cg, cp, job, autotune):
    q, x = cp.empty((1, 4, 700, 32), "float16"), cp.empty((700, 8192), "float16")
    w, fused = cp.empty((8192, 8192), "float16"), cg.fuse(lambda x: x * x + 1)
    call = {
        "decoding": lambda n: cg.attention(q[:, :, :1], q[:, :, :n], q[:, :, :n]),
        "attention": lambda n: cg.attention(*[q[:, :, :n]] * 3, causal=True),
        "norm": lambda n: cg.layer_norm(x[:n], x[0], x[0]),
        "matmul": lambda n: cg.matmul(x[:n], w, x[0]),
        "wider norm": lambda n: cg.layer_norm(w[:, :n]),
        "wider matmul": lambda n: cg.matmul(w[:, :64], w[:64, : 8 * n], activation="relu"),
        "gelu": lambda n: cg.activation(x[:n], "gelu"),
        "fuse": lambda n: fused(x[:n]),
    }[job]
    with cg.options(autotune=autotune):
        for n in range(300, 302):
            call(n)
        early = compilations(gpu)
        for n in range(302, 380):
            call(n)
    assert early >= 2 and len({id(each) for each in gpu.plans if each.engine.compiles}) <= early + 2


def test_random_batches_compile_a_bounded_number_of_times(gpu, cg, cp):
    pick, q = random.Random(0).randint, cp.empty((32, 2, 512, 16), "float16")
    for _ in range(150):
        cg.attention(*[q[: pick(9, 32), :, : pick(130, 512)]] * 3)
    assert compilations(gpu) <= 12 + 4 * 2


def test_shapes_that_recur_or_are_planned_get_their_own_kernel(gpu, cg, cp):
    x = cp.empty((2**14, 1024), "float16")
    for rows in (2048, 4096, 8192, 3000, 3001, 3002, 3003, 3000):
        cg.rms_norm(x[:rows])
    cg.plan(cg.rms_norm, x[:3004])(x[:3004])
    cg.rms_norm(x[:8])
    is_compiled = [each == "BackendExecute" for each in functions(gpu.take())]
    assert is_compiled == [True] * 5 + [False, False, True, True, False]


def test_a_new_scale_seed_or_eps_compiles_nothing(gpu, cg, cp, q):
    x = cp.empty((2048, 1024), "float16")
    for step in range(5):
        cg.attention_train(q, q, q, dropout=0.1, seed=step, scale=1 / (step + 1))
        cg.layer_norm(x, eps=step)
    assert len(gpu.plans) == 2
    numbers = [[v for v in e.arguments.values() if isinstance(v, float)] for e in gpu.take()[-2:]]
    assert pytest.approx(0.2) in numbers[0] and numbers[1] == [4]


def test_a_window_whose_strides_keep_changing_compiles_only_a_few_times(gpu, cg, cp, q):
    for n in range(300, 340):
        window = cp.empty((2, 4, n, 32), "float16")[:, :, -256:]
        cg.attention(q, window, window)
    assert compilations(gpu) == 4 + 1


def test_a_fused_function_whose_slice_grows_compiles_only_a_few_times(gpu, cg, cp, q):
    cache = cp.empty((2, 4, 512, 32), "float16")
    decode = cg.fuse(lambda q, k, n: cg.attention(q, k[:, :, :n], k[:, :, :n]))
    for n in range(300, 340):
        decode(q, cache, n)
    assert compilations(gpu) == 4 + 1


def test_a_fused_function_whose_coefficient_changes_compiles_only_a_few_times(gpu, cg, q):
    swish = cg.fuse(lambda x, beta: cg.activation(x + 1, "swish", coefficient=beta))
    for step in range(20):
        swish(q, 2 + step / 10)
    assert compilations(gpu) == 4


def test_a_function_that_picks_one_of_many_layers_is_fused_for_each(gpu, cg, cp):
    layers, scaled = cp.empty((12, 64, 64), "float16"), cg.fuse(lambda x, n: x[n] * 2 + 1)
    for n in range(12):
        scaled(layers, n)
    assert sum(bool(each.graph) for each in gpu.launches) == 12


@pytest.mark.parametrize("capability", [(8, 9), (9, 0), (10, 0)])
@pytest.mark.parametrize("compiles", [False, True])
def test_a_compiled_kernel_that_reads_a_bias_waits_behind_a_fence(
    gpu, cg, cp, capability, compiles
):
    gpu.engines, gpu.capability = [Engine(1, compiles=compiles)], capability
    x, w = cp.empty((2, 6, 6, 8), "float16"), cp.empty((8, 3, 3, 8), "float16")
    fences = ["fence"] * (compiles and capability >= (9, 0))
    for _ in REPEATS:
        cg.conv(x, w, w[0, 0, 0], activation="relu", channel_axis=-1)
        cg.conv(x, w, channel_axis=-1)
        assert functions(gpu.take()) == [*fences, "BackendExecute", "BackendExecute"]


@pytest.mark.parametrize(("kind", "generic"), [("instance", 0), ("layer", 1), ("rms", 1)])
def test_the_gradient_of_a_norm_avoids_the_generic_engine(gpu, cg, cp, kind, generic):
    gpu.engines = [Engine(generic, compiles=True), Engine(2, compiles=True)]
    y, saved = getattr(cg, f"{kind}_norm_train")(cp.empty((8, 64, 4096), "float16"))
    getattr(cg, f"{kind}_norm_backward")(y, saved)
    assert engines(gpu.take()) == [generic, 2]
