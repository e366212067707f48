"""Puts float64 test data into each framework, in any layout that it can have, and reads it back."""

import ml_dtypes
import numpy as np
import pytest

import cudnn_gen as cg

DTYPES = ("float16", "bfloat16", "float32", "float64")
# The largest error allowed, relative to the largest value of the reference.
TOLERANCE = {"float16": 4e-3, "bfloat16": 3e-2, "float32": 2e-5, "float64": 1e-12}


def numpy_dtype(name):
    return np.dtype(ml_dtypes.bfloat16 if name == "bfloat16" else name)


def rounded(values, dtype):
    return np.asarray(values).astype(numpy_dtype(dtype)).astype(np.float64)


def widened(values):
    values = np.asarray(values)
    return values.astype(np.complex128 if values.dtype.kind == "c" else np.float64)


def scattered(values, random, *, flips, permutes=True):
    """A NaN-filled buffer, and a view into it that holds the values."""
    style = random.choice(["dense", "channels last", "permuted", "strided"]) if random else "dense"
    ndim = values.ndim
    order = list(range(ndim))
    if permutes and style == "channels last" and ndim > 2:
        order = [0, *range(2, ndim), 1]
    elif permutes and style in ("permuted", "strided"):
        order = list(random.permutation(ndim))
    steps = [1] * ndim
    if style == "strided":
        steps = [int(random.choice([1, 1, 2, -1] if flips else [1, 1, 2])) for _ in order]
    spare = [int(style == "strided" and random.integers(2)) for _ in order]
    shape = [
        values.shape[a] * abs(s) + extra for a, s, extra in zip(order, steps, spare, strict=False)
    ]
    offset = int(random.choice([0, 0, 1, 4])) if random and permutes else 0
    filler = -1 if values.dtype.kind == "i" else np.nan
    buffer = np.full(offset + int(np.prod(shape)), filler, values.dtype)
    index = tuple(
        slice(extra, None, step) if step > 0 else slice(-1, extra - 1 if extra else None, step)
        for step, extra in zip(steps, spare, strict=False)
    )
    view = buffer[offset:].reshape(shape)[(*index, ...)].transpose(np.argsort(order))
    view[...] = values
    return buffer, view, (shape, index)


class NumPy:
    dtypes, writable = DTYPES, True

    def put(self, values, dtype, random=None):
        return scattered(np.asarray(values).astype(numpy_dtype(dtype)), random, flips=True)[1]

    def get(self, array):
        assert type(array) is np.ndarray
        return widened(array)


