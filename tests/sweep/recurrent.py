"""The sweep's RNNs."""

from contextlib import nullcontext
from functools import partial

import torch

import cudnn_gen as cg
from cudnn_gen._ops.rnn.settings import ALGORITHMS, DYNAMIC
from cudnn_gen._ops.rnn.weights import parts, weight_count
from tests.rnn.reference import packing
from tests.sweep import references
from tests.sweep.references import with_gradients

# Both sides of the widths that the persistent algorithms hold, forward and backward.
_WIDTHS = (5, 8, 24, 64, 128, 129, 160, 192, 193, 256, 257, 384, 385)
_ROUNDING = 3e-7  # of a sum in float32
_CELL_ROUNDING = 3e-6  # of an LSTM's cell; persist_static can put one 1.5e-6 too far out
_SLACK = 5  # rounding adds up over the steps


def _settings(p):
    # The gradient of ReLU and of clipping jumps, so with few bits rounding alone could fail it.
    is_exact = p.dtype is torch.float64 or (p.dtype is torch.float32 and not p.options["tf32"])
    cell = p.pick("lstm", "lstm", "gru", "tanh", "relu" if is_exact else "gru")
    # Tensor cores have a kernel for each few multiples of 8, and their faults differ.
    hidden = p.pick(
        p.pick(*_WIDTHS),
        8 * p.random.randint(1, p.pick(16, 32)),
        32 * p.random.randint(1, p.pick(16, 32)),
    )
    skips = p.chance(0.15)
    settings = {
        "cell": cell,
        "input_size": hidden if skips else p.pick(1, 6, 16, 32),
        "hidden_size": hidden,
        "num_layers": p.pick(1, 1, 2, 3 if hidden < 100 else 1),
        "bidirectional": p.chance(0.4),
        "bias": p.pick(True, True, True, False, "input", "recurrent"),
        "input_mode": "skip" if skips else "linear",
        "batch_first": p.chance(0.3),
        "dropout": float(p.chance(0.1)),  # the only rates whose masks are known
        "dtype": p.dtype,
    }
    if cell == "relu":  # else a sum can be exactly 0, where the manual says that its slope differs
        settings["bias"] = settings["bias"] or True
    if cell == "lstm":
        settings["proj_size"] = p.pick(3, 4) if p.chance(0.2) else 0
        settings["cell_clip"] = (
            p.pick((-0.5, 0.25), (-1, 1)) if is_exact and p.chance(0.3) else None
        )
    return settings


