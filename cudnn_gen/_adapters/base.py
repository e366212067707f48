"""What the operations need of an array framework."""

from __future__ import annotations

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any, NamedTuple, Protocol, TypeVar

from .._core.dtypes import DType
from .._core.layout import Layout, Shape

T = TypeVar("T")
_LEGACY_STREAM = 1  # the protocols' name for the default stream, which is 0 here


class Stream(NamedTuple):
    address: int
    owner: object = None  # keeps the stream alive

    def __cuda_stream__(self) -> tuple[int, int]:
        return 0, self.address

    @classmethod
    def at(cls, address: int, owner: object = None) -> Stream:
        return cls(0 if address == _LEGACY_STREAM else address, owner)

    @property
    def in_protocols(self) -> int:
        return self.address or _LEGACY_STREAM


DEFAULT_STREAM = Stream(0)


class View(NamedTuple):
    """One of the user's arrays."""

    array: Any  # keeps the memory alive
    address: int
    layout: Layout
    device: int | None  # None on the host, and where an empty array does not say
    stream: Stream | None = None  # where its last writer runs, if that still has to be waited for
    freed_on: int | None = None  # the stream whose order protects its memory from reuse
    on_host: bool = False


class Memory(NamedTuple):
    """Bytes whose reuse is ordered on the stream that they were allocated on."""

    owner: Any
    address: int


class Event(Protocol):
    def is_done(self) -> bool: ...

    def wait(self) -> None: ...

    def hold_back(self, stream: Stream) -> None:
        """Make the stream's later work wait for this event."""

    def milliseconds_since(self, start: Any) -> float:
        """Waits for this event."""


class Session(ABC):
    """A device and a stream, made current through one framework's CUDA runtime."""

    def __init__(self, device: int, stream: Stream) -> None:
        self.device = device
        self.stream = stream

    @abstractmethod
    def is_capturing(self) -> bool: ...

    @abstractmethod
    def allocate(self, size: int) -> Memory:
        """Raises MemoryError."""

    @abstractmethod
    def record(self, stream: Stream, *, timed: bool = False) -> Event: ...

    @abstractmethod
    def upload(self, memory: Memory, host_bytes: Any) -> None:
        """The host array may be reused as soon as this returns."""

    @abstractmethod
    def download(self, memory: Memory, host_bytes: Any) -> None:
        """Waits for the stream."""

    @abstractmethod
    def wait_for_device(self) -> None:
        """Wait for all of its streams."""

    def release_cached(self) -> None:  # noqa: B027
        """Give back what tuning has freed.

        If memory was short, those blocks would fragment what is left. And a capture can neither use
        the memory of the tuner's dead graphs, nor free it.
        """

    def synchronize(self) -> None:
        """Wait for the stream."""
        self.record(self.stream).wait()

    def settle(self) -> None:
        """After a failed launch, whose work may be on cuDNN's own streams as its memory goes."""
        if not self.is_capturing():
            self.wait_for_device()

    def wait_for(self, producer: Stream | None) -> None:
        if producer is not None and producer.address != self.stream.address:
            self.record(producer).hold_back(self.stream)


@contextmanager
def ending(end_capture: Callable[[], object]) -> Iterator[None]:
    """End a capture in any case, without hiding the error that broke it off."""
    try:
        yield
    except BaseException:
        with suppress(Exception), warnings.catch_warnings(action="ignore"):
            end_capture()
        raise
    end_capture()


class Runtime(ABC):
    pools_for_graphs = True  # whether what a capture allocates stays the graph's after it is freed

    @abstractmethod
    def current_stream(self, device: int) -> Stream: ...

    @abstractmethod
    def capture(self, device: int, enqueue: Callable[[Stream], T]) -> tuple[T, Callable[[], None]]:
        """Capture what `enqueue` puts on a new stream. The graph runs on the current stream."""

    @abstractmethod
    def following(self, device: int, stream: Stream) -> AbstractContextManager[object]:
        """Have the framework's calls join a capture. What this yields must outlive the graph."""

    @abstractmethod
    def current_device(self) -> int: ...

    @abstractmethod
    def session(self, device: int, stream: Stream) -> AbstractContextManager[Session]: ...

    def allocate(self, device: int, stream: Stream, size: int) -> Memory:
        """`Session.allocate`, on a stream that is not the current one."""
        with self.session(device, stream) as session:
            return session.allocate(size)

    def settle(self, device: int, stream: Stream) -> None:
        """`Session.settle`, for a launch that was made outside any session."""
        with self.session(device, stream) as session:
            session.settle()


