"""One problem of the sweep: its random choices, its runs, and their errors."""

import math
import random
from collections import Counter
from contextlib import contextmanager, nullcontext
from functools import cache, partial

import torch
from torch.utils._pytree import tree_leaves, tree_map

import cudnn_gen as cg
from tests.sweep import allocations, engines
from tests.sweep.operands import DEVICE, Operand, orders

# The largest error allowed, as a share of the reference's largest value, or of 1 if that is less.
TOLERANCE = {torch.float16: 4e-3, torch.bfloat16: 3e-2, torch.float32: 1e-4, torch.float64: 1e-11}
# Both sides of the sizes at which cuDNN changes kernels, or CUDA's grid ends.
THRESHOLDS = (1024, 1025, 4096, 4097, 32768, 32769, 65535, 65536, 65537, 70001, 524281)
_BUSY_CYCLES = 1_000_000  # about half a millisecond, which outlasts a launch
_MAX_LISTED = 8


@cache
def _side_stream():
    return torch.cuda.Stream()


def _brief(arguments):
    """Of a large tensor that is no Operand, such as a mask, the shape is enough."""

    def shown(each):
        return (each.dtype, each.shape) if torch.is_tensor(each) and each.numel() > 40 else each

    return " ".join(str(tree_map(shown, arguments)).split())


