"""Choosing and fetching releases, from an index on the loopback interface."""

import os
import signal
import subprocess
import sys
import threading

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cudnn_codegen._errors import CodegenError
from cudnn_codegen._sources import list_releases, parse_release, resolve
from tests.codegen import sources_support as support
from tests.codegen.sources_support import BALLAST, headers_beside, invented_headers, under

cache, index = support.cache, support.index

FETCH = [sys.executable, "-m", "cudnn_codegen", "fetch"]
RELEASE = "9.1.0.70"


def assert_fetches(source, release=RELEASE):
    found = resolve(source)
    assert (found.release, found.header.name, found.model) == (release, "cudnn.h", None)
    assert headers_beside(found.header) == invented_headers(release)
    return found


def cached_files(cache):
    return [file for file in cache.rglob("*") if file.is_file() and file.suffix != ".lock"]


def conda_bytes(release, ballast=b""):
    files = {**under("include", invented_headers(release)), "lib/libcudnn.so": ballast}
    return support.tar_bytes({"info/files": "\n".join(files).encode(), **files}, "bz2")


@pytest.mark.parametrize(
    ("text", "numbers"),
    [
        ("9", (9,)),
        ("v9.1", (9, 1)),
        ("9.1.0", (9, 1, 0)),
        ("9.19.0.56", (9, 19, 0, 56)),
        ("latest", ()),
        *[(text, None) for text in ("", "v", "9.", "./9", "9/", "1.2.3.4.5", "9.x", "²", "9" * 99)],
    ],
)
def test_parse_release(text, numbers):
    assert parse_release(text) == numbers


@settings(derandomize=True, max_examples=50)
@given(st.lists(st.integers(0, 9999), min_size=1, max_size=4), st.sampled_from(["", "v", "V"]))
def test_any_numbers_parse_back(numbers, prefix):
    assert parse_release(prefix + ".".join(map(str, numbers))) == tuple(numbers)


@pytest.mark.parametrize("json_pages", [True, False])
def test_lists_and_chooses_releases(index, json_pages, capsys):
    index.json_pages = json_pages
    for release in ("9.10.0.5", RELEASE, "9.2.0.1", "9.12.0.1.dev3", "9.12.0.2.post1", "0.0.0a0"):
        index.add_wheel(release)
    index.add_wheel("9.11.0.1", yanked=True)
    index.add_wheel("9.10.1.1", cuda="cu13")
    index.add_wheel("8.5.0.96", cuda="cu11", platform="win_amd64")
    index.add_file("nvidia_cudnn_cu12-9.13.0.1.tar.gz", b"a stub")
    index.add_conda("7.6.5.32", "a", conda_bytes("7.6.5.32"))

    assert list_releases() == ["7.6.5.32", "8.5.0.96", RELEASE, "9.2.0.1", "9.10.0.5", "9.10.1.1"]
    assert_fetches("v9.1")
    assert_fetches("9.10.0", "9.10.0.5")
    assert_fetches("latest", "9.10.1.1")
    assert_fetches("8", "8.5.0.96")
    assert_fetches("7", "7.6.5.32")
    with pytest.raises(CodegenError, match=r"matches 9\.11\. The nearest are 9.10.0.5, 9.10.1.1"):
        resolve("9.11")
    assert_fetches("9.11.0.1", "9.11.0.1")
    assert "yanked" in capsys.readouterr().err


def test_a_release_is_not_a_folder_of_that_name(index, tmp_path, monkeypatch, capsys):
    index.add_wheel(RELEASE)
    monkeypatch.chdir(tmp_path)
    support.write_files(tmp_path / "9", invented_headers("9.0.0.1"))
    assert_fetches("9")
    assert "write ./9" in capsys.readouterr().err
    assert resolve("./9").header == tmp_path / "9" / "cudnn.h"


