"""What changed between two releases, and whom each change breaks."""

from .compare import compare
from .model import Break, Change, Diff, Rule

__all__ = ["Break", "Change", "Diff", "Rule", "compare"]
