"""The sweep's matrix products."""

import cudnn_gen as cg
from tests.operations.reference import ACTIVATIONS
from tests.sweep.operands import Operand


def matmul(p):
    p.most_compiled = p.pick(1, 1, 2)
    lengths = p.pick((1, 2, 3, 7, 8, 33, 100), (8, 16, 64, 72, 256), (1, 8, 64, 768, 1024, 2056))
    rows, terms, columns = (p.pick(*lengths) for _ in range(3))
    if p.chance(0.1):
        rows, terms, columns = p.lengthened([rows, terms, columns], 1, 2**17)
    batch = p.ints(1, 3, p.pick(0, 0, 1, 1, 2, 3))

    def broadcast(shape):
        return [n if p.chance(0.8) else 1 for n in shape][p.pick(0, 0, 0, 1, len(shape)) :]

    def operand(values):
        if values.ndim < 2 or p.chance(0.4):
            return p.operand(values)
        *outer, row, column = range(values.ndim)
        return Operand(values, p.dtype, [*outer, *p.pick((row, column), (column, row))])

    a = p.values([terms] if p.chance(0.07) else [*broadcast(batch), rows, terms], broadcasts=True)
    shape = [terms] if p.chance(0.07) else [*broadcast(batch), terms, columns]
    b = p.values(shape, terms**-0.5)
    y, kind = a @ b, p.pick(*ACTIVATIONS) if p.chance(0.5) else None
    bias = (
        p.values(p.pick(y.shape[-1:], y.shape[-1:], broadcast(y.shape))) if p.chance(0.5) else None
    )
    residual = p.values(y.shape) if p.chance(0.3) else None
    y = sum(each for each in (y, bias, residual) if each is not None)
    y, residual = ACTIVATIONS[kind](y) if kind else y, p.operand(residual)
    more = {"residual": residual, "activation": kind} | p.output(y, residual, blends=False)[0]
    p.check(cg.matmul, operand(a), operand(b), p.operand(bias), expected=y, slack=2, **more)
