"""`diff` on real releases: their headers, the packaged history, and the committed bindings."""

import dataclasses
import enum
import importlib
import inspect
import itertools
import json
import re
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cudnn_codegen import _history, _sources
from cudnn_codegen._bind.lock import read_lock
from cudnn_codegen._diff import Break, Rule, compare
from cudnn_codegen._model.json_format import to_json
from cudnn_codegen._model.symbols import symbols_of
from tests.codegen.generator_support import ROOT, run, written

APIS = _history.all_apis()
KINDS = ("function", "enum", "enumerator", "struct", "typedef", "macro")
LIFE = ("added", "removed", "deprecated", "undeprecated")
# Public for ever. Add to this list, and never take from it.
RULES = {f"{kind}-{change}" for kind in KINDS for change in LIFE} | {
    *("function-signature-changed", "function-parameter-renamed", "function-respelled"),
    *("enum-tag-changed", "enumerator-value-changed", "enumerator-count-changed"),
    *("enumerator-moved", "struct-layout-changed", "struct-field-renamed", "struct-tag-changed"),
    *("struct-respelled", "typedef-type-changed", "typedef-respelled", "macro-value-changed"),
    *("macro-parameters-changed", "macro-encoding-changed", "symbol-kind-changed"),
    *("tag-added", "tag-removed", "header-added", "header-removed"),
}


def changes(old, new):
    done = run("diff", old, new, "--format", "json")
    assert done.status == 0, done.err
    return json.loads(done.out)["changes"]


def release(name):
    return _history.api(_history.find(_sources.parse_release(name)))


def from_headers(old, new):
    """Parsed afresh from NVIDIA's packages. The history must give the same answer."""
    headers = [
        _sources.resolve(_history.find(_sources.parse_release(e))).header for e in (old, new)
    ]
    found = changes(*headers)
    assert found == changes(old, new)
    return found


def count(found, rule):
    return sum(each["rule"] == rule for each in found)


def breaking(found):
    return [(each["rule"], each["symbol"]) for each in found if each["breaking"]]


def test_7_to_8():
    found = from_headers("7.6.5", "8.0.5")
    assert (count(found, "function-added"), count(found, "function-removed")) == (36, 6)


def test_8_to_9():
    found = from_headers("8.9.7", "9.0.0")
    assert (count(found, "function-added"), count(found, "function-removed")) == (9, 55)
    moved = [each for each in found if each["rule"] == "enumerator-value-changed"]
    assert Counter((each["enum"], *each["breaks"]) for each in moved) == {
        ("cudnnStatus_t", "binary"): 14
    }
    assert count(found, "macro-encoding-changed") == 1


def test_the_kernel_cache_attribute_is_all_that_9_5_breaks():
    assert breaking(from_headers("9.4.0", "9.5.1")) == [
        ("enumerator-value-changed", "CUDNN_ATTR_KERNEL_CACHE_IS_ENGINECFG_KERNEL_CACHED")
    ]


def test_9_19_breaks_nothing():
    assert breaking(from_headers("9.18.1", "9.19.0")) == []


def test_headers_equal_their_own_history_and_model(tmp_path):
    header = _sources.resolve("9.19.0.56").header
    model = written(tmp_path / "model.json", to_json(release("9.19.0")))
    assert changes(header, header) == changes(header, "9.19.0") == changes(model, header) == []


def test_each_release_equals_itself():
    assert [api.version for api in APIS if compare(api, api).changes] == []


@settings(max_examples=40, derandomize=True, deadline=None)
@given(st.sampled_from(APIS), st.sampled_from(APIS))
def test_reversing_swaps_what_is_given_and_taken(old, new):
    opposite = dict(zip(LIFE, ("removed", "added", "undeprecated", "deprecated"), strict=True))
    # Dropping a `const` breaks source, and adding it does not.
    same = {"respelled": "signature changed"}
    forth, back = compare(old, new), compare(new, old)

    def summary(diff, names):
        return Counter(
            (e.symbol, e.rule.kind, names.get(e.rule.change, e.rule.change)) for e in diff.changes
        )

    assert summary(forth, same | opposite) == summary(back, same)
    for change in forth.changes:
        assert (change.advice is not None) == (change.rule.category in ("removed", "deprecated"))
        assert set(change.advice.use if change.advice else ()) <= symbols_of(new).keys()
    added = {each.symbol for each in forth.changes if each.rule.category == "added"}
    gained = symbols_of(new).keys() - symbols_of(old).keys()
    assert added == {each for each in gained if not re.search(r"_v\d\.h$", each)}
    assert forth.changes[: len(forth.breaking)] == forth.breaking


def test_sentinels_and_respellings_break_nothing():
    found = {(e["symbol"], e["rule"]): e["breaks"] for e in changes("8.0.5", "8.9.7")}
    assert found["CUDNN_KNOB_TYPE_COUNTS", "enumerator-count-changed"] == []
    assert found["cudnnGetRNNTempSpaceSizes", "function-parameter-renamed"] == []
    assert found["cudnnDebug_t", "struct-tag-changed"] == []
    assert not any(found.values())


