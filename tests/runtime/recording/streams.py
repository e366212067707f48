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
    capture: "Capture | None" = None


class Capture:
    """Its clocks count only its own work. There is one for each stream that has joined it."""

    def __init__(self, origin):
        self.work, self.clocks = [], {origin: Clock()}
        self.is_invalidated = False

    def add(self, launch):
        clock = self.clocks[launch.stream]
        clock[launch.stream] = clock.get(launch.stream, 0) + 1
        launch.clock = Clock(clock)
        self.work.append(launch)


class Stream:
    """All are non-blocking: none waits for the default stream unless it is told to."""

    def __init__(self, gpu, device, address):
        self.gpu, self.device, self.address = gpu, device, address
        self.clock = Clock()
        self.capture = None
        self.is_foreign = False  # whether it is of another CUDA context

    def __repr__(self):
        return f"<stream {self.address:#x} of GPU {self.device}>"

    def advance(self):
        """The clock of one more piece of work. It follows all that the host has waited for."""
        self.clock.merge(self.gpu.finished)
        self.clock[self] = self.clock.get(self, 0) + 1
        return Clock(self.clock)

    def record(self, *, may_be_captured=False):
        """A captured event serves only to fork and join, so the host must not get to see it."""
        if self.capture and may_be_captured:
            return Event(Clock(self.capture.clocks[self]), self.gpu.time, self.capture)
        self._refuse_in_capture("record an event")
        return Event(Clock(self.clock), self.gpu.time)

    def wait(self, event):
        if event.capture is not self.capture:
            self._refuse_in_capture("wait for work outside it")
        self.capture = event.capture
        clock = self.capture.clocks.setdefault(self, Clock()) if self.capture else self.clock
        clock.merge(event.clock)

    def synchronize(self):
        self.gpu.wait(self.record())

    def begin_capture(self):
        self._refuse_in_capture("begin another")
        self.capture = Capture(self)

    def end_capture(self):
        capture = self.capture
        for stream, clock in capture.clocks.items():
            stream.capture = None
            if not capture.clocks[self].covers(clock):
                self.gpu.fault(f"a capture ends before {stream} has joined it again")
        return Graph(capture.work)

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