class Problem:
    def __init__(self, seed, family):
        self.random = random.Random(seed)
        self.operation, self.call, self.stage = family, "", "drawing"
        self.dtype = self.pick(
            torch.float16, torch.bfloat16, torch.float32, torch.float32, torch.float64
        )
        self.wide = torch.float64 if self.dtype is torch.float64 else torch.float32
        self.options = {
            "tf32": self.chance(0.5),
            "deterministic": self.chance(0.15),
            "autotune": self.chance(0.04),
            "workspace_limit": self.pick(0, 2**16) if self.chance(0.06) else None,
        }
        self.most_compiled = None  # the settings that each compiled engine runs with; see `forced`
        self.failures, self.counts = [], Counter()
        self._generator = torch.Generator(DEVICE).manual_seed(seed)
        self._on_side_stream = self.chance(0.5)
        # Fast engines want friendly operands, so most problems have only a few awkward ones.
        self._usual_order, self._awkwardness = self.pick(0, 1, 1, 2), self.pick(0, 0.2, 0.2, 0.6)
        self._errors = []  # (what, the error as a share of the bound), still on the GPU

    def __str__(self):
        return f"{self.operation} {self.dtype} {self.call} {self.options}"

    @contextmanager
    def running(self):
        """Sets the options and the stream, and at the end fetches the errors."""
        stream = _side_stream() if self._on_side_stream else None
        is_limited = self.options["workspace_limit"] is not None  # which may leave no engine
        with cg.options(**self.options), torch.cuda.stream(stream):
            with self.refusable(cg.NotSupportedError) if is_limited else nullcontext():
                yield
            self._finish()

    # Drawing

    def chance(self, probability):
        return self.random.random() < probability

    def pick(self, *options):
        return self.random.choice(options)

    def ints(self, low, high, count):
        return [self.random.randint(low, high) for _ in range(count)]

    def lengthened(self, shape, probability=0.15, longest=math.inf):
        """At times, one axis as long as a threshold, and the others short."""
        if not shape or not self.chance(probability):
            return list(shape)
        long = self.random.randrange(len(shape))
        shape = [min(size, self.pick(1, 2, 4, 8)) for size in shape]
        shape[long] = self.pick(*(each for each in THRESHOLDS if each <= longest))
        while math.prod(shape) > 2**22:
            axis = max((a for a in range(len(shape)) if a != long), key=shape.__getitem__)
            shape[axis] //= 2
        return shape

    def values(self, shape, scale=1, shift=0, dtype=None, broadcasts=False):
        """In float64, and exact in the problem's type."""
        drawn = [1 if broadcasts and self.chance(self._awkwardness / 8) else n for n in shape]
        normal = torch.randn(drawn, generator=self._generator, dtype=torch.float64, device=DEVICE)
        return (scale * normal + shift).to(dtype or self.dtype).double().expand(shape)

    def operand(self, values, dtype=None, is_written=False, is_filter=False):
        """Its order, gaps and alignment are each drawn apart from the others'."""
        if values is None:
            return None
        ndim, awkward = values.ndim, partial(self.chance, self._awkwardness)
        order = orders(ndim)[self._usual_order]
        if is_filter and self.chance(0.4):  # as when only the images were made channels last
            order = orders(ndim)[0]
        elif awkward():
            order = self.pick(*orders(ndim), self.random.sample(range(ndim), ndim))
        gaps = None
        if awkward():
            gaps = [(1, 0)] * ndim
            for axis in self.random.sample(range(ndim), min(ndim, self.pick(1, 1, 2))):
                gaps[axis] = self.pick((2, 0), (1, 1), (1, 3), (1, 8))
        offset = self.pick(1, 2, 4, 8) if awkward() else 0
        values = values.contiguous() if is_written else values
        operand = Operand(values, dtype or self.dtype, order, gaps, offset)
        operand.is_written = is_written
        return operand

    def blank(self, like, dtype=None):
        return self.operand(torch.full_like(like, math.nan), dtype, is_written=True)

    def output(self, expected, in_place=None, blends=True):
        """Arguments that say where the result goes, and what it then is."""
        style = self.pick("new", "new", "out", "scaled", "blended", "in place")
        if style == "in place" and in_place and 0 not in in_place.tensor.stride():
            in_place.is_written = True
            return {"out": in_place}, expected
        if style == "scaled" and blends:
            return {"alpha": -0.5}, -0.5 * expected
        if style == "blended" and blends:
            old, (alpha, beta) = self.values(expected.shape), self.pick((1, 1), (2, -0.5))
            out = self.operand(old, is_written=True)
            return {"alpha": alpha, "beta": beta, "out": out}, alpha * expected + beta * old
        return ({} if style == "new" else {"out": self.blank(expected)}), expected

    # Running

    def check(self, function, *args, expected, results=None, slack=1, floors=(), **kwargs):
        """Run it as a user would, and then on each engine. `results` lists what to compare.

        `floors` are the least sizes that the first results count as. A long sum can cancel to
        nearly 0, but its rounding is still that of its usual size.
        """
        self.operation, self.call = function.__name__, _brief((args, kwargs))
        operands = [each for each in tree_leaves((args, kwargs)) if isinstance(each, Operand)]
        args, kwargs = tree_map(lambda a: getattr(a, "tensor", a), (args, kwargs))
        results, expected = (
            results or tree_leaves,
            [e for e in tree_leaves(expected) if e is not None],
        )

        def judge(what, run, behind_work=False):
            self.stage = what
            found = results(self.run(run, operands, behind_work))
            self.compare(
                what, [each for each in found if each is not None], expected, slack, floors
            )
            self.check_bounds(what, [each for each in operands if each.is_written])

        call = partial(function, *args, **kwargs)
        judge("the first call", call)
        judge("a repeated call", call, behind_work=True)
        for engine, run in engines.forced(function, args, kwargs, self.most_compiled):
            with self.refusable():
                judge(engine, run)
        self.check_bounds("some engine", [each for each in operands if not each.is_written])

    def run(self, call, operands, behind_work=False):
        """Behind work, the operands hold their values only once that is done."""
        if behind_work:
            for each in operands:
                each.erase()
            torch.cuda._sleep(_BUSY_CYCLES)
        for each in operands:
            if behind_work or each.is_written:
                each.restore()
        result = call()
        self.counts["runs"] += 1
        if (changed := allocations.stray_writes()) is not None:
            self._errors.append(
                (f"{self.stage} wrote past a result or its workspace", 2.0 * changed)
            )
        return result

    @contextmanager
    def refusable(self, refusal=cg.CudnnError):
        """An engine that is forced may refuse, but must leave the next call unharmed."""
        try:
            yield
        except refusal:
            self.counts["refused"] += 1
            self._check_stream_order("after a refusal")

    def compare(self, what, actual, expected, slack=1, floors=()):
        uses_tf32 = self.dtype is torch.float32 and self.options["tf32"]
        uses_tf32 &= self.operation.startswith(("conv", "RNN", "attention", "matmul", "fused"))
        tolerance = slack * TOLERANCE[torch.float16 if uses_tf32 else self.dtype]
        for place, (got, wanted) in enumerate(zip(actual, expected, strict=True)):
            assert got.shape == wanted.shape, f"{what}: {got.shape} is not {wanted.shape}"
            if wanted.numel():
                floor = max([1, *floors[place : place + 1]])
                bound = tolerance * wanted.norm(math.inf).clamp(min=floor)
                error = (got.to(wanted.dtype) - wanted).norm(math.inf)
                self._errors.append((f"{what} [{place}]", error / bound))

    def check_bounds(self, what, operands):
        self._errors += [(f"{what} wrote astray", 2.0 * each.stray_writes()) for each in operands]

    def _finish(self):
        self._check_stream_order("at the end")
        names, errors = zip(*self._errors, strict=True)
        errors = torch.stack([each.double() for each in errors]).tolist()
        wrong = [
            f"{n}: {e:.3g} times the bound"
            for n, e in zip(names, errors, strict=True)
            if not e <= 1
        ]
        self.failures += wrong[:_MAX_LISTED]
        if len(wrong) > _MAX_LISTED:
            self.failures.append(f"and {len(wrong) - _MAX_LISTED} more")

    def gpu_works(self):
        try:
            torch.cuda.synchronize()
        except RuntimeError:
            return False
        return True

    def _check_stream_order(self, what):
        """A handle that has been left on another stream reads its input too early."""
        x = torch.full((8,), math.nan, device=DEVICE)
        torch.cuda._sleep(_BUSY_CYCLES)
        error = (cg.softmax(x.zero_()) - 1 / 8).norm(math.inf)
        self._errors.append((f"the order on the stream {what}", error / 1e-6))
