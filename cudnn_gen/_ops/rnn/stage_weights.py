"""Moves a network's weights into the buffers of some of its layers, and their gradient out."""

from __future__ import annotations

from collections.abc import Iterator

from ..._core.cache import memoized
from ..._core.dtypes import FLOAT16, FLOAT32, DType
from .moves import ZEROS, Action, Condition, Indexing, Move, Moves, Side
from .settings import SOURCES, Settings
from .stage import Layers, Slot
from .weights import PROJECTION, Part, parts, torch_name

_SATURATING = 3e4  # sets a sigmoid to exactly 0 or 1, and fits float16


@memoized(512)
def taking_weights(
    whole: Settings, layers: Layers, first: int, is_reversed: bool, clears_dweights: bool
) -> list[Moves]:
    """From the network's flat array into the buffers, in this order."""
    moves, diagonals = [layers.clearing_dweights] * clears_dweights, []
    for own, theirs in _paired(whole, layers, first, is_reversed):
        target = _matrix(Slot.BUFFERS, layers.dtype, own)
        if theirs:
            source = _matrix(Slot.WEIGHTS, whole.dtype, theirs)
            moves.append(Move(target, source, _shape(theirs)))
        elif len(own.shape) == 1:
            moves.append(Move(target, ZEROS, _shape(own)))
        else:  # `input_mode="skip"`, as an identity matrix for each gate
            moves.append(Move(target, ZEROS, (1, own.shape[0], layers.given.input_size)))
            size = whole.hidden_size
            diagonal = target._replace(step=size * target.row, row=target.row + layers.dtype.size)
            diagonals.append(Move(diagonal, ZEROS, (whole.gates, size, 1), Condition.NEVER, 1.0))
    return [Moves([*moves, *_flag_weights(layers)]), Moves(diagonals)]


@memoized(512)
def giving_dweights(
    whole: Settings, layers: Layers, first: int, is_reversed: bool, from_total: bool, adds: bool
) -> Moves:
    moves, action = [], Action.ADD if adds else Action.COPY
    for own, theirs in _paired(whole, layers, first, is_reversed):
        source = _matrix(Slot.TOTAL, FLOAT32, own)
        if not from_total:
            source = _matrix(Slot.BUFFERS, layers.dtype, own, layers.weight_bytes)
        if theirs:
            target = _matrix(Slot.DWEIGHTS, whole.dtype, theirs)
            moves.append(Move(target, source, _shape(theirs), action=action))
    return Moves(moves)


def _paired(
    whole: Settings, layers: Layers, first: int, is_reversed: bool
) -> Iterator[tuple[Part, Part | None]]:
    """Each part of the layers' own weights, with the network's if that has it."""
    own, theirs = parts(layers.settings), parts(whole)
    for layer in range(layers.settings.num_layers):
        for kind in ("weight", "bias"):
            for source in (*SOURCES, PROJECTION):
                if part := own.get(torch_name(kind, source, layer, False)):
                    yield part, theirs.get(torch_name(kind, source, first + layer, is_reversed))


def _flag_weights(layers: Layers) -> Iterator[Move]:
    s = layers.settings
    if not layers.flags:
        return
    # An LSTM's input gate closes, and its forget gate opens. A ReLU has no bound to stay under.
    totals = [-_SATURATING, _SATURATING, 0.0, 0.0]
    if s.cell == "relu":
        totals = [-_SATURATING if s.dtype is FLOAT16 else -1e30]
    matrix = _matrix(Slot.BUFFERS, s.dtype, parts(s)[torch_name("weight", "input", 0, False)])
    for gate, total in enumerate(totals):
        offset = gate * s.hidden_size * matrix.row + layers.given.input_size * s.dtype.size
        target, shape = matrix._replace(offset=offset), (1, s.hidden_size, layers.flags)
        yield Move(target, ZEROS, shape, Condition.NEVER, total / layers.flags)


def _matrix(slot: int, dtype: DType, part: Part, base: int = 0) -> Side:
    offset = base + part.start * dtype.size
    return Side(slot, dtype, Indexing.BUFFER, offset, 0, part.shape[-1] * dtype.size)


def _shape(part: Part) -> tuple[int, int, int]:
    return 1, part.shape[0] if len(part.shape) == 2 else 1, part.shape[-1]