# How the fast path reads a value: by calling a function, or by what follows the dot, such as
# "data.ptr", which is quicker than any function.
Reader = Callable[..., Any] | str


class Guard(NamedTuple):
    """Holds while `read` gives `expected`, for the arrays at those places among the given ones."""

    read: Reader
    expected: object
    places: Sequence[int] = ()  # none, for a guard on the framework's own state
    owner: object = None  # of the attribute, in that case


class FastPathHooks(NamedTuple):
    """What a repeated call needs of a framework that has a current stream.

    A function that is written in Python adds 2% to a small call, so those that run at every call
    should be built in.
    """

    types: tuple[type, ...]  # of the arrays that may take the fast path; no subclass does
    # A key for all about the arrays but their addresses. None if any needs a closer look.
    signature: Callable[[Sequence[Any]], Hashable | None]
    # Takes a call's arrays and device. Gives quick tests of whether another call is like it.
    guards: Callable[[Sequence[Any], int], list[Guard]]
    current_stream: Callable[[int], Any]  # of a device
    stream_address: Reader | None  # of what that gives, unless it is the address already
    is_capturing: Callable[[int], object]  # takes the current stream's address
    allocator: Callable[[Layout], Callable[[], Any]]
    address: Reader
    checked_address: Callable[[Any], int]  # 0 if the array's memory is gone
    note_writes: Callable[[tuple[Any, ...]], None] | None = None


class PlainArrays(NamedTuple):
    """What a call needs of such a framework, if it is to be cheap on a new shape too."""

    runtime: Runtime
    # The current device, and its current stream's address. None during a capture.
    place: Callable[[], tuple[int, int] | None]
    # Takes an array, a dtype and a device. Gives the address and then the strides in elements, or
    # None if the array has another dtype or device, or needs a closer look.
    read: Callable[[Any, DType, int], tuple[int, ...] | None]
    # Takes a shape, the strides in elements and a dtype. Gives a new array and its address.
    empty: Callable[[Shape, Shape, DType], tuple[Any, int]]


class Framework(ABC):
    name: str
    fast_path_hooks: FastPathHooks | None = None
    plain_arrays: PlainArrays | None = None  # for the types of `fast_path_hooks`
    can_be_captured = False
    keeps_order = False  # whether results may have their axes in any order in memory

    @abstractmethod
    def runtime(self) -> Runtime: ...

    @abstractmethod
    def stream_of(self, array: Any) -> Stream:
        """The stream to launch on when this array leads a call."""

    @abstractmethod
    def view(self, array: Any, name: str, stream: Stream) -> View:
        """Read an array that is about to be used on `stream`."""

    @abstractmethod
    def empty(self, layout: Layout, session: Session) -> tuple[Any, int]:
        """A new result, and its address."""

    def readers_of(self, array: Any) -> tuple[Stream, ...]:
        """The other streams that are known to read it, and that a writer must wait for."""
        return ()

    def device_of(self, array: Any) -> int | None:
        return self.view(array, "x", DEFAULT_STREAM).device

    def example(self, device: int) -> Any:
        """A small array of this kind. None stands for a DeviceArray."""
        return None

    def deliver(self, result: Any, session: Session) -> Any:
        """What the user gets for a result of `empty`, once its work is launched."""
        return result

    def holder(self, array: Any) -> Any:
        """An array that keeps this one's present memory alive, whatever the user does to it."""
        return array

    def address_reader(self, holder: Any) -> Callable[[], int] | None:
        """Where memory can move even under its holder, a function that tells where it is."""
        return None

    def pins(self, *memory: Any) -> Sequence[Any]:
        """What must be kept for good, of the memory that a capture of the user's has touched."""
        return memory

    def note_read(self, array: Any, stream: Stream) -> None:  # noqa: B027
        """Hear that an array of the user's is being read on `stream`."""

    def note_update(self, array: Any, stream: Stream) -> None:  # noqa: B027
        """Like `note_write`, for running statistics and replays, which autograd does not track."""

    def note_write(self, array: Any, stream: Stream) -> None:
        """Hear that an array of the user's is being overwritten on `stream`."""
        self.note_update(array, stream)
