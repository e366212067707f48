"""The files that hold tuning results."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

import cudnn_gen as cg
from cudnn_gen._core import disk
from cudnn_gen._runtime import tuning_store


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("CUDNN_GEN_TUNING_CACHE", str(tmp_path / "tuning"))
    yield tmp_path / "tuning"
    cg.clear_caches()


def from_disk(key):
    cg.clear_caches()
    return tuning_store.recall(key)


def test_a_choice_comes_back_under_its_key_alone():
    tuning_store.remember("a", ("as is", 3, (("TILE", 1),)))
    assert from_disk("a") == ["as is", 3, [["TILE", 1]]]
    assert from_disk("b") is None


def test_the_key_has_the_machine(monkeypatch):
    monkeypatch.setattr(disk, "machine", lambda device: f"GPU {device}")
    assert len({tuning_store.key(0, "x"), tuning_store.key(1, "x"), tuning_store.key(0, "y")}) == 3


@pytest.mark.parametrize(
    "content",
    [
        b"",
        b"\xff\x00",
        b"[" * 50_000,
        b"7",
        json.dumps({"format": 1, "key": "a", "choice": 1}).encode(),
        json.dumps({"format": 4, "key": "other", "choice": 1}).encode(),
    ],
    ids=range(6),
)
def test_a_damaged_or_stale_file_is_a_miss_and_is_replaced(folder, content):
    tuning_store.remember("a", 1)
    (path,) = folder.iterdir()
    path.write_bytes(content)
    assert from_disk("a") is None
    tuning_store.remember("a", 2)
    assert from_disk("a") == 2


def test_a_folder_that_cannot_be_written_costs_nothing(folder):
    folder.write_text("a file is in the way")
    tuning_store.remember("a", 1)
    assert tuning_store.recall("a") == 1
    assert from_disk("a") is None


def test_an_empty_variable_turns_the_disk_off(monkeypatch):
    monkeypatch.setenv("CUDNN_GEN_TUNING_CACHE", "")
    tuning_store.remember("a", 1)
    assert from_disk("a") is None


def test_writers_at_once_leave_whole_files(folder):
    def write_and_read(number):
        tuning_store.remember("a", [number] * 2000)
        return json.loads(tuning_store._path("a").read_text())["choice"]

    with ThreadPoolExecutor(8) as pool:
        assert all(len(each) == 2000 for each in pool.map(write_and_read, range(200)))
    assert len(list(folder.iterdir())) == 1


def test_erasing_spares_other_files(folder):
    tuning_store.remember("a", 1)
    (folder / "tuned-1-0123.json").write_text("from before results were checked")
    (folder / "notes.json").write_text("mine")
    tuning_store.erase()
    assert [each.name for each in folder.iterdir()] == ["notes.json"]
