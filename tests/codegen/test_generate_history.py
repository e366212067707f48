"""Every known release binds, and the committed bindings and name lock are what they should be."""

import inspect
import re
from collections import defaultdict
from dataclasses import replace
from functools import cache

import pytest

from cudnn_codegen import _history, _lock_names, _pin
from cudnn_codegen._bind import bind
from cudnn_codegen._bind.lock import PATH, MajorLock, lock_text, public_names, read_lock
from cudnn_codegen._errors import CodegenError, Problems
from cudnn_codegen._model.json_format import to_json
from cudnn_codegen._overlay import read_overlays
from tests.codegen.generator_support import PINNED, ROOT, generate, imported, written

COMMITTED = ROOT / "generated" / "cudnn_bindings"
MAKEFILE = (ROOT / "Makefile").read_text(encoding="utf-8")
PINS = dict(re.findall(r"(?m)^V(\d+) := (\S+)$", MAKEFILE))


@cache
def bound(api):
    problems = Problems()
    bindings = bind(api, overlay(), [api], problems)
    problems.raise_if_any()
    return bindings


@cache
def overlay():
    return read_overlays((), Problems())


def distinct_releases():
    """Patch releases mostly differ in their version macros alone."""
    return {(api.functions, api.enums, api.records): api for api in _history.all_apis()}.values()


def test_every_release_binds_with_no_gap():
    assert {api.version.major for api in distinct_releases()} >= {7, 8, 9}
    for api in distinct_releases():
        bindings = bound(api)
        assert (bindings.gaps, bindings.unprefixed_enums) == ((), ()), api.version
        assert {each.name for each in api.functions} <= {e.c_name for e in bindings.functions}


def test_a_symbol_is_spelled_one_way_throughout_a_major():
    spellings = defaultdict(set)
    for api in distinct_releases():
        bindings, major = bound(api), api.version.major
        for each in bindings.functions:
            keywords = tuple(variable.name for variable in each.inputs)
            fields = tuple(variable.name for variable in each.outputs if each.result_class)
            spellings[major, each.c_name].add((each.name, keywords, fields))
        for enum in bindings.enums:
            for member in enum.members:
                spellings[enum.c_name, member.c_name].add((enum.name, member.name))  # in all majors
    assert {key: found for key, found in spellings.items() if len(found) > 1} == {}


@pytest.mark.parametrize("release", ["8.0.5.39", "9.0.0.312"])
def test_an_early_release_generates_and_imports(release, tmp_path):
    api = _history.api(release)
    model = written(tmp_path / "model.json", to_json(api))
    assert generate(model, "--strict", out=tmp_path / "out").status == 0
    cudnn = imported(tmp_path / "out", api.version.major)
    values = {each.name: each.value for enum in api.enums for each in enum.enumerators}
    assert {name: getattr(cudnn, name) for name in values} == values
    assert "dimensions" in inspect.signature(cudnn.backend.Tensor).parameters


def test_the_committed_bindings_are_what_the_pinned_releases_generate():
    checked = generate("--check", "--strict", *PINS.values(), out=COMMITTED)
    assert checked.status == 0, f"run `make generate`:\n{checked.out}{checked.err}"


@pytest.mark.parametrize("major", PINS)
def test_the_lock_lists_the_committed_bindings(major):
    cudnn, locked = imported(COMMITTED, major), read_lock()[int(major)].entries
    for public in locked:
        path, _, rest = public.partition("(")
        *owners, name = path.split(".")
        owner = cudnn
        for each in owners:
            owner = getattr(owner, each)
        found = getattr(owner, name)
        if rest:
            keywords, _, result = rest.partition(") -> ")
            assert ", ".join(inspect.signature(found).parameters) == keywords.rstrip(")")
            if result:
                result_class, _, fields = result.rstrip(")").partition("(")
                assert ", ".join(getattr(cudnn, result_class)._fields) == fields
    assert public_names(bound(_history.api(PINS[major]))).keys() == locked.keys()


@pytest.mark.parametrize(
    "promise",
    ["DataType.FLOAT128", "get_version(verbose)", "backend.Tensor.colour", "TensorDescriptor.spin"],
)
def test_the_lock_refuses_to_lose_a_name(promise):
    lock = MajorLock.of({**read_lock()[9].entries, promise: ""})
    with pytest.raises(CodegenError, match=f"(?s)would lose.*  {re.escape(promise)}"):
        _lock_names.extended(lock, bound(_history.api(PINS["9"])))


def test_the_lock_takes_in_new_names_but_none_that_are_provisional():
    bindings, lock = bound(_history.api(PINS["9"])), read_lock()[9]
    older = MajorLock.of(public_names(bound(_history.api("9.0.0.312"))))
    assert _lock_names.extended(older, bindings).entries.keys() == lock.entries.keys()
    with pytest.raises(CodegenError, match="until the overlays cover cudnnNew_t"):
        _lock_names.extended(lock, replace(bindings, unprefixed_enums=("cudnnNew_t",)))


def test_inferred_pointers_are_reported_until_locked_even_if_the_history_has_them():
    api = _history.api(PINS["9"])
    model = next(each for each in api.functions if each.name == "cudnnGetLRNDescriptor")
    api = replace(api, functions=(*api.functions, replace(model, name="cudnnGetNew")))
    assert {each.partition(":")[0] for each in bound(api).inferred} == {"cudnnGetNew"}


def test_the_lock_file_round_trips_and_has_a_format(tmp_path):
    text = PATH.read_text(encoding="utf-8")
    assert lock_text(read_lock()) == text
    with pytest.raises(CodegenError, match="format 1"):
        read_lock(written(tmp_path / "names.lock", text.replace("format 1", "format 2")))


def test_pinning_changes_one_line(tmp_path):
    makefile = written(tmp_path / "Makefile", MAKEFILE.replace(PINS["9"], "9.9.0.52"))
    _pin.main(PINNED, makefile)
    assert makefile.read_text(encoding="utf-8") == MAKEFILE.replace(PINS["9"], PINNED)


@pytest.mark.parametrize(
    ("release", "message"), [("9.9.0.52", "older than the pinned"), ("99.0.0.1", "Add `V99 :=")]
)
def test_pinning_refuses_an_older_release_and_a_new_major(release, message):
    with pytest.raises(CodegenError, match=message):
        _pin.pinned(MAKEFILE, release)
