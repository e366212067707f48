"""Which schedules can be trusted with a call, and their plans."""

from __future__ import annotations

from cudnn_bindings import v9 as cudnn

from ..._core.dtypes import FLOAT32
from ..._core.log import log
from ..._core.options import Options
from ..._lowering import trust
from ..._lowering.descriptors import unsupported
from . import chunking, direct
from .call import Call, Plan, Schedule
from .chunked import Chunked
from .descriptors import Variant
from .settings import SMALL, STANDARD, STATIC, Settings


def schedules(s: Settings, wanted: Schedule, call: Call) -> list[Schedule]:
    """Those to try, in order. Under "auto", the standard algorithm is the last resort."""
    found: list[Schedule] = []
    for algorithm in dict.fromkeys((wanted.algorithm, STANDARD)):
        ways = [
            Schedule(algorithm, is_chunked)
            for is_chunked in (wanted.is_chunked, not wanted.is_chunked)
            if is_chunked or direct.can_run(s, algorithm, call)
        ]
        if not is_trusted(s, ways[0], call):
            log.debug("RNN: '%s' stands in for '%s', which can get this wrong", STANDARD, algorithm)
        elif not found or s.algorithm == "auto":
            found += [ways[0], *[each for each in ways[1:] if is_trusted(s, each, call)]]
    return found


def is_trusted(s: Settings, schedule: Schedule, call: Call) -> bool:
    """The faults depend on the exact batch that cuDNN is given."""
    if schedule.algorithm not in (STATIC, SMALL):
        return True
    batches, bidirectional = {call.batch}, s.bidirectional
    if schedule.is_chunked:
        batches, bidirectional = chunking.batches(s, call), False
    for batch in batches:
        each = trust.Recurrence(
            s.gates, s.dtype, s.hidden_size, bidirectional, batch, call.training
        )
        if not (each.suits_static() if schedule.algorithm == STATIC else each.suits_small()):
            return False
    return True


def plan_for(
    s: Settings, schedule: Schedule, call: Call, options: Options, device: int, handle: cudnn.Handle
) -> Plan:
    algorithm = schedule.algorithm
    if algorithm != STANDARD and s.proj_size:
        raise unsupported(f'{algorithm} cannot run a projection; use "auto" or "standard"')
    variant = Variant(s, algorithm, options.tf32 and s.dtype is FLOAT32, device)
    if not schedule.is_chunked:
        return direct.Direct(variant, call, handle)
    cut = chunking.cut(s, algorithm, call)
    largest, gate_units = cut.largest, s.gates * s.hidden_size
    if algorithm != STANDARD and not trust.takes_persistent(
        largest.steps, largest.rows, gate_units
    ):
        raise unsupported(f'{algorithm} cannot run so large a batch; use "auto" or "standard"')
    return Chunked(variant, call, cut, handle)
