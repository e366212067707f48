"""The packaged history against real headers, and its file format on invented releases."""

import os
import random
import subprocess
import sys
from dataclasses import replace
from functools import cache
from itertools import pairwise
from pathlib import Path

import pytest

from cudnn_codegen import _history, _sources
from cudnn_codegen._errors import CodegenError
from cudnn_codegen._history.read import read_history
from cudnn_codegen._history.update import add_releases
from cudnn_codegen._history.write import history_text
from cudnn_codegen._load import load_api
from cudnn_codegen._model.json_decode import KINDS
from cudnn_codegen._model.json_format import from_json, to_json
from cudnn_codegen._parse import parse_header

ALL_RELEASES = os.environ.get("CUDNN_GEN_TEST_ALL_RELEASES") == "1"
# Functions, enums, enumerators and deprecated functions.
COUNTS = {
    "7.6.5.32": (231, 47, 242, 0),
    "8.9.7.29": (264, 65, 665, 49),
    "9.0.0.312": (218, 66, 701, 134),
    "9.29.0.40": (243, 73, 967, 135),
}
RELEASES = _history.releases() if ALL_RELEASES else [*COUNTS, "9.5.1.17", "9.22.0.52"]
INVENTED = Path(__file__).with_name("data") / "invented.h"

parsed = cache(load_api)


@pytest.mark.parametrize("release", COUNTS)
def test_real_headers_have_the_known_counts(release):
    api = parsed(release)
    enumerators = sum(len(enum.enumerators) for enum in api.enums)
    deprecated = sum(function.deprecated for function in api.functions)
    assert (len(api.functions), len(api.enums), enumerators, deprecated) == COUNTS[release]


@pytest.mark.parametrize("release", RELEASES)
def test_the_history_and_the_json_equal_the_real_headers(release):
    api = parsed(release)
    assert release.startswith(f"{api.version}.")
    assert _history.api(release) == api
    assert from_json(to_json(api), release) == api


@pytest.mark.parametrize("release", RELEASES)
def test_each_real_declaration_is_on_the_line_that_it_names(release):
    api = parsed(release)
    folder = _sources.resolve(release).header.parent
    lines = {file.name: file.read_bytes().split(b"\n") for file in folder.glob("*.h")}
    declarations = [each for kind in KINDS if kind != "headers" for each in getattr(api, kind)]
    for each in declarations + [member for enum in api.enums for member in enum.enumerators]:
        assert each.name.encode() in lines[each.location.file][each.location.line - 1]


@pytest.mark.skipif(not ALL_RELEASES, reason="set CUDNN_GEN_TEST_ALL_RELEASES=1")
def test_the_history_lacks_no_release():
    assert set(_sources.list_releases()) <= set(_history.releases())


def test_releases_ascend_and_cover_every_minor():
    numbers = [_sources.parse_release(release) for release in _history.releases()]
    assert numbers == sorted(set(numbers))
    minors = {(7, 6), *((8, n) for n in range(10)), *((9, n) for n in range(30))}
    assert minors <= {number[:2] for number in numbers}
    assert [api.version for api in _history.all_apis()] == [number[:3] for number in numbers]


def test_find_gives_the_newest_match():
    assert _history.find((8,)) == "8.9.7.29"
    assert _history.find((9, 1)) == "9.1.1.17"
    assert _history.find((9, 1, 0, 70)) == "9.1.0.70"
    assert _history.find(()) == _history.releases()[-1]
    assert _history.find((6,)) is None
    with pytest.raises(CodegenError, match=r"no cuDNN 6\.0"):
        _history.api("6.0")


def test_unchanged_declarations_are_shared():
    for old, new in pairwise(_history.all_apis()):
        for kind in KINDS:
            before = {each.name: each for each in getattr(old, kind)}
            for each in getattr(new, kind):
                assert before.get(each.name) is each or before.get(each.name) != each


def test_reading_the_history_imports_no_parser():
    code = (
        "import sys; from cudnn_codegen import _history; _history.all_apis();"
        "print({'pcpp', 'pycparser'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_the_packaged_file_is_what_the_writer_makes():
    apis = dict(zip(_history.releases(), _history.all_apis(), strict=True))
    assert history_text(apis).splitlines() == _history.PATH.read_text().splitlines()


def vary(declarations, rng):
    kept = [
        replace(each, deprecated=rng.random() < 0.3) for each in declarations if rng.random() < 0.8
    ]
    return tuple(rng.sample(kept, len(kept)) if rng.random() < 0.5 else kept)


@pytest.mark.parametrize("seed", range(20))
def test_any_run_of_changes_and_moves_is_read_back(tmp_path, seed):
    rng = random.Random(seed)
    base = parse_header(INVENTED)
    apis = {}
    for minor in rng.sample(range(20), 6):
        enums = [replace(e, enumerators=vary(e.enumerators, rng)) for e in base.enums]
        api = replace(base, enums=tuple(enums))
        apis[f"9.{minor}.0.1"] = replace(api, **{k: vary(getattr(api, k), rng) for k in KINDS})
    (tmp_path / "history.txt").write_text(history_text(apis))
    assert read_history(tmp_path / "history.txt") == apis


def test_a_release_that_changes_nothing_adds_one_line():
    apis = dict.fromkeys(["9.0.0.1", "9.1.0.1"], parse_header(INVENTED))
    before = history_text(apis).splitlines()
    after = history_text(apis | {"9.2.0.1": apis["9.0.0.1"]}).splitlines()
    assert [line for line in after if line != "9.2.0.1\t9.99.1"] == before


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [("Format 2", "Format 3", "not a history of format 2"), ("[macros]", "<<<<", "damaged")],
)
def test_a_damaged_history_is_refused(tmp_path, old, new, message):
    (tmp_path / "history.txt").write_text(_history.PATH.read_text().replace(old, new))
    with pytest.raises(CodegenError, match=message):
        read_history(tmp_path / "history.txt")


def test_adding_keeps_what_is_there(tmp_path):
    path = tmp_path / "history.txt"
    assert add_releases(path, ["9.0.0.312"]) == ["9.0.0.312"]
    assert add_releases(path, ["8.9.7.29", "9.0.0.312"]) == ["8.9.7.29"]
    assert list(read_history(path).items()) == [(r, parsed(r)) for r in ("8.9.7.29", "9.0.0.312")]
    with pytest.raises(CodegenError, match="installed is not a release"):
        add_releases(path, ["installed"])


def test_with_no_release_named_the_missing_ones_are_added(tmp_path, monkeypatch):
    path = tmp_path / "history.txt"
    path.write_text(history_text({"1.0.0.1": parse_header(INVENTED)}))
    monkeypatch.setattr(_sources, "list_releases", lambda: ["1.0.0.1", "9.0.0.312"])
    assert add_releases(path, []) == ["9.0.0.312"]
    assert list(read_history(path)) == ["1.0.0.1", "9.0.0.312"]


def test_a_full_disk_leaves_the_history_whole(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    path = tmp_path / "history.txt"
    path.write_text(before := history_text({"1.0.0.1": parse_header(INVENTED)}))
    _sources.resolve("9.0.0.312")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(CodegenError, match="No space left"):
        add_releases(path, ["9.0.0.312"])
    assert path.read_text() == before
    assert list(tmp_path.iterdir()) == [path]