def layer(p):
    settings = _settings(p)
    # Both sides of a chunk's length, and of the batch from which it shrinks as sequences end.
    steps = p.pick(1, 2, 5, 9, 9, 26, 32, 35, p.pick(70, 133))
    batch = p.pick(1, 2, 3, 4, 7, 8, 16, 17, 32, 33, p.pick(64, 70, 136))
    skewed = [round(steps * p.random.random() ** 3) for _ in range(batch)]
    ragged = p.pick(p.ints(0, steps, batch), skewed, sorted(p.ints(1, steps, batch))[::-1])
    lengths = p.pick(None, None, None, [max(steps - 1, 1)] * batch, ragged, ragged, ragged)
    is_packed = lengths is not None and any(lengths) and p.chance(0.4)
    like = p.values([1]).to(p.dtype)
    layers = {
        algorithm: cg.RNN(**settings, algorithm=algorithm, like=like, seed=0)
        for algorithm in (*ALGORITHMS, "auto")
        if algorithm != DYNAMIC or p.chance(0.1)  # it compiles for each layer and batch
    }
    s = layers["standard"]._network.settings
    h_shape = [s.num_layers * s.directions, batch, s.state_size]
    c_shape = [*h_shape[:2], s.hidden_size] if s.cell == "lstm" else None
    shapes = {"x": [steps, batch, s.input_size], "hx": h_shape, "cx": c_shape}
    shapes |= {"dy": [steps, batch, s.directions * s.state_size], "dhy": h_shape, "dcy": c_shape}
    absent = {name for name in shapes if name != "x" and p.chance(0.3)}
    data = {
        name: shape and p.values(shape) * (name not in absent) for name, shape in shapes.items()
    }
    data["weights"] = p.values([weight_count(s)], 0.5 * max(s.hidden_size, s.input_size) ** -0.5)
    if s.cell_clip:  # the manual says that cuDNN clips the given state too
        data["cx"] = (data["cx"] / 2).clamp(*(each / 2 for each in s.cell_clip))

    def reference(x, hx, cx, weights, clip=s.cell_clip, drops_all=False):
        named = {name: part.of(weights) for name, part in parts(s).items()}
        every = lengths or [steps] * batch
        return references.recurrent(s.cell, named, x, hx, cx, every, clip, drops_all)

    def arranged(sequence):
        if is_packed:
            return sequence[tuple(torch.tensor(each) for each in packing(lengths))]
        return sequence.transpose(0, 1) if s.batch_first else sequence

    inputs = [data[name] for name in ("x", "hx", "cx", "weights")]
    training = partial(reference, drops_all=bool(s.dropout))
    trained, gradients = with_gradients(training, *inputs)
    slopes = [data[name] for name in ("dy", "dhy", "dcy")[: len(trained)]]
    expected = {
        "inference": reference(*inputs) if s.dropout else trained,
        "training": trained,
        "backward": gradients(slopes),
    }
    has_kinks = (s.cell == "relu" or s.cell_clip) and p.dtype is torch.float32
    is_unsure = has_kinks and _is_at_a_kink(s, training, inputs, slopes, expected["backward"][0])
    expected = {
        n: [arranged(e[0]), *(a for a in e[1:] if a is not None)] for n, e in expected.items()
    }
    if lengths:  # what the padding holds must not matter
        is_padding = torch.arange(steps)[:, None, None] >= torch.tensor(lengths)[:, None]
        for name in ("x", "dy"):
            data[name] = data[name].masked_fill(is_padding.to(like.device), torch.nan)
    data |= {name: arranged(data[name]) for name in ("x", "dy")}
    operands = {n: p.operand(v) for n, v in data.items() if v is not None and n not in absent}
    if lengths and not is_packed and p.chance(0.4):
        lengths = torch.tensor(lengths, dtype=p.pick(torch.int32, torch.int64), device=like.device)
    replay = p.chance(0.7)
    p.operation, p.call = "RNN", f"{settings} {lengths=} {is_packed=} {replay=} {operands}"
    for algorithm, rnn in layers.items():
        may_refuse = nullcontext() if algorithm in ("standard", "auto") else p.refusable()
        with may_refuse, cg.options(replay=replay):
            for behind_work in (False, True):
                _check(p, algorithm, rnn, lengths, operands, expected, behind_work, is_unsure)
    p.check_bounds("some algorithm", operands.values())


def _is_at_a_kink(settings, reference, inputs, slopes, dx):
    """Whether rounding alone can switch a term of the gradient, as happens among a million sums."""
    for sign in (-1, 1):
        weights = inputs[3].clone()
        for name, part in parts(settings).items():
            part.of(weights).add_(sign * _ROUNDING * name.startswith("bias"))
        nudged = [with_gradients(reference, *inputs[:3], weights)]
        if settings.cell_clip:
            clip = [each + sign * _CELL_ROUNDING for each in settings.cell_clip]
            nudged.append(with_gradients(partial(reference, clip=clip), *inputs))
        for _, gradients in nudged:
            if (gradients(slopes)[0] - dx).abs().max() > 200 * _ROUNDING * dx.abs().max():
                return True
    return False


def _check(p, algorithm, rnn, lengths, operands, expected, behind_work, is_unsure):
    given = {name: each.tensor for name, each in operands.items()}
    inputs = {name: given.get(name) for name in ("x", "hx", "cx", "weights")} | {"lengths": lengths}

    def judge(stage, call, results=lambda result: result):
        p.stage = f"{algorithm}, {stage}"
        outs = [p.blank(expected[stage][0])] * p.chance(0.3)
        out = [each.tensor for each in outs] or None
        result = p.run(partial(call, out=out), operands.values(), behind_work)
        found = [each for each in results(result) if each is not None]
        p.compare(p.stage, found, expected[stage], _SLACK)
        p.check_bounds(p.stage, outs)
        return result

    judge("inference", partial(rnn, **inputs))
    saved = judge("training", partial(rnn.forward_train, **inputs), lambda result: result[0]).saved
    p.counts[saved._trace.route] += 1
    more = {"dhy": given.get("dhy"), "dcy": given.get("dcy"), "keep_saved": p.chance(0.3)}
    if not is_unsure:
        judge("backward", partial(rnn.backward, given.get("dy"), saved, **more))
