"""Keeps memory and plans alive for as long as the GPU may touch them."""

from __future__ import annotations

import os
import threading
from collections import deque

from .._adapters.base import Event

# Buffers that their owner could reuse too early, each with the event that frees it.
in_flight: deque[tuple[Event, object]] = deque()
_lock = threading.RLock()  # letting go of a buffer can run any finalizer
# What a capture of the user's own has touched. Nothing tells us when that graph goes.
_pinned: dict[int, object] = {}
_CHECKS_PER_CALL = 4  # more than one call adds, so the queue cannot outgrow the work in flight


def hold_until(event: Event, buffers: object) -> None:
    in_flight.append((event, buffers))


def release_finished(checks: int | None = _CHECKS_PER_CALL) -> None:
    """Streams finish out of turn, so what is still running goes to the back."""
    with _lock:
        for _ in range(min(len(in_flight), checks or len(in_flight))):
            if in_flight and in_flight[0][0].is_done():
                in_flight.popleft()
            else:
                in_flight.rotate(-1)


def pin(*objects: object) -> None:
    _pinned.update({id(each): each for each in objects})


def _after_fork() -> None:
    """The child must neither query its parent's events nor free its memory."""
    global _lock
    _lock = threading.RLock()  # another thread may have held it
    pin(list(in_flight))
    in_flight.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
