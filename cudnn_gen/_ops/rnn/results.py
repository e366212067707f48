"""What a recurrent layer returns."""

from typing import Any, NamedTuple

from ..._core.arguments import Array
from ..._core.operation import Outcome
from .call import schedule_of
from .network import Network
from .operations import kept_for_backward


class RNNResult(NamedTuple):
    """What calling an `RNN` returns.

    Attributes:
        y: The last layer's state at each step. It has the axes of x, with the directions side by
            side along the features.
        hy: The states after each sequence's last step, as layers x directions, batch, size.
        cy: Likewise an LSTM's cell states. It is None for the other cells.

    Examples:
        >>> rnn, x = cg.RNN("lstm", 3, 4, like=np.ones(1)), np.ones((5, 2, 3), np.float32)
        >>> y, hy, cy = rnn(x)
        >>> y.shape, hy.shape, cy.shape
        ((5, 2, 4), (1, 2, 4), (1, 2, 4))
    """

    y: Array
    hy: Array
    cy: Array | None


class RNNSaved:
    """What `RNN.backward` needs of a training call. It cannot be pickled.

    Examples:
        >>> rnn = cg.RNN("gru", 3, 4, algorithm="standard", like=np.ones(1))
        >>> rnn.forward_train(np.ones((5, 2, 3), np.float32)).saved.algorithm
        'standard'
    """

    __slots__ = ("_arrays", "_network", "_trace")

    def __init__(self, network: Network, forward: Outcome) -> None:
        self._network, self._trace = network, forward.trace
        self._arrays: tuple[Any, ...] | None = kept_for_backward(forward)

    @property
    def algorithm(self) -> str:
        """The algorithm that the forward call ran, which the backward call will run too."""
        return schedule_of(self._trace.route).algorithm


class RNNTrainingResult(NamedTuple):
    """What `RNN.forward_train` returns.

    Attributes:
        result: y, hy and cy.
        saved: For `RNN.backward`.

    Examples:
        >>> rnn, x = cg.RNN("lstm", 3, 4, like=np.ones(1)), np.ones((5, 2, 3), np.float32)
        >>> (y, hy, cy), saved = rnn.forward_train(x)
    """

    result: RNNResult
    saved: RNNSaved


class RNNGradients(NamedTuple):
    """What `RNN.backward` returns.

    Attributes:
        dx: The gradient of x, which is zero past each sequence's length.
        dhx: The gradient of the first states, even if those were left out.
        dcx: Likewise of an LSTM's first cell states. It is None for the other cells.
        dweights: The gradient of the weights, laid out as they are.

    Examples:
        >>> rnn, x = cg.RNN("lstm", 3, 4, like=np.ones(1)), np.ones((5, 2, 3), np.float32)
        >>> (y, _, _), saved = rnn.forward_train(x)
        >>> dx, dhx, dcx, dweights = rnn.backward(np.ones_like(y), saved)
    """

    dx: Array
    dhx: Array
    dcx: Array | None
    dweights: Array
