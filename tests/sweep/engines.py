"""Forces a call onto each of its routes and engines in turn."""

from collections import Counter
from functools import partial

from cudnn_gen._build.graph import Graph
from cudnn_gen._run.cache import Cache
from cudnn_gen._run.choices import choices
from cudnn_gen._run.dispatch import ARGUMENTS_ONLY
from cudnn_gen._run.handles import lane_for
from cudnn_gen._run.program import Engine
from cudnn_gen._run.request import Request, session_for
from cudnn_gen._run.selection import Selection
from cudnn_gen._run.tuning import MAX_COMPILED

_MAX_SCRATCH_BYTES = 2**30  # many processes share the GPU


def forced(function, args, kwargs):
    """Each engine, with a function that runs it or raises its refusal.

    Of an engine that compiles, it takes as many settings of the knobs as the tuner would. A route
    that comes to the same graph and copies as an earlier one is left out.
    """
    request = Request(function(*args, **kwargs, stream=ARGUMENTS_ONLY), None, Cache(1))
    task, first_routes, compiled = request.selection.task, {}, Counter()
    with session_for(request.arguments.arrays, None) as session:
        handle = lane_for(session).handle
    for choice in choices(task, handle, []):
        route = choice.route.name
        if choice.option and first_routes.setdefault(_outline(choice.builder), route) != route:
            continue
        if choice.option and choice.option.compiles:
            compiled[route, choice.option.index] += 1
            if compiled[route, choice.option.index] > MAX_COMPILED:
                continue
        yield str(choice.engine), partial(_run, request, choice)


def _outline(builder):
    return tuple(tuple(s.operands if isinstance(s, Graph) else s.targets) for s in builder.steps)


def _run(request, choice):
    # No route has this name, so nothing takes over from the program.
    request.selection = Selection(request.selection.task, Engine("forced"))
    if (program := choice.program()).scratch_bytes <= _MAX_SCRATCH_BYTES:
        request.selection.program = program
    return request.run()
