"""Threads, exit, fork, and what else needs a process of its own."""

import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import cudnn_gen as cg
from cudnn_gen._runtime import handles

pytestmark = pytest.mark.gpu

PRELUDE = """
import os, sys, threading, numpy as np, cudnn_gen as cg
def conv():
    y = cg.conv(np.ones((1, 3, 6, 6), "f"), np.ones((2, 3, 3, 3), "f"))
    assert (y == 27).all()
def in_child(function):
    if (child := os.fork()) == 0:
        function()
        sys.exit(0)
    assert os.waitpid(child, 0)[1] == 0
"""


def run(program):
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-W", "ignore::DeprecationWarning", "-c", PRELUDE + program]
    done = subprocess.run(command, capture_output=True, text=True, env=environment, timeout=120)
    assert (done.returncode, done.stderr) == (0, ""), done.stderr
    return done.stdout


def test_threads_on_their_own_streams_match_serial(torch):
    inputs = [torch.randn(4, 16, 20, 20, device="cuda").half() for _ in range(8)]
    w = torch.randn(16, 16, 3, 3, device="cuda").half()

    def work(x):
        with torch.cuda.stream(torch.cuda.Stream()), cg.options(deterministic=True):
            for _ in range(50):
                x = cg.activation(cg.conv(x, w, padding=1), "tanh")
            return cg.activation(x, "gelu").cpu()

    torch.cuda.synchronize()
    serial = [work(x) for x in inputs]
    with ThreadPoolExecutor(8) as pool:
        assert all(map(torch.equal, pool.map(work, inputs), serial))


@pytest.mark.parametrize("heads", [(2, 2, 2, 2), (1, 2, 3, 4)])
def test_threads_that_compile_at_once(heads):
    run(f"""
from concurrent.futures import ThreadPoolExecutor
def work(heads):
    q = np.ones((2, heads, 140, 48), np.float16)
    y, saved = cg.attention_train(q, q, q)
    assert np.allclose([y, cg.attention_backward(q, saved).dv], 1, atol=0.01)
os.environ["CUDNN_GEN_TUNING_CACHE"] = ""
with ThreadPoolExecutor(4) as pool:
    list(pool.map(work, {heads}))
""")


def test_short_lived_threads_share_handles(torch):
    x, out, used = torch.ones(3, device="cuda"), torch.zeros(1000, 3, device="cuda"), set()

    def work(row):
        cg.activation(x, "gelu", out=out[row])
        used.add(handles.this_thread.handles[x.get_device()].cudnn)

    for row in range(1000):
        thread = threading.Thread(target=work, args=(row,))
        thread.start()
        thread.join()
    torch.testing.assert_close(out, torch.nn.functional.gelu(x).expand(1000, 3))
    assert len(used) <= 2


def test_exit_is_quiet():
    run("""
x = cg.to_device(np.ones((1, 3, 6, 6), "f"))
cycle = [cg.plan(cg.softmax, x), cg.batch_norm_train(x, None, None)]
cycle.append(cycle)
started = threading.Event()
def forever():
    while True:
        cg.softmax(x)
        started.set()
threading.Thread(target=forever, daemon=True).start()
started.wait()
""")


def test_a_child_forked_before_any_use_works():
    assert (
        run("in_child(conv); conv(); print({'torch', 'cupy', 'jax', 'numba'} & {*sys.modules})")
        == "set()\n"
    )


def test_a_child_forked_after_use_is_told_why():
    said = run("""
def refused():
    try:
        conv()
    except cg.CudnnError as error:
        print(error)
conv(); in_child(refused); conv()
""")
    assert "forked" in said
    assert "spawn" in said


@pytest.mark.parametrize("framework", ["torch", "cupy"])
def test_frameworks_need_no_cuda_core(framework):
    run(f"""
sys.modules["cuda.core"] = None
import cudnn_bindings
cudnn_bindings.load()
import {framework}
conv()
""")


def test_calls_are_right_after_an_invalidated_capture(torch):
    """PyTorch's random numbers on the GPU do not recover from it."""
    run("""
import contextlib, warnings, cudnn_bindings
cudnn_bindings.load()
import torch, torch.nn.functional as F
warnings.simplefilter("ignore")
gru = torch.nn.GRU(64, 16).double()
rnn = cg.RNN("gru", 64, 16, like=torch.ones(1, device="cuda"), dtype="float16")
rnn.load_state_dict(gru.state_dict())
pairs = [
    (lambda x: cg.conv(x, x[:, :, :3, :3]) / 8, lambda x: F.conv2d(x, x[:, :, :3, :3]) / 8),
    (lambda x: cg.attention(x, x, x), lambda x: F.scaled_dot_product_attention(x, x, x)),
    (cg.layer_norm, lambda x: F.layer_norm(x, [64])),
    (lambda x: cg.matmul(x, x.mT, activation="tanh"), lambda x: (x @ x.mT).tanh()),
    (cg.fuse(lambda x: x * x + 1), lambda x: x * x + 1),
    (lambda x: rnn(x[0])[0], lambda x: gru(x[0])[0]),
]
torch.manual_seed(0)
x = torch.randn(2, 4, 32, 64).half().cuda()
cg.softmax(x)
for ours, theirs in pairs:
    for _ in range(2):  # for a new problem, and then for a known one
        said = ""
        with contextlib.suppress(RuntimeError), torch.cuda.graph(torch.cuda.CUDAGraph()):
            with contextlib.suppress(RuntimeError):
                torch.cuda.synchronize()
            try:
                ours(x)
            except cg.CudnnError as error:
                said = str(error)
        assert "capture has been invalidated" in said, said
        torch.cuda.set_stream(torch.cuda.default_stream())
        for _ in range(3):
            found, expected = ours(x).cpu().double(), theirs(x.cpu().double())
            torch.testing.assert_close(found, expected, atol=0.02, rtol=0.01)
""")