@pytest.mark.parametrize("ranges", ["served", "not from the end"])
def test_ranged_reads_leave_the_library(index, ranges):
    index.ranges = ranges
    index.add_wheel(RELEASE)
    assert_fetches(RELEASE)
    assert index.bytes_sent < len(BALLAST) / 10


@pytest.mark.parametrize("ranges", ["ignored", "refused"])
def test_whole_download_where_ranges_are_not_served(index, cache, ranges, capsys, monkeypatch):
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "xterm")
    index.ranges = ranges
    name = index.add_wheel(RELEASE)
    assert_fetches(RELEASE)
    out, err = capsys.readouterr()
    assert out == ""
    assert f"Downloading {name}" in err
    assert "1.5/1.5 MB" in err
    assert sum(file.stat().st_size for file in cached_files(cache)) < 1000


def test_a_download_with_the_wrong_hash_is_refused(index, cache):
    index.ranges = "ignored"
    index.hashes[index.add_wheel(RELEASE)] = "0" * 64
    with pytest.raises(CodegenError, match="SHA-256"):
        resolve(RELEASE)
    assert cached_files(cache) == []


@pytest.mark.parametrize("ranges", ["served", "ignored"])
def test_passing_faults_are_retried(index, ranges, monkeypatch):
    monkeypatch.setenv("PIP_RETRIES", "2")
    index.ranges = ranges
    index.add_wheel(RELEASE)
    index.faults = [503, "cut", None, "cut", 429]
    assert_fetches(RELEASE)
    assert index.faults == []


@pytest.mark.parametrize("ranges", ["served", "ignored"])
def test_a_download_that_is_always_cut_short_leaves_nothing(index, cache, ranges, monkeypatch):
    monkeypatch.setenv("PIP_RETRIES", "1")
    index.ranges = ranges
    index.add_wheel(RELEASE)
    index.faults = ["cut"] * 99
    with pytest.raises(CodegenError, match="cut short"):
        resolve(RELEASE)
    assert cached_files(cache) == []
    index.faults = []
    assert_fetches(RELEASE)


@pytest.mark.parametrize("data", [b"<html>Log in</html>", support.wheel_bytes(RELEASE)[:-9]])
def test_a_damaged_wheel_is_named(index, data):
    index.add_file(support.wheel_name(RELEASE), data)
    with pytest.raises(CodegenError, match=r"cannot read nvidia.*\.whl: it is damaged"):
        resolve(RELEASE)


def test_conda_reads_the_smallest_build_only_as_far_as_its_headers(index):
    small = index.add_conda("7.6.5.32", "b", conda_bytes("7.6.5.32", BALLAST))
    index.add_conda("7.6.5.32", "a", bytes(2 * len(BALLAST)))
    index.faults = ["cut"]  # with no retries, so the second half never comes
    assert_fetches("7.6", "7.6.5.32")
    assert index.files_requested() == [small]


def test_a_broken_download_resumes(index, monkeypatch):
    monkeypatch.setenv("PIP_RETRIES", "1")
    files = {"lib/libcudnn.so": BALLAST, **under("include", invented_headers("8.0.5.39"))}
    name = index.add_conda("8.0.5.39", "a", support.tar_bytes(files, "bz2"))
    index.faults = ["cut"]
    assert_fetches("8.0", "8.0.5.39")
    assert index.files_requested() == [name, name]
    assert index.bytes_sent < 1.9 * len(BALLAST)


def test_offline(index, capsys):
    for release in (RELEASE, "9.2.0.1"):
        index.add_wheel(release)
    index.add_wheel("9.3.0.1", yanked=True)
    index.add_conda("7.6.5.32", "a", conda_bytes("7.6.5.32"))
    for release in (RELEASE, "9.3.0.1", "7.6.5.32"):
        resolve(release)
    index.stop()
    capsys.readouterr()

    assert_fetches(RELEASE)
    assert capsys.readouterr().err == ""
    assert_fetches("latest")
    assert f"warning: using {RELEASE}, the newest match in the cache" in capsys.readouterr().err
    assert_fetches("7", "7.6.5.32")
    with pytest.raises(CodegenError, match=r"(?s)cache has no match.*connection failed"):
        resolve("9.2")
    with pytest.raises(CodegenError, match="cannot list"):
        list_releases()


