"""Lowers a network's calls to one step that launches a plan, for arrays of any kind."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial

from ..._adapters import libcuda
from ..._core.dtypes import UINT8
from ..._core.layout import Layout
from ..._core.options import Options
from ..._core.routes import AS_IS, Route
from ..._lowering.builder import Builder
from ..._lowering.descriptors import unsupported
from ..._runtime.handles import this_thread
from .call import Arrays, BackwardArrays, Context, ForwardArrays, Plan, schedule_of
from .infer import BY_RULE, RNNProblem
from .moves import ABSENT, Array
from .plans import plan_for, schedules
from .rule import by_rule


def forward_routes(problem: RNNProblem, options: Options) -> list[Route]:
    """The one that the parameters name, since the network says which takes over; or the rule's."""
    p, call = problem.parameters, problem.call
    if p.schedule != BY_RULE:
        return [_route(_lower_forward, problem, p.schedule)]
    rule = (p.settings, call, options, libcuda.current_device())
    wanted = by_rule(*rule, replays=p.replays_in_scratch, is_captured=False)
    return [_route(_lower_forward, problem, s.name) for s in schedules(p.settings, wanted, call)]


def backward_routes(problem: RNNProblem, options: Options) -> list[Route]:
    return [_route(_lower_backward, problem, problem.parameters.schedule)]


def _route(lower: Callable[..., None], problem: RNNProblem, name: str) -> Route:
    p = problem.parameters

    def with_plan(b: Builder, *layouts: Layout | None) -> None:
        plan = plan_for(p.settings, schedule_of(name), problem.call, b.options, b.device, b.handle)
        if not b.options.fits(plan.workspace_bytes):
            raise unsupported(f"it needs {plan.workspace_bytes:,} bytes of workspace")
        lower(problem, plan, b, *layouts)

    return Route(name, None, AS_IS, with_plan)


def _lower_forward(
    problem: RNNProblem,
    plan: Plan,
    b: Builder,
    x: Layout,
    hx: Layout | None,
    cx: Layout | None,
    weights: Layout,
    lengths: Layout | None,
    seed: Layout | None,
    y: Layout,
    hy: Layout | None,
    cy: Layout | None,
) -> None:
    def arrays(*at: int) -> ForwardArrays:
        given = ABSENT
        if lengths:
            given = Array(at[8], 0, lengths.strides[0], lengths.dtype.size)
        return ForwardArrays._make(
            (*_placed(problem, strided, (0, 3), at), *at[6:8], given, *at[9:])
        )

    with ExitStack() as exits:
        if problem.parameters.updates_states:  # another schedule may still need the old ones
            hy, cy = (each and exits.enter_context(_written_last(b, each)) for each in (hy, cy))
        strided, reserve = (x, hx, cx, y, hy, cy), b.need_reserve(plan.reserve_bytes)
        operands = (*strided, b.vector(weights), reserve, lengths, seed)
        seed_value = problem.parameters.seed_value
        _run(problem, plan, b, plan.forward, arrays, (*operands, seed_value), (y, hy, cy))


def _lower_backward(
    problem: RNNProblem,
    plan: Plan,
    b: Builder,
    x: Layout,
    hx: Layout | None,
    cx: Layout | None,
    weights: Layout,
    y: Layout,
    reserve: Layout | None,
    dy: Layout | None,
    dhy: Layout | None,
    dcy: Layout | None,
    dx: Layout,
    dhx: Layout,
    dcx: Layout | None,
    dweights: Layout | None,
) -> None:
    if (reserve.size if reserve else 0) != plan.reserve_bytes and problem.call.batch:
        raise ValueError("the reserve is of another forward call, or of one with other options")
    beta, strided = problem.blends[3].beta, (x, hx, cx, y, dy, dhy, dcy, dx, dhx, dcx)

    def arrays(*at: int) -> BackwardArrays:
        placed = _placed(problem, strided, (0, 3, 4, 7), at)
        return BackwardArrays._make(
            (*placed, *at[10:], beta != 0, problem.parameters.keeps_reserve)
        )

    with ExitStack() as exits:
        if dweights and beta != 0:
            b.scale(dweights, beta)
        total = dweights and exits.enter_context(b.writing(dweights, (0,), reads=beta != 0))
        operands = (*strided, b.vector(weights), reserve and b.vector(reserve, UINT8), total)
        _run(problem, plan, b, plan.backward, arrays, operands, (dx, dhx, dcx, total))


def _run(
    problem: RNNProblem,
    plan: Plan,
    b: Builder,
    method: Callable[..., None],
    arrays: Callable[..., Arrays],
    operands: Sequence[object],
    targets: Sequence[Layout | None],
) -> None:
    """`arrays` makes the method's record from the operands' addresses and values."""
    lender, device = problem.parameters.lender, b.device
    in_scratch = problem.parameters.replays_in_scratch

    def launch(scratch: int, *at: int) -> None:
        handle = this_thread.handles[device]
        stream = handle.stream or 0  # the launcher has just set it
        method(Context(handle, stream, scratch, lender, in_scratch), arrays(*at))
        if handle.stream != stream:  # for the steps that follow
            handle.switch_to(stream)

    alignments = [each.alignment if isinstance(each, Layout) else 0 for each in operands]
    scratch = b.temporary([plan.scratch_bytes(arrays(*alignments), lender is not None)], UINT8)
    b.run(launch, scratch, *operands, targets=targets)


def _placed(
    problem: RNNProblem,
    layouts: Sequence[Layout | None],
    sequences: Sequence[int],
    addresses: Sequence[int],
) -> list[Array]:
    """`sequences` are the places of those that are no states."""
    sequence = partial(problem.call.sequence, batch_first=problem.parameters.settings.batch_first)
    return [
        ABSENT
        if layout is None
        else sequence(address, layout.strides)
        if place in sequences
        else Array._make((address, *layout.strides, False))
        for place, (layout, address) in enumerate(zip(layouts, addresses, strict=False))
    ]


@contextmanager
def _written_last(b: Builder, target: Layout) -> Iterator[Layout]:
    yield (stand_in := b.temporary(target.shape, target.dtype))
    b.copy(target, stand_in)
