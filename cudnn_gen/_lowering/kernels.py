"""Loads and launches our own kernels, for what cuDNN lacks, or would compile for each shape.

They come as PTX, which `make generate` compiles from the `.cu` file beside each family's module.
The driver compiles a kernel at its first use, in tens of milliseconds, and caches that on disk.
"""

from __future__ import annotations

import re
import struct
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from importlib import resources
from typing import Any, NamedTuple

from cudnn_bindings import v9 as cudnn

from .._adapters import libcuda
from .._adapters.libcuda import address_of
from .._core.cache import Cache
from .._core.dtypes import EVERY_DTYPE, FLOAT64, DType
from .._core.layout import Layout
from .._core.scalars import Number
from .descriptors import unsupported
from .steps import STREAM, Bound, HostNumber, Resolve

WARP = 32
GROUP = 8  # the neighbouring elements that a thread takes at a time
_MAX_THREADS, _BUSY_THREADS = 1024, 2**18
_loaded: Cache[int] = Cache(4096)  # more than there are, since none is ever unloaded


class Kernel(NamedTuple):
    package: str
    source: str  # the file's name, without its suffix
    name: str


def load(ptx: bytes, names: Iterable[str]) -> list[int]:
    """The handles of a module's kernels, on the current device."""
    try:
        with libcuda.beside_captures():
            texts = [cudnn.ffi.new("char[]", each) for each in (ptx, *map(str.encode, names))]
            module = libcuda.load_module.result(address_of(texts[0]))
            return [libcuda.get_function.result(module, address_of(name)) for name in texts[1:]]
    except cudnn.ExecutionFailedError as error:
        raise unsupported(
            f"this call needs the driver to compile PTX, but {error}. Unset "
            "CUDA_DISABLE_PTX_JIT, and see that the driver's libnvidia-ptxjitcompiler is there."
        ) from None


def _ptx_of(kernel: Kernel) -> bytes:
    """Without the file's other kernels, all of which the driver would compile too."""
    text = resources.files(kernel.package).joinpath(f"{kernel.source}.ptx").read_text("ascii")
    others = rf"^\.visible \.entry (?!{kernel.name}\().*?^\}}$"
    return re.sub(others, "", text, flags=re.MULTILINE | re.DOTALL).encode()


def real(value: Number) -> HostNumber:
    """A record's field that is a double."""
    return HostNumber(value, FLOAT64)


def typed(layout: Layout | None) -> list[Any]:
    """An `Array` of kernels.cuh."""
    return [layout, EVERY_DTYPE.index(layout.dtype) if layout else 0]


def arithmetic(dtype: DType) -> str:
    """The suffix of the kernel that computes in this type."""
    return "double" if dtype is FLOAT64 else "float"


def parts(count: int, each: int) -> int:
    return -(-count // each)


def power_of_two(at_least: int) -> int:
    return 1 << (max(at_least, 1) - 1).bit_length()


def threads_for_rows(rows: int, items: int) -> tuple[list[int], list[int]]:
    """A grid and a block that give each row a warp, or else a whole block, as `across` needs."""
    each = 4 if rows * items > _BUSY_THREADS else 1  # fewer threads have less to add up among them
    threads = min(max(power_of_two(parts(items, each)), WARP), _MAX_THREADS)
    together = 4 if threads == WARP else 1
    return [parts(rows, together)], [threads, together]


class Launch:
    """A step that runs a kernel, whose one parameter is a record of 8-byte fields.

    A field is an int, a HostNumber, a layout for its address, or None. Lists are flattened.
    """

    def __init__(
        self,
        kernel: Kernel,
        device: int,
        grid: Sequence[int],
        block: Sequence[int],
        fields: list[Any],
        targets: Sequence[Layout],
    ) -> None:
        self.targets = targets
        function = _loaded.get_or_make(
            (kernel, device), lambda: load(_ptx_of(kernel), [kernel.name])[0]
        )
        self._head = (function, *(*grid, 1, 1)[:3], *(*block, 1, 1)[:3], 0)
        self._fields = [0 if each is None else each for each in _flattened(fields)]
        self._varying = [pair for pair in enumerate(self._fields) if not isinstance(pair[1], int)]
        codes = ("d" if type(f) is HostNumber and f.dtype.is_float else "q" for f in self._fields)
        self._record = struct.Struct("Q" + "".join(codes))

    def bind(self, resolve: Resolve) -> Bound:
        values = self._fields.copy()
        for index, field in self._varying:
            found = resolve(field)
            values[index] = found[0] if type(field) is HostNumber else address_of(found)
        # The driver takes a list of pointers to the parameters. That list precedes the record.
        memory = cudnn.ffi.new("void *[]", len(values) + 1)
        self._record.pack_into(cudnn.ffi.buffer(memory), 0, address_of(memory) + 8, *values)
        return _launch_kernel(), (*self._head, resolve(STREAM), memory, 0), "cuLaunchKernel"


def fence(device: int) -> Launch:
    """An empty kernel, which keeps the next one from overlapping the last."""
    return Launch(Kernel(__package__, "elementwise", "fence"), device, [1], [1], [0], [])


def _flattened(fields: list[Any]) -> Iterator[Any]:
    for each in fields:
        if isinstance(each, list):
            yield from _flattened(each)
        else:
            yield each


@cache
def _launch_kernel() -> Any:
    """With the parameters as a pointer, so that a bound call keeps them alive."""
    signature = f"int (*)({'uintptr_t, ' * 9}void **, uintptr_t)"
    return cudnn.ffi.cast(signature, libcuda.launch_kernel.unchecked)