def test_a_cached_release_loads_no_network_client(index):
    index.add_wheel(RELEASE)
    resolve(RELEASE)
    script = (
        f"import sys; from cudnn_codegen._sources import resolve; resolve({RELEASE!r});"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert "cudnn_codegen._sources" in loaded
    assert not {"requests", "unearth", "rattler", "rich", "ssl", "tarfile"} & set(loaded)


def test_an_entry_that_lost_a_file_is_fetched_again(index):
    index.add_wheel(RELEASE)
    resolve(RELEASE).header.with_name("cudnn_version.h").unlink()
    assert_fetches(RELEASE)


def test_two_runs_at_once_download_once(index):
    index.ranges = "ignored"
    index.add_wheel(RELEASE)
    second_is_waiting = threading.Event()
    index.faults = [None, None, lambda: second_is_waiting.wait(60)]
    first = start_fetch()
    assert "Downloading" in first.stderr.readline()
    second = start_fetch()
    assert "Waiting for another run" in second.stderr.readline()
    second_is_waiting.set()
    folders = [run.communicate()[0].splitlines()[-1] for run in (first, second)]
    assert (first.returncode, second.returncode) == (0, 0)
    assert len(index.files_requested()) == 3  # two tries at a range, and the download
    assert folders == [str(assert_fetches(RELEASE).header.parent)] * 2


def start_fetch(**options):
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([*FETCH, RELEASE], **pipes, **options)


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("how", ["SIGINT", "SIGKILL"])
def test_an_interrupted_run_leaves_the_cache_whole(index, cache, how):
    index.ranges = "ignored"
    index.add_wheel(RELEASE)
    interrupted = threading.Event()
    index.faults = [None, None, lambda: interrupted.wait(60)]
    # A test run in the background starts with Ctrl-C ignored.
    run = start_fetch(preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL))
    assert "Downloading" in run.stderr.readline()
    run.send_signal(getattr(signal, how))
    out, err = run.communicate()
    interrupted.set()
    assert run.returncode != 0
    assert out == ""
    assert "Traceback" not in err
    assert cached_files(cache) == []
    assert_fetches(RELEASE)
    assert list(cache.rglob("*.partial")) == []


@pytest.mark.parametrize("ranges", ["served", "ignored"])
def test_a_disk_without_room(index, cache, ranges):
    resource = pytest.importorskip("resource")
    index.ranges = ranges
    index.add_wheel(RELEASE)
    run = start_fetch(
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (40, 40)),
        env={**os.environ, "PYTHONDONTWRITEBYTECODE": "1"},
    )
    out, err = run.communicate()
    assert (run.returncode, out) == (2, "")
    assert f"error: cannot write to the cache in {cache}" in err
    assert cached_files(cache) == []
    assert_fetches(RELEASE)


@pytest.mark.parametrize("cuda", ["cu11", "cu12", "cu13"])
def test_a_403_for_an_absent_project_is_no_failure(index, capfd, cuda):
    index.absent_status = 403
    index.add_wheel(RELEASE, cuda=cuda)
    assert list_releases() == [RELEASE]
    assert_fetches("9")
    assert "403" not in capfd.readouterr().err


def test_a_403_for_every_project_is_reported(index):
    index.absent_status = 403
    with pytest.raises(CodegenError, match=r"403\. Check the user name"):
        resolve("9")


def test_another_failure_of_one_project_is_reported_and_hides_no_other(index, capfd):
    index.absent_status = 500
    index.add_wheel(RELEASE, cuda="cu13")
    assert_fetches("9")
    assert "answered 500" in capfd.readouterr().err
