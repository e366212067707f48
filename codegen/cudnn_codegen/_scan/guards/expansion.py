"""Expands the macros in a condition, for each release and each way that they may be defined."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from ..catalogue import VERSION_MACROS, Releases, catalogue, oldest
from ..reading.branches import UNDECIDED, UNRELATED, names_a_version, tokens_of
from .expressions import BY_VERSION, NOT_EVALUATED, Verdict, evaluate

MAX_TOKENS = 4000  # for one condition, over all its expansions


@dataclass(frozen=True, slots=True)
class Meaning:
    """What a macro may be. With no `body` it is undefined."""

    body: str | None = None
    parameters: tuple[str, ...] | None = None
    is_versioned: bool = False


# A name may also be unknown, which is spelt UNRELATED or UNDECIDED.
Meanings = tuple[Meaning | str, ...]
# For a name and one release: its meanings, and all the releases in which they are the same.
LookUp = Callable[[str, Releases], tuple[Meanings, Releases]]
_Token = tuple[str, frozenset[str]]  # with the macros whose expansion it came from


class _TooLongError(Exception):
    pass


def decide(condition: str, look_up: LookUp) -> Verdict:
    expander = _Expander(tokens_of(condition), look_up)
    true = false = doubt_if = doubt_else = 0
    is_versioned = False
    pending = catalogue().all
    while pending:
        expander.release, expander.alike = 1 << oldest(pending), pending
        try:
            verdict = _any_of([evaluate(tokens) for tokens in expander.expansions()])
        except _TooLongError:
            return NOT_EVALUATED if expander.met_a_version else Verdict()
        true |= verdict.true & expander.alike
        false |= verdict.false & expander.alike
        doubt_if |= verdict.doubt_if & expander.alike
        doubt_else |= verdict.doubt_else & expander.alike
        is_versioned |= verdict.is_versioned
        pending &= ~expander.alike
    return Verdict(true, false, doubt_if, doubt_else, is_versioned)


def _any_of(verdicts: list[Verdict]) -> Verdict:
    """What can be said when it is not known which of `verdicts` holds."""
    true = false = -1
    doubt_if = doubt_else = 0
    for each in verdicts:
        true &= each.true
        false &= each.false
        doubt_if |= each.doubt_if | each.false * each.is_versioned
        doubt_else |= each.doubt_else | each.true * each.is_versioned
    undecided = ~(true | false)
    is_versioned = any(each.is_versioned for each in verdicts)
    return Verdict(true, false, doubt_if & undecided, doubt_else & undecided, is_versioned)


class _Expander:
    def __init__(self, tokens: list[str], look_up: LookUp) -> None:
        self.release: Releases = 0
        self.alike: Releases = 0  # the releases for which every look-up so far gave the same
        self.met_a_version = any(each in VERSION_MACROS or names_a_version(each) for each in tokens)
        self._tokens, self._look_up = tokens, look_up
        self._budget = MAX_TOKENS
        self._untried: list[dict[str, Meaning | str]] = []
        self._chosen: dict[str, Meaning | str] = {}

    def expansions(self) -> Iterator[tuple[str, ...]]:
        self._untried = [{}]
        while self._untried:
            self._chosen = self._untried.pop()
            yield tuple(self._expand())

    def _meaning(self, name: str) -> Meaning | str:
        if name not in self._chosen:
            (first, *others), alike = self._look_up(name, self.release)
            self.alike &= alike
            self._spend(len(others) * (len(self._chosen) + 1))
            self._untried += [{**self._chosen, name: other} for other in others]
            self._chosen[name] = first
            self.met_a_version |= name in VERSION_MACROS or names_a_version(name)
        return self._chosen[name]

    def _spend(self, tokens: int) -> None:
        self._budget -= tokens
        if self._budget < 0:
            raise _TooLongError

    def _expand(self) -> Iterator[str]:
        self._spend(len(self._tokens))
        left: list[_Token] = [(each, frozenset()) for each in reversed(self._tokens)]
        while left:
            token, within = left.pop()
            if token == "defined":
                yield self._defined(left)
            elif not (token[0].isalpha() or token[0] == "_") or token == "not":
                yield "?:" if token == "?" else token
            elif token in within:
                yield "0"
            elif token in ("true", "false"):
                yield str(int(token == "true"))
            elif isinstance(meaning := self._meaning(token), str):
                yield self._unknown(token, meaning, left)
            elif meaning.body == token and token in catalogue().having_macro:
                yield token
            elif meaning.body is None or (meaning.parameters is not None and not _opens(left)):
                yield f"{BY_VERSION * meaning.is_versioned}0"
            else:
                left += reversed(self._substituted(meaning, within | {token}, left))

    def _defined(self, left: list[_Token]) -> str:
        operand = [token for token, _ in _arguments(left)[0]] if _opens(left) else []
        if not operand and left:
            operand = [left.pop()[0]]
        meaning = self._meaning(operand[0]) if operand else UNRELATED
        if isinstance(meaning, str):
            return meaning
        return f"{BY_VERSION * meaning.is_versioned}{int(meaning.body is not None)}"

    def _unknown(self, name: str, meaning: str, left: list[_Token]) -> str:
        """An unknown macro, with its arguments if it has any."""
        arguments = (
            [token for each in _arguments(left) for token, _ in each] if _opens(left) else []
        )
        takes_a_release = "cudnn" in name.lower() and any(each.isdigit() for each in arguments)
        if takes_a_release and name not in catalogue().having:
            return UNDECIDED
        return UNDECIDED if any(each in VERSION_MACROS for each in arguments) else meaning

    def _substituted(
        self, macro: Meaning, within: frozenset[str], left: list[_Token]
    ) -> list[_Token]:
        given = {}
        if macro.parameters is not None:
            given = dict(zip(macro.parameters, _arguments(left), strict=False))
        self._spend(len(macro.body or "") // 8 + len(within))
        body: list[_Token] = []
        for token in tokens_of(macro.body or ""):
            mark = BY_VERSION if macro.is_versioned and token[0].isdigit() else ""
            part = given.get(token, [(mark + token, within)])
            self._spend(len(part))
            body += part
        return body


def _opens(left: list[_Token]) -> bool:
    return bool(left) and left[-1][0] == "("


def _arguments(left: list[_Token]) -> list[list[_Token]]:
    """Takes a bracketed list off `left`."""
    left.pop()
    arguments: list[list[_Token]] = [[]]
    depth = 1
    while left:
        token = left.pop()
        depth += (token[0] == "(") - (token[0] == ")")
        if not depth:
            break
        if token[0] == "," and depth == 1:
            arguments.append([])
        else:
            arguments[-1].append(token)
    return arguments
