"""Float64 references, from PyTorch's elementary operations. None of them calls cuDNN."""

import torch
import torch.nn.functional as F


def with_gradients(function, *arrays):
    """The result, and a function from its gradient to the gradients of the arrays."""
    leaves = [a if a is None else a.detach().clone().requires_grad_() for a in arrays]
    result = function(*leaves)

    def gradients(dy):
        torch.autograd.backward(result, dy)
        return [
            a if a is None else torch.zeros_like(a) if a.grad is None else a.grad for a in leaves
        ]

    return (result.detach() if torch.is_tensor(result) else [r.detach() for r in result]), gradients


def conv(x, w, pads, stride, dilation, groups, flip):
    spatial = range(2, x.ndim)
    windows = F.pad(x, [each for pair in reversed(pads) for each in pair])
    for axis, step, gap in zip(spatial, stride, dilation, strict=True):
        windows = windows.unfold(axis, (w.shape[axis] - 1) * gap + 1, step)[..., ::gap]
    filters = w.flip(list(spatial)) if flip else w
    places, taps = "xyz"[: len(spatial)], "uvw"[: len(spatial)]
    grouped = windows.unflatten(1, (groups, -1)), filters.unflatten(0, (groups, -1))
    return torch.einsum(f"ngc{places}{taps},gkc{taps}->ngk{places}", *grouped).flatten(1, 2)


def recurrent(cell, weights, x, hx, cx, lengths, clip=None, drops_all=False):
    """Time-major y, hy and, for an LSTM, cy. `weights` has PyTorch's names, and may lack some."""
    directions = ["", "_reverse"][: 1 + ("weight_hh_l0_reverse" in weights)]
    steps = torch.arange(len(x), device=x.device)
    is_live = (steps[:, None] < torch.tensor(lengths, device=x.device))[..., None]
    finals = []
    for layer in range(len(hx) // len(directions)):
        x, outputs = 0 * x if layer and drops_all else x, []
        for suffix in directions:
            own = {
                n.split("_l")[0]: w for n, w in weights.items() if n.endswith(f"_l{layer}{suffix}")
            }
            h, c, ys = hx[len(finals)], cx if cx is None else cx[len(finals)], {}
            for t in range(len(x))[:: -1 if suffix else 1]:
                new_h, new_c = _step(cell, own, x[t], h, c, clip)
                h, c = (
                    torch.where(is_live[t], new_h, h),
                    c if c is None else torch.where(is_live[t], new_c, c),
                )
                ys[t] = h * is_live[t]
            outputs.append(torch.stack([ys[t] for t in range(len(x))]))
            finals.append([h] if c is None else [h, c])
        x = torch.cat(outputs, -1)
    return [x, *map(torch.stack, zip(*finals, strict=True))]


def _step(cell, weights, x, h, c, clip):
    kept = h @ weights["weight_hh"].T + weights.get("bias_hh", 0)
    fed = (
        x @ weights["weight_ih"].T
        if "weight_ih" in weights
        else x.tile(kept.shape[1] // x.shape[1])
    )
    fed = fed + weights.get("bias_ih", 0)
    if cell == "gru":
        reset, update, _ = (fed + kept).sigmoid().chunk(3, 1)
        new = (fed.chunk(3, 1)[2] + reset * kept.chunk(3, 1)[2]).tanh()
        return (1 - update) * new + update * h, None
    if cell != "lstm":
        return getattr(torch, cell)(fed + kept), None
    let_in, forget, new, let_out = (fed + kept).chunk(4, 1)
    c = forget.sigmoid() * c + let_in.sigmoid() * new.tanh()
    c = c.clamp(*clip) if clip else c
    h = let_out.sigmoid() * c.tanh()
    return (h @ weights["weight_hr"].T if "weight_hr" in weights else h), c


def visible(shape, causal=False, window=None, q_lengths=None, kv_lengths=None, device="cpu"):
    """Which keys each query sees, with the axes batch, 1, queries, keys."""
    batch, _, queries, keys = shape
    row, column = torch.arange(queries, device=device)[:, None], torch.arange(keys, device=device)
    queries, keys = (
        torch.tensor([most] * batch if given is None else given, device=device).view(-1, 1, 1, 1)
        for given, most in ((q_lengths, queries), (kv_lengths, keys))
    )
    diagonal = row + (keys - queries) * (causal == "bottom_right")
    seen = (row < queries) & (column < keys)
    seen = seen & (column <= diagonal) if causal or window else seen
    return seen & (column > diagonal - window) if window else seen


def attention(q, k, v, bias=None, scale=None, factors=1, **masks):
    """`factors` multiply the probabilities, as dropout does."""
    k, v = (each.repeat_interleave(q.shape[1] // k.shape[1], 1) for each in (k, v))
    scores = q @ k.mT * (q.shape[3] ** -0.5 if scale is None else scale)
    if bias is not None:
        scores = scores.where(bias, -torch.inf) if bias.dtype is torch.bool else scores + bias
    scores = scores.where(visible(scores.shape, device=q.device, **masks), -torch.inf)
    sees_some = (scores > -torch.inf).any(-1, keepdim=True)
    return (scores.where(sees_some, 0).softmax(-1) * sees_some * factors) @ v


def normalized(x, axes, eps, is_centred=True):
    x = x - x.mean(axes, keepdim=True) if is_centred else x
    return x / ((x * x).mean(axes, keepdim=True) + eps).sqrt()
