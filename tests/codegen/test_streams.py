"""Every command's output, on streams that cannot spell a name or cannot take the bytes."""

import os
import subprocess
import sys

import pytest

from tests.codegen.generator_support import command, environment, tiny_header

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full and odd names")

# A redirected stream on Windows, and a folder named in Latin-1 on a UTF-8 system.
ODD_NAMES = pytest.mark.parametrize(
    ("name", "encoding"), [("проект", "cp1252"), (os.fsdecode(b"caf\xe9"), "utf-8")], ids=ascii
)


def call(*arguments, encoding="utf-8", stdout=subprocess.PIPE):
    variables = environment(PYTHONIOENCODING=encoding, PYTHONUNBUFFERED="")
    return subprocess.run(command(*arguments), env=variables, stdout=stdout, stderr=subprocess.PIPE)


@ODD_NAMES
def test_fetch_prints_a_path_that_opens(tmp_path, name, encoding):
    header = tiny_header(tmp_path / name)
    assert call("fetch", header, encoding=encoding).stdout == os.fsencode(header.parent) + b"\n"


@ODD_NAMES
def test_generate_escapes_a_name_that_it_cannot_spell(tmp_path, name, encoding):
    done = call("generate", tiny_header(tmp_path), "--out", tmp_path / name, encoding=encoding)
    assert (done.returncode, done.stderr) == (0, b"")
    assert name.encode("ascii", "backslashreplace") in done.stdout


@pytest.mark.parametrize("name", ["fetch", "model"])
def test_output_to_a_full_disk_is_a_failure(tmp_path, name):
    with open("/dev/full", "wb") as full:  # noqa: PTH123
        done = call(name, tiny_header(tmp_path), stdout=full)
    assert (done.returncode, done.stderr) == (2, b"error: [Errno 28] No space left on device\n")


def test_a_reader_that_has_left_is_no_traceback(tmp_path):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "wb") as pipe:
        done = call("fetch", tiny_header(tmp_path), stdout=pipe)
    assert (done.returncode, done.stderr) == (2, b"")
