"""Forces a call onto each of its routes and engines in turn."""

from collections import Counter
from functools import partial

from cudnn_gen._lowering.graph import Graph
from cudnn_gen._runtime.choices import choices
from cudnn_gen._runtime.engine import Engine
from cudnn_gen._runtime.handles import handle_for
from cudnn_gen._runtime.operands import session_for
from cudnn_gen._runtime.selection import Selection
from cudnn_gen._runtime.tuner import MAX_COMPILED
from tests.operations.requests import plannable, request_for

_MAX_SCRATCH_BYTES = 2**30  # many processes share the GPU


def forced(function, args, kwargs, most_compiled=None):
    """Each engine, with a function that runs it or raises its refusal.

    Of an engine that compiles, it takes as many settings of the knobs as the tuner would, or
    `most_compiled`. A route that comes to the same graph and copies as an earlier one is left out.
    """
    request = request_for(function, *args, **kwargs)
    finish = plannable(function, args, kwargs)[0].finish
    task, first_routes, compiled = request.selection.task, {}, Counter()
    with session_for(request.arrays, None) as session:
        handle = handle_for(session).cudnn
    for choice in choices(task, handle, []):
        route, option = choice.route.name, next(iter(choice.engines), None)
        if option and first_routes.setdefault(_outline(choice.builder), route) != route:
            continue
        if option and option.compiles:
            compiled[route, option.index] += 1
            if compiled[route, option.index] > (most_compiled or MAX_COMPILED):
                continue
        yield str(choice.engine), partial(_run, request, choice, finish)


def _outline(builder):
    return tuple(tuple(s.operands if isinstance(s, Graph) else s.targets) for s in builder.steps)


def _run(request, choice, finish):
    # No route has this name, so nothing takes over from the program.
    request.selection = Selection(request.selection.task, Engine("forced"))
    if (program := choice.program).scratch_bytes <= _MAX_SCRATCH_BYTES:
        request.selection.program = program
    return finish(request.run()) if finish else request.run()
