"""Regenerating a folder keeps the overlays that it was generated with."""

import pytest

from tests.codegen.generator_support import generate, imported, run, snapshot, tiny_header, written

DECLARED = "int cudnnOld(void);"


@pytest.fixture
def out(tmp_path):
    overlay = written(tmp_path / "mine.yaml", "functions: {cudnnOld: {name: mine}}")
    header = tiny_header(tmp_path / "a", DECLARED)
    assert generate(header, "--overlay", overlay, out=tmp_path / "out").status == 0
    return tmp_path / "out"


def upgrade(out, *options, major=12):
    header = tiny_header(out.parent / "b", f"{DECLARED} int cudnnNew(void);", major)
    return generate(header, *options, out=out)


def names(out, major=12):
    return {"mine", "old", "new", "other"} & set(imported(out, major).__all__)


def test_the_recorded_overlay_is_used_from_any_folder(out, monkeypatch):
    monkeypatch.chdir(out / "v12")
    outcome = upgrade(out)
    assert f"v12 uses the overlays: {out.parent / 'mine.yaml'}" in outcome.out
    assert names(out) == {"mine", "new"}
    assert upgrade(out, "--check").status == 0


def test_a_flag_drops_it_for_good(out):
    assert "v12 does not use these overlays" in upgrade(out, "--no-overlays").out
    assert "overlays" not in upgrade(out).out.replace(str(out), "")
    assert names(out) == {"old", "new"}


def test_overlays_that_are_named_replace_it(out):
    other = written(out.parent / "other.yaml", "functions: {cudnnNew: {name: other}}")
    assert "mine.yaml" in upgrade(out, "--overlay", other).out
    assert names(out) == {"old", "other"}


def test_a_new_major_is_told_of_the_others_overlays(out):
    assert "v13 does not use these overlays" in upgrade(out, major=13).out
    assert (names(out), names(out, 13)) == ({"mine"}, {"old", "new"})


def test_a_missing_overlay_stops_everything(out):
    (out.parent / "mine.yaml").unlink()
    before, outcome = snapshot(out), upgrade(out)
    assert (outcome.status, snapshot(out)) == (2, before)
    assert "mine.yaml, which is missing" in outcome.err and "--no-overlays" in outcome.err


def test_the_two_flags_contradict_each_other(out):
    outcome = upgrade(out, "--no-overlays", "--overlay", out.parent / "mine.yaml")
    assert (outcome.status, "contradict" in outcome.err) == (2, True)


def test_the_version_is_the_one_that_the_manifest_records(out):
    outcome = run("--version")
    name, version = outcome.out.split()
    assert (outcome.status, name) == (0, "cudnn-gen")
    assert f'"generator": "{version}"' in (out / "cudnn-gen.json").read_text()
