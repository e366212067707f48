"""Reads and checks a call of a public function, and runs nothing."""

from cudnn_gen._core.cache import Cache
from cudnn_gen._core.options import current_options
from cudnn_gen._runtime.arguments import Arguments
from cudnn_gen._runtime.plan import PlansItself, by_name, plannable_of
from cudnn_gen._runtime.request import Request


def plannable(function, args, kwargs):
    """How it is planned, and its arguments by name."""
    if isinstance(function, PlansItself):
        return function._plannable(args, kwargs)
    given = by_name(function, *args, **kwargs)
    return plannable_of(function, given), given


def request_for(function, *args, cache=None, **kwargs):
    (operation, call, _), given = plannable(function, args, kwargs)
    parameters, arrays, options = call(given)
    arguments = Arguments.of(operation, parameters, options or current_options())
    return Request(arguments, arrays, None, cache or Cache(1))
