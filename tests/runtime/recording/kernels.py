"""What each of our own kernels reads and writes, decoded from the parameters of its launch.

The records are laid out here anew from the C source, so that a mistake in packing them shows.
"""

import ctypes
from functools import lru_cache

import numpy as np

_TYPES = ("float16", "bfloat16", "float32", "float64")
_SIZES = (2, 2, 4, 8)
_BUFFER, _ARRAY, _ROWS, _SEQUENCE = range(4)
_ACTIONS = ("COPY", "ADD", "DROP", "CLAMP", "UNCLAMPED", "ADD_AT_LAST")


def _struct(*members):
    """From pairs of a type and the names that have it."""
    fields = [(name, kind) for kind, names in members for name in names.split()]
    return type("Struct", (ctypes.Structure,), {"_fields_": fields})


_i64, _int = ctypes.c_int64, ctypes.c_int32
_Array = _struct((_i64, "address step row feature is_packed"))
_Side = _struct((_i64, "offset step row"), (ctypes.c_short, "slot indexing"), (_int, "type"))
Move = _struct(
    (_Side, "target source other"),
    (ctypes.c_double, "filler low high"),
    (ctypes.c_uint32, "steps rows features"),
    (ctypes.c_byte, "condition action fills shows_bad_lengths"),
)
Frame = _struct(
    (_int, "start steps"),
    (_Array * 13, "arrays"),
    (_i64, "lengths order offsets seed"),
    (_int, "batch length is_reversed layer"),
)


class Parameters:
    def __init__(self, address):
        self._addresses = ctypes.cast(address, ctypes.POINTER(ctypes.c_size_t))

    def bytes(self, index, size):
        return ctypes.string_at(self._addresses[index], size)

    def words(self, count):
        return [_i64.from_address(self._addresses[index]).value for index in range(count)]


def record(gpu, parameters, size):
    """Of any kernel but those of moves.cu: its fields, as integers and as doubles."""
    data = parameters.bytes(0, size)
    return {kind: np.frombuffer(data, kind).tolist() for kind in ("int64", "float64")}


def write_ints(gpu, parameters, _):
    target, count = parameters.words(2)
    assert count <= 960
    data = parameters.bytes(2, 4 * count)
    return {"target": _uploading(gpu, target, data), "ints": np.frombuffer(data, "int32").tolist()}


def read_lengths(gpu, parameters, _):
    """Each counts as the longest that there can be."""
    target, given, stride, size, batch, steps = parameters.words(6)
    reach = (batch - 1) * stride
    span = (min(reach, 0), max(reach, 0) + size)
    return {
        "given": gpu.pointer(given, span, reads=True, writes=False),
        "target": _uploading(gpu, target, np.full(batch, steps, "int32").tobytes()),
    }


def read_seed(gpu, parameters, _):
    target, given, value, counter = parameters.words(4)
    return {
        "target": _uploading(gpu, target, bytes(8)),
        "given": gpu.pointer(given, (0, 8), reads=True, writes=False) if given else None,
        "value": value % 2**64,
        "counter": counter,
    }


def run_moves(gpu, parameters, count):
    """The argument "2.target" spans all that the third move writes, with any gaps."""
    assert count <= 8
    packed = parameters.bytes(0, ctypes.sizeof(Frame))
    frame, size = Frame.from_buffer_copy(packed), ctypes.sizeof(Move)
    named = {key: getattr(frame, key) for key in ("start", "layer", "is_reversed")}

    def table(key, size):
        if not (address := getattr(frame, key)):
            return b""
        named[key] = pointer = gpu.pointer(address, (0, size), reads=True, writes=False)
        return _uploaded(pointer)

    lengths, order = table("lengths", 4 * frame.batch), table("order", 4 * frame.batch)
    offsets = table("offsets", 4 * int(np.frombuffer(lengths, "int32").max(initial=0)))
    every, named["moves"] = parameters.bytes(1, count * size), []
    for number in range(count):
        move = Move.from_buffer_copy(record := every[number * size :][:size])
        named["moves"].append((action := _ACTIONS[move.action], move.low, move.high))
        if action == "DROP":
            assert table("seed", 8)
        for role, address, span in _spans(packed, record, lengths, order, offsets):
            writes, dtype = role == "target", _TYPES[getattr(move, role).type]
            named[f"{number}.{role}"] = gpu.pointer(
                address, span, reads=not writes or action == "ADD", writes=writes, dtype=dtype
            )
    return named


@lru_cache(4096)
def _spans(packed, record, *tables):
    """For each side that is touched: its role, its array's address, and the bytes from there."""
    frame, m = Frame.from_buffer_copy(packed), Move.from_buffer_copy(record)
    lengths, order, offsets = (np.frombuffer(each, "int32").astype("int64") for each in tables)
    t, r = np.indices((m.steps, m.rows))
    is_real, real = r < frame.batch, np.minimum(r, frame.batch - 1)
    length = is_real * (lengths[real] if lengths.size else frame.length)
    row = np.where(is_real, order[real], r) if order.size else r
    step, end = frame.start + t, frame.start + frame.steps
    time = length - 1 - step if frame.is_reversed else step
    is_last, always = (step == length - 1) & (length < end), t >= 0
    holds = (always, ~always, step < length, frame.start < length, end <= length, is_last)[
        m.condition
    ]
    other = {"UNCLAMPED": holds, "ADD_AT_LAST": holds & is_last}.get(_ACTIONS[m.action], ~always)

    found = []
    for role, at in {"source": holds, "other": other, "target": holds | bool(m.fills)}.items():
        side = getattr(m, role)
        array, size = frame.arrays[side.slot], _SIZES[side.type]
        if not at.any() or not (array.address or role == "target"):
            continue
        if side.indexing == _BUFFER:
            starts = t[at] * side.step + r[at] * side.row
        elif side.indexing == _SEQUENCE and array.is_packed:
            starts = (offsets[time[at]] + r[at]) * array.row
        else:
            steps = {_SEQUENCE: time, _ARRAY: t, _ROWS: 0 * t}[side.indexing]
            starts = steps[at] * array.step + row[at] * array.row
        starts += side.offset
        assert not ((array.address + starts) % size).any(), "an element is misaligned"
        reach = (m.features - 1) * (size if side.indexing == _BUFFER else array.feature)
        span = (int(starts.min()) + min(reach, 0), int(starts.max()) + max(reach, 0) + size)
        found.append((role, array.address, span))
    return found


def _uploading(gpu, address, data):
    """Known at once, even in a capture, since the launches that follow are decoded with it."""
    target = gpu.pointer(address, (0, len(data)), reads=False, writes=True)
    target.block.uploaded.pop(address, None)
    target.block.uploaded[address] = data
    return target


def _uploaded(pointer):
    size = pointer.stop - pointer.start
    data, is_known = bytearray(size), bytearray(size)
    for address, part in pointer.block.uploaded.items():
        offset = address - pointer.start
        first, last = max(offset, 0), min(offset + len(part), size)
        if first < last:
            data[first:last] = part[first - offset : last - offset]
            is_known[first:last] = b"\1" * (last - first)
    assert all(is_known), f"nothing has written {pointer}"
    return bytes(data)
