"""How a plan names and reports the ways to run its problem."""

from typing import NamedTuple

from cudnn_bindings.v9 import Determinism, MathType, Status


class Engine(NamedTuple):
    """One way to run a problem: which copies and fusions, and which of cuDNN's engines.

    It is for printing and for `plan(engine=...)`. Its values hold for one installation only.

    Attributes:
        route: The copies and fusions, such as "as is" or "fused, as is".
        number: cuDNN's global index of the engine, or None where no backend graph runs.
        knobs: The engine's settings, as pairs of a name and a value. If the route runs several
            graphs, a later one whose engine was tuned adds its own, named after it.

    Examples:
        >>> print(cg.plan(cg.softmax, np.ones(4)).engine)
        as is
    """

    route: str
    number: int | None = None
    knobs: tuple[tuple[str, int], ...] = ()

    def __str__(self) -> str:
        knobs = "".join(f" {name.lower()}={value}" for name, value in self.knobs)
        return self.route + ("" if self.number is None else f": {self.number}{knobs}")


class Candidate(NamedTuple):
    """One row of `Plan.candidates()`.

    Attributes:
        engine: What was tried.
        status: SUCCESS, or why it did not run. It is EXECUTION_FAILED also for a wrong result.
        time: The GPU's milliseconds for each call, which are infinite unless the status is SUCCESS.
        workspace: The bytes that the engine asks for.
        determinism: Whether it gives the same bits on every run.
        math: Whether it uses tensor cores.

    Examples:
        >>> best = cg.plan(cg.conv, np.ones((1, 1, 4)), np.ones((1, 1, 3))).candidates()[0]
        >>> best.status.name, best.time < 10
        ('SUCCESS', True)
    """

    engine: Engine
    status: Status
    time: float
    workspace: int
    determinism: Determinism
    math: MathType


class Candidates(list[Candidate]):
    """A list that prints as a table."""

    def __repr__(self) -> str:
        rows = [("status", "time (ms)", "workspace", "determinism", "math", "engine")]
        rows += [
            (
                c.status.name,
                f"{c.time:.4f}",
                f"{c.workspace:,}",
                c.determinism.name,
                c.math.name,
                str(c.engine),
            )
            for c in self
        ]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
