"""Streams, events and graphs, which know what is sure to run before what."""

from typing import NamedTuple


class CudaError(RuntimeError):
    pass


class Clock(dict):
    """For each stream, how many of its pieces of work come before some point."""

    def merge(self, other):
        for stream, count in other.items():
            self[stream] = max(self.get(stream, 0), count)

    def covers(self, other):
        return all(self.get(stream, 0) >= count for stream, count in other.items())


class Event(NamedTuple):
    clock: Clock
    time: float


class Stream:
    """All are non-blocking: none waits for the default stream unless it is told to."""

    def __init__(self, gpu, device, address):
        self.gpu, self.device, self.address = gpu, device, address
        self.clock = Clock()
        self.capture = None  # a list of work, while it is being captured

    def __repr__(self):
        return f"<stream {self.address:#x} of GPU {self.device}>"

    def advance(self):
        """The clock of one more piece of work. It follows all that the host has waited for."""
        self.clock.merge(self.gpu.finished)
        self.clock[self] = self.clock.get(self, 0) + 1
        return Clock(self.clock)

    def record(self):
        self._refuse_in_capture("record an event")
        return Event(Clock(self.clock), self.gpu.time)

    def wait(self, event):
        self._refuse_in_capture("wait for work outside it")
        self.clock.merge(event.clock)

    def synchronize(self):
        self.gpu.wait(self.record())

    def begin_capture(self):
        self.capture = []

    def end_capture(self):
        graph, self.capture = Graph(self.capture), None
        return graph

    def _refuse_in_capture(self, action):
        if self.capture is not None:
            raise CudaError(self.gpu.fault(f"a capture cannot {action}"))


class Graph:
    """Like CUDA's, it keeps neither memory nor plans alive."""

    def __init__(self, work):
        self.work = work

    def launch(self, stream):
        for each in self.work:
            stream.gpu.submit(each.replayed_on(stream))
