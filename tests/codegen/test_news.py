"""The report of a new release, from an index on the loopback interface."""

import os
import subprocess
import sys

import pytest

from cudnn_codegen import _news
from cudnn_codegen._errors import CodegenError
from tests.codegen import sources_support as support
from tests.codegen.generator_support import ROOT, environment, tiny_header, written

cache, index = support.cache, support.index

OLD, NEW = "12.0.0.9", "12.0.0.10"


@pytest.fixture
def publish(index, tmp_path):
    def publish(release, declarations):
        files = {"nvidia/cudnn/include/cudnn.h": tiny_header(tmp_path, declarations).read_bytes()}
        index.add_file(support.wheel_name(release), support.zip_bytes(files))

    publish(OLD, "cudnnStatus_t cudnnBefore(void);")
    return publish


def command(pinned):
    arguments = [sys.executable, "-m", "cudnn_codegen._news", pinned]
    return subprocess.run(arguments, env=environment(), capture_output=True, text=True)


def test_a_new_release_is_reported_with_its_changes(publish):
    publish(NEW, "cudnnStatus_t cudnnAfter(void);")
    done = command(OLD)
    assert (done.returncode, done.stdout.splitlines()[0]) == (0, f"cuDNN {NEW} is out")
    assert all(each in done.stdout for each in ("cudnnBefore", "cudnnAfter", f"RELEASE={NEW}"))


def test_the_pinned_release_and_a_yanked_one_are_no_news(publish, index):
    index.add_wheel(NEW, yanked=True)
    assert _news.report(OLD) == ""


def test_a_release_that_cannot_be_read_is_still_reported(publish):
    publish(NEW, "#error no entry\n")
    assert "no entry" in _news.report(OLD)


def test_a_long_report_fits_an_issue(publish):
    publish(NEW, "".join(f"cudnnStatus_t cudnn{'Long' * 25}{n}(void);\n" for n in range(700)))
    report = _news.report(OLD)
    assert len(report) < 65_536
    assert report.endswith(f"`cudnn-gen diff {OLD} {NEW}`.\n")


def test_an_index_that_fails_is_not_taken_for_no_news(publish, index):
    index.login = "some:one"
    done = command(OLD)
    assert (done.returncode, done.stdout) == (2, "")
    assert "cannot list" in done.stderr


@pytest.mark.parametrize(("pinned", "message"), [(OLD, "on offer"), ("12", "not an exact")])
def test_an_empty_index_and_a_partial_pin_are_errors(index, pinned, message):
    with pytest.raises(CodegenError, match=message):
        _news.report(pinned)


@pytest.mark.skipif(os.name == "nt", reason="the workflow runs on Linux")
@pytest.mark.parametrize(
    ("report", "known", "filed"),
    [
        ("Title\n\nBody\n", "Title 2", "issue create --title Title --body-file -\nBody\n"),
        ("Title\n\nBody\n", "Other\nTitle", ""),
        ("", "", ""),
    ],
)
def test_each_report_is_filed_once(tmp_path, report, known, filed):
    gh = '#!/bin/sh\nif [ "$2" = list ]; then echo "$KNOWN"; else echo "$@"; cat; fi\n'
    written(tmp_path / "gh", gh).chmod(0o755)
    output = subprocess.check_output(
        [ROOT / ".github/file-report", written(tmp_path / "news.md", report)],
        env=environment(PATH=f"{tmp_path}:{os.defpath}", KNOWN=known),
        text=True,
    )
    assert output == filed
