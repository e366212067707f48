"""The sweep's CTC loss."""

import torch
import torch.nn.functional as F

import cudnn_gen as cg
from tests.sweep.operands import DEVICE
from tests.sweep.references import with_gradients


def loss(p):
    steps, batch, classes = p.pick(1, 2, 9, 50, 700), p.pick(1, 2, 5, 33), p.pick(2, 3, 29, 300)
    most, blank = p.pick(1, 4, 30, 600 if batch < 9 else 9), p.pick(0, 0, classes - 1)
    lengths = [p.pick(steps, *p.ints(1, steps, 2)) for _ in range(batch)]
    counts = [p.pick(0, most, *p.ints(0, min(most, n), 4)) for n in lengths]
    used = [each for each in range(classes) if each != blank]
    rows = [p.random.choices(used, k=most) for _ in range(batch)]
    logits = p.values((steps, batch, classes), p.pick(1, 1, 20), p.pick(0, 0, 50))

    def reference(logits):
        given = logits.log_softmax(2), torch.tensor(rows), lengths, counts, blank
        return F.ctc_loss(*given, reduction="none", zero_infinity=True)

    losses, gradients = with_gradients(reference, logits.cpu())
    expected = [each.to(DEVICE) for each in (losses, *gradients(torch.ones_like(losses)))]
    labels = p.pick(
        [[*row[:n], *[-100] * (most - n)] for row, n in zip(rows, counts, strict=True)],
        [label for row, n in zip(rows, counts, strict=True) for label in row[:n]],
    )

    def anywhere(values):
        dtype = p.pick(torch.int32, torch.int64)
        return torch.tensor(values, dtype=dtype, device=p.pick(DEVICE, DEVICE, "cpu"))

    arrays = p.operand(logits), *map(anywhere, (labels, lengths, counts))
    out = None, p.blank(logits) if p.chance(0.3) else None
    # Sums of logarithms lose digits as they grow: at a loss of 40,000 the reference is 1e-10 off.
    slack = max(losses.max().item() / 1000, 1) if p.dtype is torch.float64 else 1
    settings = {"blank": blank, "zero_infinity": True, "out": out}
    p.check(cg.ctc_loss, *arrays, expected=expected, slack=slack, **settings)
