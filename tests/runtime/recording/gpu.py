"""The state of the made-up machine: what a test scripts, and what it then reads."""

import ctypes
import itertools
import threading
from dataclasses import dataclass

import ml_dtypes  # noqa: F401  (it gives NumPy the name bfloat16)
import numpy as np

from .launches import Launch, Pointer
from .memory import AddressSpace, Pool
from .streams import Clock, CudaError, Stream

_stream_addresses = itertools.count(0x1000, 0x10)


@dataclass(eq=False)
class Engine:
    """A backend engine or an RNN algorithm. A status or a note is the name of its enumerator."""

    number: int | str
    knobs: tuple = ()  # pairs of a name and a value
    notes: tuple = ()
    compiles: bool = False
    workspace: int = 0  # bytes; in an RNN, for each step
    time: float = 1.0  # milliseconds
    time_in_graph: float | None = None
    host_time: float = 0.0  # milliseconds that launching takes the host, while the GPU may idle
    refuses: str | None = None  # the status of making its plan, or of asking an RNN for sizes
    fails: str | None = None  # the status of its launches
    wrong: bool = False  # whether its results differ from all others'


class _Thread(threading.local):
    def __init__(self):
        self.device = 0
        self.streams = {}  # CuPy's current ones, by device
        self.allocator = None
        self.capture_mode = 0


