"""Checks the arrays that a call writes."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from .layout import Layout, address_view
from .operation import Operation, Problem

_MAX_OVERLAP_WORK = 100_000


def check_outputs(operation: Operation, problem: Problem, layouts: Sequence[Layout | None]) -> None:
    """`layouts` are the inputs' and then the outputs', None where an output is not given."""
    count = len(operation.inputs)
    betas = [blend.beta for blend in problem.blends] + [0.0] * len(operation.outputs)
    for name, out, result, beta in zip(
        operation.outputs, layouts[count:], problem.results, betas, strict=False
    ):
        if out is None:
            if beta and result is not None:
                raise ValueError(f"beta blends into what {name} holds, so pass that array in `out`")
        elif result is None:
            raise ValueError(f"this call has no {name}; pass None in its place")
        elif (out.shape, out.dtype) != (result.shape, result.dtype):
            raise (ValueError if out.dtype.is_float == result.dtype.is_float else TypeError)(
                f"{name} is {out.dtype} of shape {out.shape}, "
                f"but the result is {result.dtype} of shape {result.shape}"
            )
        elif not out.writable:
            raise ValueError(f"{name} is read-only; pass a writable array, or leave it out")
    for slot in written_slots(operation, layouts):
        if (layout := layouts[slot]) and layout.size and layout.may_repeat:
            name = operation.arrays[slot]
            raise ValueError(f"elements of {name} share memory, as after a broadcast; pass a copy")


def written_slots(operation: Operation, layouts: Sequence[Layout | None]) -> list[int]:
    """Those of the user's arrays that the call writes."""
    return [
        slot
        for slot, (name, layout) in enumerate(zip(operation.arrays, layouts, strict=True))
        if layout is not None
        and (slot >= len(operation.inputs) or (name in operation.updated and layout.writable))
    ]


def touching(
    written: Sequence[int], extents: Sequence[tuple[int, int] | None], addresses: Sequence[int]
) -> Iterator[tuple[int, int]]:
    """Pairs of a written slot and another whose address ranges meet."""
    for slot in written:
        low, high = extents[slot] or (0, 0)
        low, high = addresses[slot] + low, addresses[slot] + high
        for other, extent in enumerate(extents):
            if other != slot and extent and low < high and extent[0] < extent[1]:
                start = addresses[other]
                if start + extent[0] < high and low < start + extent[1]:
                    yield slot, other


def aliased_inputs(
    operation: Operation, layouts: Sequence[Layout | None], addresses: Sequence[int]
) -> tuple[int, ...]:
    """The inputs that are the output itself and must be copied first. Other overlaps raise."""
    extents = [each and each.extent for each in layouts]
    aliased = []
    for slot, other in touching(written_slots(operation, layouts), extents, addresses):
        out, read = layouts[slot], layouts[other]
        assert out is not None and read is not None
        same = addresses[slot] == addresses[other] and _same_elements(out, read)
        if same and operation.arrays[other] in operation.in_place.get(operation.arrays[slot], ()):
            aliased += [] if operation.kernel_works_in_place else [other]
        elif _share_memory(out, addresses[slot], read, addresses[other]):
            raise ValueError(
                f"{operation.arrays[slot]} overlaps {operation.arrays[other]}, which "
                f"{operation.name} would overwrite while in use; pass a separate array"
            )
    return tuple(aliased)


def _same_elements(a: Layout, b: Layout) -> bool:
    return a.shape == b.shape and a.tidied(a.order).strides == b.tidied(a.order).strides


def _share_memory(a: Layout, a_address: int, b: Layout, b_address: int) -> bool:
    """Exact, so that interleaved views of one buffer are allowed. True if too hard to tell."""
    import numpy as np

    first = address_view(a.shape, a.strides, a.dtype.size, a_address)
    second = address_view(b.shape, b.strides, b.dtype.size, b_address)
    try:
        return bool(np.shares_memory(first, second, max_work=_MAX_OVERLAP_WORK))  # type: ignore[arg-type, unused-ignore]
    except np.exceptions.TooHardError:
        return True