def test_going_back_names_the_predecessor():
    found = {each["symbol"]: each["replacement"] for each in changes("9.0", "8.9.7")}
    assert found["cudnnRNNSetClip_v9"] == "cudnnRNNSetClip_v8"
    assert found["cudnnCnnVersionCheck"] == "cudnnCnnInferVersionCheck, cudnnCnnTrainVersionCheck"


def bindings(major):
    return importlib.import_module(f"cudnn_bindings.v{major}")


def python_form(package, name):
    """What a program can rely on of a public name, read from the committed bindings."""
    found = package
    for part in name.split("."):
        if (found := getattr(found, part, None)) is None:
            return None
    if inspect.isfunction(found):
        return tuple(inspect.signature(found).parameters)
    if dataclasses.is_dataclass(found):
        return tuple(each.name for each in dataclasses.fields(found))
    return issubclass(found, enum.Enum) if inspect.isclass(found) else "a value"


@pytest.mark.parametrize(("old", "new"), list(itertools.permutations((7, 8, 9), 2)))
def test_python_breaks_across_majors_are_what_the_committed_bindings_lose(old, new):
    before, after = bindings(old), bindings(new)
    assert str(release(str(old)).version) == before.RELEASE
    lost = {
        symbol
        for name, symbol in read_lock()[old].owners.items()
        # Methods and attributes go with the function or enumerator behind them.
        if name.count(".") <= symbol.startswith("CUDNN_")
        and symbol in symbols_of(release(str(old)))
        if python_form(before, name) != python_form(after, name)
    }
    diff = compare(release(str(old)), release(str(new)))
    assert {each.symbol for each in diff.changes if Break.PYTHON in each.breaks} == lost


@pytest.mark.parametrize(
    ("old", "new", "symbol", "breaks"),
    [
        # The bindings hold the newest value and layout, and refuse a library that has another.
        ("9.4", "9.5", "CUDNN_ATTR_KERNEL_CACHE_IS_ENGINECFG_KERNEL_CACHED", "binary"),
        ("9.5", "9.4", "CUDNN_ATTR_KERNEL_CACHE_IS_ENGINECFG_KERNEL_CACHED", "binary python"),
        ("9.9", "9.10.0", "CUDNN_BACKEND_DEVICEPROP_DESCRIPTOR", "binary python"),
        ("9.27", "9.28", "cudnnGnnCscGraph_t", "binary"),
        ("9.28", "9.27", "cudnnGnnCscGraph_t", "binary source python"),
        ("9.5", "9.4", "cudnnBackendUpdateCudaGraph", "binary source python"),
        # They never had this attribute, and they keep this constant.
        (
            "9.7",
            "9.8",
            "CUDNN_ATTR_OPERATION_BLOCK_SCALE_QUANTIZE_DENOM_FACTOR_MODE",
            "binary source",
        ),
        ("9.29", "9.0", "CUDNN_HAS_FULL_PRECISION_MATH_NUMERICAL_NOTE", "source"),
    ],
)
def test_python_breaks_within_a_major(old, new, symbol, breaks):
    assert [e["breaks"] for e in changes(old, new) if e["symbol"] == symbol] == [breaks.split()]


def test_rule_ids_are_pinned_and_documented():
    assert set(Rule) == RULES
    page = (ROOT / "docs" / "diff.md").read_text(encoding="utf-8")
    listed = set(re.findall(r"`([<\w>]+-[a-z-]+)`", page))
    assert {each.replace("<kind>", kind) for each in listed for kind in KINDS} >= RULES


def test_known_releases_are_never_fetched(monkeypatch):
    def fetch(wanted):
        raise OSError(f"asked for {wanted}")

    monkeypatch.setattr(_sources.source, "fetch_release", fetch)
    done = run("diff", "8.9.7", "latest")
    assert done.out.startswith(f"cuDNN 8.9.7 to {APIS[-1].version}\n")
    assert _history.releases()[-1] in done.err
    assert run("diff", "8.9.7", "9.1").err == ""
    assert run("diff", "9", "9.999").err.endswith("error: asked for (9, 999)\n")


@pytest.mark.parametrize(
    ("old", "new", "statuses"),
    [("9.1.0", "9.1.1", [0, 0, 0]), ("9.0", "9.1", [0, 0, 1]), ("9.4", "9.5", [0, 1, 1])],
)
def test_fail_on(old, new, statuses):
    options = ([], ["--fail-on", "breaking"], ["--fail-on", "any"])
    outcomes = [run("diff", old, new, *each) for each in options]
    assert [each.status for each in outcomes] == statuses
    assert len({each.out for each in outcomes}) == 1


@pytest.mark.parametrize(
    "arguments", [["9.1"], ["9.1", "no/such/file"], ["9.1", ""], ["9.1", "9.2", "--format", "xml"]]
)
def test_bad_input(arguments):
    done = run("diff", *arguments)
    assert (done.status, done.out) == (2, "")
    assert done.err