class Gpu:
    current = None

    def __init__(self):
        # To script. So is `memory.limit`.
        self.engines = [Engine(1), Engine(2), Engine(3)]
        self.fallbacks = [Engine(0)]
        self.heuristics = lambda graph, mode: self.fallbacks if mode == "FALLBACK" else self.engines
        names = ("standard", "persist_static", "persist_static_small_h", "persist_dynamic")
        self.algorithms = {name: Engine(name, workspace=256) for name in names}
        self.failure = lambda launch: None  # a status for any launch
        self.driver_failure = lambda name: None  # a status for any function of the driver
        self.workspace = 1024  # of the classic calls that take one
        self.magnitude = 1.0  # see `download`
        self.stalled = False  # if so, work ends only when the host waits for it
        # Of a launch with no engine. If it is set, events too pass only when their time has come.
        self.classic_time = 0.0
        self.gpus = ("Test GPU", "Test GPU")  # None for no driver
        self.capability = (9, 0)
        self.multiprocessors = 132
        self.driver_error = ""
        self.version = None  # of cuDNN, in place of the real one

        # To read. So are `memory.allocated` and `memory.freed`.
        self.launches = []  # all but transfers, with those that failed and those of replays
        self.captured = []
        self.transfers = []  # uploads and downloads
        self.plans = []
        self.saved_plans = {}  # by the JSON that was handed out
        self.fetched = []  # how many results each request to the heuristics has got
        self.handles = []
        self.compiled = []  # the batch size of each dynamic RNN plan
        self.modules = []  # the device of each that the driver has loaded
        self.graphs = []  # those made by the driver's own calls, and not by a framework
        self.waits = 0  # how often the host has waited
        self.faults = []

        self.memory, self.pool = AddressSpace(), Pool(self)
        self.thread = _Thread()
        self.time = 0.0  # when the GPU's last work ends
        self.now = 0.0  # the host's time
        self.finished = Clock()  # what the host knows to have ended
        self.driver_objects = {}  # by handle
        self._streams = {}

    def take(self):
        """The launches since the last `take`."""
        taken, self.launches = self.launches, []
        return taken

    def fault(self, text):
        self.faults.append(text)
        return text

    def new_stream(self):
        address = next(_stream_addresses)
        return self._streams.setdefault(address, Stream(self, self.thread.device, address))

    def stream(self, address, device=None):
        """0 and 1 both name a device's default stream."""
        if address > 1:
            return self._streams[address]
        device = self.thread.device if device is None else device
        return self._streams.setdefault(("default", device), Stream(self, device, 0))

    @property
    def is_capturing(self):
        return any(each.capture is not None for each in list(self._streams.values()))

    def refuse_in_capture(self, action):
        if self.is_capturing:
            raise CudaError(self.fault(f"{action} would break the capture"))

    def wait(self, event):
        self.waits += 1
        self.now = max(self.now, event.time)
        self.finished.merge(event.clock)

    def is_done(self, event):
        self.refuse_in_capture("asking for an event")
        if not self.stalled and not (self.classic_time and event.time > self.now):
            self.finished.merge(event.clock)
        return self.finished.covers(event.clock)

    def synchronize(self):
        """Wait for the current device."""
        self.refuse_in_capture("waiting for the device")
        self.waits += 1
        self.now = self.time
        for each in list(self._streams.values()):
            if each.device == self.thread.device:
                self.finished.merge(each.clock)

    def pointer(self, address, extent, *, reads, writes, dtype=None):
        start, stop = (address + each for each in extent)
        return Pointer(address, start, stop, self.memory.block_at(address), reads, writes, dtype)

    def submit(self, launch):
        self._check(launch)
        if launch.stream.capture is not None and not launch.status:
            launch.stream.capture.add(launch)
            self.captured.append(launch)
            return
        launch.clock = launch.stream.advance()
        is_transfer = launch.function in ("upload", "download")
        (self.transfers if is_transfer else self.launches).append(launch)
        engine, pointers = launch.engine, [each for each in launch.pointers if each.block]
        if engine:
            self.now += 0 if launch.is_replay else engine.host_time
            self.time = max(self.time, self.now)
            self.time += (launch.is_replay and engine.time_in_graph) or engine.time
        elif launch.handle:
            self.time += self.classic_time
        is_wrong = bool(engine and engine.wrong) or any(
            each.block.written[span][1]
            for each in pointers
            if each.reads
            for span in each.block.overlapping(each.start, each.stop)
        )
        for each in pointers:
            each.block.uses[launch.stream] = launch.clock[launch.stream]
            if each.writes:
                for span in each.block.overlapping(each.start, each.stop):
                    del each.block.written[span]
                each.block.written[each.start, each.stop] = each.dtype, is_wrong

    def copy(self, target, source, size, stream):
        if self.memory.block_at(target):
            self.upload(target, ctypes.string_at(source, size), stream)
        else:
            ctypes.memmove(target, self.download(source, size, stream), size)

    def upload(self, address, data, stream):
        target = self.pointer(address, (0, len(data)), reads=False, writes=True)
        self.submit(Launch("upload", {"target": target, "data": data}, stream))
        target.block.uploaded.pop(address, None)
        target.block.uploaded[address] = data

    def download(self, address, size, stream):
        """What was uploaded comes back. What a kernel wrote is as the tuners' checks would find it.

        Its first half is then `magnitude`. The second, the difference, is 0 unless the values
        stem from a wrong engine.
        """
        source = self.pointer(address, (0, size), reads=True, writes=False)
        self.submit(Launch("download", {"source": source}, stream))
        block = source.block
        written = [block.written[span] for span in block.overlapping(address, address + size)]
        if dtype := next((dtype for dtype, _ in written if dtype), None):
            values = np.full(size // np.dtype(dtype).itemsize, self.magnitude)
            values[len(values) // 2 :] = any(is_wrong for _, is_wrong in written)
            return values.astype(dtype).tobytes().ljust(size, b"\0")
        whole = bytearray(block.size)
        for start, data in block.uploaded.items():
            whole[start - block.address : start - block.address + len(data)] = data
        return bytes(whole[address - block.address :][:size])

    def _check(self, launch):
        name, device = launch.function, launch.device
        current = device if launch.is_replay else self.thread.device
        if launch.handle and not launch.handle.device == device == current:
            self.fault(f"{name} has its handle, stream and thread on different GPUs")
        if any(each and each.destroyed for each in (launch.handle, launch.plan)):
            self.fault(f"{name} uses a handle or a plan that is destroyed")
        for each in launch.pointers:
            block = each.block
            if not block or each.start < block.address or each.stop > block.address + block.size:
                self.fault(f"{name} reaches outside its memory: {each}")
            elif block.stream.device != device:
                self.fault(f"{name} runs on GPU {device}, but {block} is on another")
            # A private pool keeps what is freed for the graph.
            elif block.freed and not (launch.is_replay and block.pool() not in (None, self.pool)):
                self.fault(f"{name} uses a {block}")
