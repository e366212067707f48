"""Attention's public functions."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..._adapters import shape_of
from ..._core.arguments import Array, outputs
from ..._core.operation import Outcome
from ..._runtime.dispatch import dispatch
from ..._runtime.plan import Call, plannable
from ..integers import integers, split_seed
from ..saved import alias, checked, y_of
from .infer import AttentionParameters, GradientParameters
from .operations import ATTENTION, BACKWARD, TRAIN, gradient_parameters
from .results import AttentionGradients, AttentionResult, AttentionSaved


def _lengths(given: Any, name: str, of: Array) -> Array | None:
    shape = () if given is None else shape_of(of, "q" if name == "q_lengths" else "k")
    return integers(given, name, shape[2] if len(shape) == 4 else None)


def _inputs(q: Array, k: Array, v: Array, bias: Any, queries: Any, keys: Any) -> tuple[Array, ...]:
    if queries is None and keys is None:
        return q, k, v, bias, None, None
    return q, k, v, bias, _lengths(queries, "q_lengths", q), _lengths(keys, "kv_lengths", k)


def _call(given: Mapping[str, Any]) -> Call:
    parameters = AttentionParameters(given["scale"], given["causal"], given["window"])
    return Call(parameters, (*_inputs(*map(given.__getitem__, ATTENTION.inputs)), given["out"]))


def _training_call(given: Mapping[str, Any]) -> Call:
    (parameters, (*inputs, out), _), (number, array) = _call(given), split_seed(given["seed"])
    arrays = (*inputs, array, y_of(out), None, None)
    return Call(parameters._replace(dropout=given["dropout"], seed=number), arrays)


def _training_result(outcome: Outcome) -> AttentionResult:
    inputs, (y, statistics, seed), _, (parameters, route, _) = outcome
    arrays = (*inputs[:-1], alias(y), statistics, seed)
    return AttentionResult(y, AttentionSaved(arrays, gradient_parameters(parameters, route)))


def _backward_call(dy: Array, saved: Any, bias_gradient: Any, out: Any) -> tuple[Any, Any]:
    """The parameters and the arrays."""
    saved = checked(saved, AttentionSaved, "attention_train")
    arrays = (dy, *saved._arrays, *outputs(out, BACKWARD.outputs))
    return (*saved._parameters[:-1], bias_gradient), arrays


def _backward_call_by_name(given: Mapping[str, Any]) -> Call:
    parameters, arrays = _backward_call(
        *(given[n] for n in ("dy", "saved", "bias_gradient", "out"))
    )
    return Call(GradientParameters(*parameters), arrays)


def _gradients(outcome: Outcome) -> AttentionGradients:
    return AttentionGradients(*outcome.results)


@plannable(ATTENTION, _call)
def attention(
    q: Array,
    k: Array,
    v: Array,
    *,
    scale: float | None = None,
    causal: bool | str = False,
    window: int | None = None,
    bias: Array | None = None,
    q_lengths: Any = None,
    kv_lengths: Any = None,
    out: Array | None = None,
    stream: object = None,
) -> Array:
    """Compute `softmax(scale * q @ k.T + bias) @ v` for each head.

    A query that sees no key gives zeros.

    Args:
        q: The queries, with the axes batch, heads, steps and size. A transposed view of batch,
            steps, heads and size is not copied.
        k: The keys, with the same axes. They may have other steps, and fewer heads, each of which
            then serves so many neighbouring heads of q.
        v: The values, which are like the keys but for their size. All three need one dtype.
        scale: By default it is `1 / sqrt(size)`.
        causal: With True, query i sees the keys up to i. With "bottom_right" the last query lines
            up with the last key instead, as in decoding with a cache.
        window: A query sees only its own key and the `window - 1` before it. This is causal too.
        bias: It broadcasts to batch, heads, queries and keys. Floats, of q's dtype or float32, are
            added to the scores. Booleans are a mask that is True where a query sees a key.
        q_lengths: The number of queries of each sample. Those past it give zeros. It is a list, or
            an array of int32 or int64 on the host or the GPU. On the GPU it is not checked
            beforehand, and a sample whose length is out of range gets NaN.
        kv_lengths: Likewise the number of keys. What lies past it may be anything, even NaN.
        out, stream: As in every operation.

    Returns:
        y, with the batch, heads and steps of q, and the size of v.

    Raises:
        TypeError: If q, k or v holds no floats, or a length is no integer.
        ValueError: If the shapes or dtypes do not fit together, or a setting is out of range.

    Examples:
        >>> q, v = np.zeros((1, 1, 3, 1)), np.array([2.0, 4.0, 9.0]).reshape(1, 1, 3, 1)
        >>> cg.attention(q, q, v, causal=True).ravel()
        array([2., 3., 5.])
    """
    arrays = _inputs(q, k, v, bias, q_lengths, kv_lengths)
    return dispatch(ATTENTION, (scale, causal, window), (*arrays, out), stream)


@plannable(TRAIN, _training_call, _training_result)
def attention_train(
    q: Array,
    k: Array,
    v: Array,
    *,
    dropout: float = 0.0,
    seed: Any = None,
    scale: float | None = None,
    causal: bool | str = False,
    window: int | None = None,
    bias: Array | None = None,
    q_lengths: Any = None,
    kv_lengths: Any = None,
    out: Array | None = None,
    stream: object = None,
) -> AttentionResult:
    """Compute `attention`, with dropout, and keep what its gradients need.

    Args:
        q, k, v: As in `attention`.
        dropout: The probability with which each attention weight is dropped. The others are divided
            by `1 - dropout`. cuDNN compiles a kernel for each value.
        seed: An int, or an array on the GPU that holds one. The same seed gives a call the same
            mask again, in this process or in another run of the program. With None each call draws
            another, and so does each replay of a CUDA graph.
        scale, causal, window, bias, q_lengths, kv_lengths: As in `attention`.
        out, stream: As in every operation.

    Returns:
        y, and `saved` for `attention_backward`.

    Raises:
        TypeError: If q, k or v holds no floats, or a length or the seed is no integer.
        ValueError: If the shapes or dtypes do not fit together, or a setting is out of range.

    Examples:
        >>> q = np.ones((2, 4, 16, 8), np.float16)
        >>> y, saved = cg.attention_train(q, q, q, causal=True, dropout=0.1, seed=3)
    """
    number, array = (None, None) if seed is None else split_seed(seed)
    arrays = (*_inputs(q, k, v, bias, q_lengths, kv_lengths), array, y_of(out), None, None)
    parameters = (scale, causal, window, dropout, number)
    return _training_result(dispatch(TRAIN, parameters, arrays, stream))


@plannable(BACKWARD, _backward_call_by_name, _gradients)
def attention_backward(
    dy: Array,
    saved: AttentionSaved,
    *,
    bias_gradient: bool = True,
    out: Any = None,
    stream: object = None,
) -> AttentionGradients:
    """Compute the gradients of `attention_train`.

    Args:
        dy: The gradient of the forward call's y.
        saved: From the forward call. It can be used any number of times.
        bias_gradient: Whether a bias of floats gets a gradient. That takes memory for every score,
            so pass False if the bias is only a mask.
        out: A tuple of arrays to write the results into, of which any may be None or left out.
        stream: As in every operation.

    Returns:
        dq, dk, dv and dbias. They are zero past a sample's lengths.

    Raises:
        TypeError: If dy is no array of floats, or `saved` is not from `attention_train`.
        ValueError: If dy or `out` does not fit the forward call.

    Examples:
        >>> q = np.zeros((1, 1, 2, 1))
        >>> y, saved = cg.attention_train(q, q, q, causal=True)
        >>> cg.attention_backward(np.ones_like(y), saved).dv.ravel()
        array([1.5, 0.5])
    """
    return _gradients(dispatch(BACKWARD, *_backward_call(dy, saved, bias_gradient, out), stream))
