"""The curated replacements, against every release of the history."""

import itertools
import re

import pytest

from cudnn_codegen import _history, _sources
from cudnn_codegen._model.symbols import symbols_of
from cudnn_codegen._replacements import Advice, entries, replacement_for
from cudnn_codegen._show.comments import description_in
from tests.codegen.generator_support import PINNED


def release(*prefix):
    return _history.api(_history.find(prefix))


def retirements():
    """Each symbol that a release lacks or deprecates, having had it, with that release."""
    earlier = set()
    for api in _history.all_apis():
        symbols = symbols_of(api)
        deprecated = {name for name, each in symbols.items() if each.deprecated}
        yield from ((name, api) for name in (earlier - symbols.keys()) | deprecated)
        earlier |= symbols.keys()


def test_all_that_is_removed_or_deprecated_has_a_replacement_in_that_release_or_says_none():
    stated = {}
    for name, api in retirements():
        advice = replacement_for(name, api)
        assert advice is not None, f"add {name} to overlays/replacements.yaml"
        assert set(advice.use) <= symbols_of(api).keys() - {name}
        if name.isidentifier():  # headers and tags have no entries
            stated.setdefault(name, []).append(bool(advice.use))
    for name, found in stated.items():
        entry = [each for each in entries() if each.pattern.matches(name)][-1]
        assert found[-1] == bool(entry.use), f"the newest release lacks what replaces {name}"


def test_what_9_removed_has_its_replacement_from_the_first_9():
    for name in symbols_of(release(8)).keys() - symbols_of(release(9, 0)).keys():
        assert replacement_for(name, release(9, 0)) == replacement_for(name, release(9))


def test_no_pattern_catches_a_healthy_symbol():
    retired = {name for name, _ in retirements()}
    known = set(itertools.chain.from_iterable(map(symbols_of, _history.all_apis())))
    assert [name for name in known - retired if replacement_for(name, release(9))] == []


def test_each_successor_is_the_one_that_the_real_headers_name():
    api = _history.api(PINNED)
    texts = [e.read_text("latin-1") for e in _sources.resolve(PINNED).header.parent.glob("*.h")]
    kinds = {"RNN data": "RNNData", "SDPA": "SDPA", "pointwise": "Pointwise"}
    checked = 0
    for name, symbol in symbols_of(api).items():
        if not symbol.deprecated:
            continue
        comment = " ".join(line for text in texts for line in description_in(text, symbol))
        if found := re.search(r"Deprecated:[^:]*? Use ([\w ]+)", comment):
            wanted = re.findall(r"cudnn\w+|CUDNN_\w+", found[1])
            wanted += [part for words, part in kinds.items() if words in found[1]]
            checked += len(wanted)
            assert all(each in replacement_for(name, api).use[0] for each in wanted), name
    assert checked > 20


def test_notes_name_only_real_symbols():
    named = {name for each in entries() for name in re.findall(r"cudnn\w+|CUDNN_\w+", each.note)}
    assert named
    assert named <= symbols_of(release(9)).keys()


@pytest.mark.parametrize(
    ("symbol", "target", "use"),
    [
        ("cudnnSetRNNDescriptor_v5", (7,), ["cudnnSetRNNDescriptor_v6"]),
        ("cudnnSetRNNDescriptor_v5", (8,), ["cudnnSetRNNDescriptor_v8"]),
        ("cudnnSetRNNDescriptor_v5", (9,), ["cudnnSetRNNDescriptor_v8"]),
        ("cudnnRNNSetClip", (8,), ["cudnnRNNSetClip_v8"]),
        ("cudnnRNNSetClip", (9,), ["cudnnRNNSetClip_v9"]),
        ("cudnnGetConvolutionForwardAlgorithm", (9,), ["cudnnGetConvolutionForwardAlgorithm_v7"]),
        ("cudnnRNNForwardInference", (7,), []),
        ("cudnnSaveAlgorithm", (9,), []),
    ],
)
def test_chains_end_at_what_the_target_has(symbol, target, use):
    assert list(replacement_for(symbol, release(*target)).use) == use


def test_phrases():
    assert str(Advice(("a", "b"), "Note.")) == "use a and b"
    assert str(Advice((), "Note.")) == "no replacement"
    assert replacement_for("cudnnCreate", release(9)) is None
