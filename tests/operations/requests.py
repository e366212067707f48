"""Reads and checks a call of a public function, and runs nothing."""

from cudnn_gen._core.cache import Cache
from cudnn_gen._core.options import current_options
from cudnn_gen._runtime.arguments import Arguments
from cudnn_gen._runtime.plan import PLANNABLE, by_name
from cudnn_gen._runtime.request import Request


def request_for(function, *args, cache=None, **kwargs):
    operation, call, _ = PLANNABLE[function]
    parameters, arrays, options = call(by_name(function, *args, **kwargs))
    arguments = Arguments.of(operation, parameters, options or current_options())
    return Request(arguments, arrays, None, cache or Cache(1))