class Torch:
    dtypes, writable = DTYPES, True

    def put(self, values, dtype, random=None):
        torch = pytest.importorskip("torch")
        buffer, view, _ = scattered(widened(values), random, flips=False)
        on_gpu = torch.from_numpy(buffer).to("cuda", getattr(torch, dtype))
        offset = (view.ctypes.data - buffer.ctypes.data) // view.itemsize if view.size else 0
        return on_gpu.as_strided(
            view.shape, [each // view.itemsize for each in view.strides], offset
        )

    def get(self, array):
        assert array.is_cuda
        return widened((array if array.is_complex() else array.double()).cpu().numpy())


class CuPy:
    dtypes, writable = DTYPES, True

    def put(self, values, dtype, random=None):
        cp = pytest.importorskip("cupy")
        buffer, view, _ = scattered(
            np.asarray(values).astype(numpy_dtype(dtype)), random, flips=True
        )
        if not view.size:
            return cp.empty(view.shape, view.dtype)
        start = cp.asarray(buffer.view("B")).data + (view.ctypes.data - buffer.ctypes.data)
        return cp.ndarray(view.shape, view.dtype, start, view.strides)

    def get(self, array):
        cp = pytest.importorskip("cupy")
        assert type(array) is cp.ndarray
        if array.dtype.kind == "c":
            return widened(array.get())
        # As integers, so that CuPy compiles one copy kernel for each size, and not each type.
        bits = cp.ndarray(array.shape, f"u{array.itemsize}", array.data, array.strides)
        return (bits.get().view(array.dtype) if array.size else array.get()).astype(np.float64)


class Jax:
    dtypes, writable = DTYPES, False

    def put(self, values, dtype, random=None):
        jax = pytest.importorskip("jax")
        jax.config.update("jax_enable_x64", True)
        return jax.device_put(np.asarray(values).astype(numpy_dtype(dtype)))

    def get(self, array):
        assert isinstance(array, pytest.importorskip("jax").Array)
        return widened(array)


class Numba:
    dtypes, writable = ("float16", "float32", "float64"), True

    def put(self, values, dtype, random=None):
        return pytest.importorskip("numba.cuda").as_cuda_array(CuPy().put(values, dtype, random))

    def get(self, array):
        assert type(array).__name__ == "DeviceNDArray"
        return CuPy().get(pytest.importorskip("cupy").asarray(array))


class Own:
    dtypes, writable = DTYPES, True

    def put(self, values, dtype, random=None):
        values = np.asarray(values).astype(numpy_dtype(dtype))
        buffer, _, (shape, index) = scattered(values, random, flips=True, permutes=False)
        return cg.to_device(buffer.reshape(shape))[index]

    def get(self, array):
        assert type(array) is cg.DeviceArray
        return widened(array.to_numpy())


FRAMEWORKS = {
    "torch": Torch(),
    "cupy": CuPy(),
    "jax": Jax(),
    "numba": Numba(),
    "numpy": NumPy(),
    "DeviceArray": Own(),
}
EVERY_KIND = [(name, dtype) for name, each in FRAMEWORKS.items() for dtype in each.dtypes]


def assert_close(actual, expected, dtype, what="", slack=1):
    expected = widened(expected)
    assert actual.shape == expected.shape, what
    bound = slack * TOLERANCE[dtype] * max(np.abs(expected).max(initial=0), 1)
    error = np.abs(actual - expected).max(initial=0)
    assert error <= bound, f"{what}: off by {error:.3g}, where {bound:.3g} is allowed"


def described(value):
    if not hasattr(value, "shape"):
        return value
    return tuple(value.shape), value.stride() if hasattr(value, "stride") else getattr(
        value, "strides", None
    )


class Case:
    """Random data for one framework and dtype."""

    def __init__(self, name, dtype, seed):
        self.framework, self.dtype = FRAMEWORKS[name], dtype
        self.random = np.random.default_rng([seed, EVERY_KIND.index((name, dtype))])
        self.wide = "float64" if dtype == "float64" else "float32"

    def pick(self, *options):
        return options[self.random.integers(len(options))]

    def ints(self, low, high, count):
        return tuple(int(each) for each in self.random.integers(low, high + 1, count))

    def values(self, *shape, dtype=None):
        return rounded(self.random.standard_normal(shape), dtype or self.dtype)

    def put(self, values, dtype=None):
        return (
            None if values is None else self.framework.put(values, dtype or self.dtype, self.random)
        )

    def close(self, array, expected, what="", slack=1):
        assert_close(self.framework.get(array), expected, self.dtype, what, slack)

    def check(self, operation, *args, expected, blends=True, slack=1, **kwargs):
        """Run it twice, the second time by any fast path, at random into `out` and blended."""
        style = (
            self.pick("new", "out", "blend" if blends else "out")
            if self.framework.writable
            else "new"
        )
        settings = {key: described(value) for key, value in kwargs.items()}
        what = f"{operation.__name__} {style} {[described(each) for each in args]} {settings}"
        before, state = self.values(*expected.shape), self.random.bit_generator.state
        for _ in range(2):
            self.random.bit_generator.state = state
            if style == "new":
                self.close(operation(*args, **kwargs), expected, what, slack)
                continue
            out = self.put(before if style == "blend" else np.full(expected.shape, np.nan))
            factors = {"alpha": 2, "beta": -0.5} if style == "blend" else {}
            assert operation(*args, **kwargs, **factors, out=out) is out
            self.close(out, 2 * expected - before / 2 if factors else expected, what, slack)
