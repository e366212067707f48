"""Headers, folders, archives and installs on disk."""

import bz2
import gzip
import io
import lzma
import os
import tarfile
import zipfile
from contextlib import suppress

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st
from typer.testing import CliRunner

from cudnn_codegen._cli import app
from cudnn_codegen._errors import CodegenError
from cudnn_codegen._sources import Source, archives, limits, resolve
from tests.codegen import sources_support as support
from tests.codegen.sources_support import (
    headers_beside,
    invented_headers,
    tar_bytes,
    under,
    write_files,
    zip_bytes,
)

cache = support.cache
pytestmark = pytest.mark.usefixtures("cache")

HEADERS = invented_headers()
INSTALL = {"cuda/lib/libcudnn.so": b"x" * 999, **under("cuda/include", HEADERS)}
CONDA_PAYLOAD = zstandard.compress(tar_bytes(under("include", HEADERS)))
ARCHIVES = {
    "a.whl": zip_bytes(under("nvidia/cudnn/include", HEADERS)),
    "windows.zip": zip_bytes({name.replace("/", "\\"): data for name, data in INSTALL.items()}),
    "a.tar": tar_bytes(INSTALL),
    "a.tgz": tar_bytes(INSTALL, "gz"),
    "a.tar.bz2": tar_bytes(INSTALL, "bz2"),
    "a.tar.xz": tar_bytes(INSTALL, "xz"),
    "renamed (1)": tar_bytes(INSTALL, "xz"),
    "a.conda": zip_bytes({"metadata.json": b"{}", "pkg-a.tar.zst": CONDA_PAYLOAD}),
}


def suffixed(major):
    headers = invented_headers(f"{major}.0")
    return {name.replace(".h", f"_v{major}.h"): data for name, data in headers.items()}


@pytest.fixture
def resolve_file(tmp_path):
    def write_and_resolve(data, name="archive"):
        return resolve(str(write_files(tmp_path, {name: data}) / name))

    return write_and_resolve


@pytest.mark.parametrize(
    "include",
    [
        ".",
        "include",
        "include/12.6",
        "usr/include/x86_64-linux-gnu",
        "Library/include",
        "targets/x86_64-linux/include",
        "lib/python3.12/site-packages/nvidia/cudnn/include",
        "v9.1/include/12.6",
    ],
)
def test_install_folders(tmp_path, include):
    root = write_files(tmp_path / "Program Files [é]", under(include, HEADERS))
    assert resolve(str(root)) == Source(header=root / include / "cudnn.h")


def test_suffixed_copies(tmp_path):
    write_files(tmp_path, {**suffixed(9), **suffixed(10)})
    assert resolve(str(tmp_path)).header.name == "cudnn_v10.h"
    assert resolve(str(tmp_path / "cudnn_v9.h")).header.name == "cudnn_v9.h"
    write_files(tmp_path, HEADERS)
    assert resolve(str(tmp_path)).header.name == "cudnn.h"


def test_copies_must_agree(tmp_path, resolve_file):
    same = {**under("include/11.8", HEADERS), **under("include/12.6", HEADERS)}
    assert headers_beside(resolve(str(write_files(tmp_path, same))).header) == HEADERS
    assert headers_beside(resolve_file(zip_bytes(same)).header) == HEADERS
    mixed = {**same, **under("include/12.6", invented_headers("8.9"))}
    with pytest.raises(CodegenError, match=r"(?s)different cuDNN headers.*11\.8.*12\.6"):
        resolve(str(write_files(tmp_path, mixed)))
    with pytest.raises(CodegenError, match=r"different cuDNN headers.*11\.8.*12\.6"):
        resolve_file(zip_bytes(mixed))


@pytest.mark.parametrize("name", ["model.JSON", "model"])
def test_models(tmp_path, resolve_file, name):
    assert resolve_file(b' {"format": 1}', name) == Source(model=tmp_path / name)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("", "not a source"),
        ("instaled", "Did you mean installed"),
        ("9.x", "not a release, and no such path"),
        ("~no-such-user/x", "no such path"),
        ("x" * 5000, "cannot read|no such path"),
        (".", "holds no cudnn.h"),
        (os.devnull, "not a regular file"),
        ("file:///cudnn.whl", "is a URL"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_sources(tmp_path, monkeypatch, source, message):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(CodegenError, match=message):
        resolve(source)


@pytest.mark.parametrize("name", ARCHIVES)
def test_archives(resolve_file, cache, name):
    found = resolve_file(ARCHIVES[name], name)
    assert found.header.is_relative_to(cache)
    assert headers_beside(found.header) == HEADERS


@pytest.mark.parametrize("name", ARCHIVES)
def test_an_archive_cut_short_is_refused(resolve_file, name):
    data = ARCHIVES[name]
    with pytest.raises(CodegenError, match="cut short"):
        resolve_file(data[: 3072 if name == "a.tar" else len(data) - 5])  # between two headers


@pytest.mark.parametrize("codec", [gzip, bz2, lzma, zstandard], ids=lambda each: each.__name__)
def test_a_tar_compressed_in_parts(resolve_file, codec):
    """Parallel compressors write several streams, one after another."""
    data = ARCHIVES["a.tar"]
    found = resolve_file(codec.compress(data[:700]) + codec.compress(data[700:]))
    assert headers_beside(found.header) == HEADERS


@pytest.mark.parametrize("form", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_a_tar_with_long_names_and_hard_links(tmp_path, form):
    folder = write_files(tmp_path / "files", suffixed(9))
    for file in list(folder.iterdir()):
        os.link(file, str(file).replace("_v9.h", ".h"))
    with tarfile.open(tmp_path / "a.tar", "w", format=form) as archive:
        archive.add(folder, "é" * 150)
    assert headers_beside(resolve(str(tmp_path / "a.tar")).header) == headers_beside(folder / "x")


@pytest.mark.parametrize("offset", [1536, 2560])
def test_a_damaged_member_is_not_taken_for_the_end_of_a_tar(resolve_file, offset):
    data = bytearray(ARCHIVES["a.tar"])
    assert data[offset:].startswith(b"cuda/include/")
    data[offset] ^= 1
    with pytest.raises(CodegenError, match="damaged"):
        resolve_file(data)


def test_a_tar_cut_anywhere_before_its_end_mark_is_refused():
    for size in range(0, 4096, 128):
        with pytest.raises(CodegenError, match="cut short"):
            archives.headers_of_tar(io.BufferedReader(io.BytesIO(ARCHIVES["a.tar"][:size])), "a")


@pytest.mark.parametrize("compression", ["gz", "xz"])
def test_a_conda_package_is_read_no_further_than_its_last_header(resolve_file, compression):
    files = {"info/files": "\n".join(HEADERS).encode(), **HEADERS, "a.so": support.BALLAST[:3000]}
    assert headers_beside(resolve_file(tar_bytes(files, compression)[:-999]).header) == HEADERS


def test_only_what_a_tar_puts_in_memory_counts_as_read(resolve_file, monkeypatch):
    monkeypatch.setattr(limits, "TAR_READ_SIZE", limits.Limit("names", 1, "MiB"))
    large = tar_bytes({"a.so": bytes(2**21), **HEADERS, "b.so": bytes(2**21)}) + bytes(2**21)
    assert headers_beside(resolve_file(large).header) == HEADERS
    with pytest.raises(CodegenError, match="1 MiB for names"):
        resolve_file(tar_bytes({**HEADERS, **{c * 2**18: b"" for c in "abcde"}}, "gz"))


def test_padding_counts_towards_the_unpacked_size(resolve_file, monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_SIZE", limits.Limit("all", 1, "MiB"))
    with pytest.raises(CodegenError, match="1 MiB for all"):
        resolve_file(gzip.compress(ARCHIVES["a.tar"] + bytes(2**21)))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "not a header, an archive or a model"),
        (zip_bytes({"lib/libcudnn.so": b""}), "holds no cudnn.h"),
        (tar_bytes({"cudnn.h": "cudnn.h"}), "holds no cudnn.h"),
        (zip_bytes(HEADERS, zipfile.ZIP_BZIP2), "stored or deflated"),
    ],
    ids=["empty", "no headers", "link loop", "bzip2 zip"],
)
def test_unusable_files(resolve_file, data, message):
    with pytest.raises(CodegenError, match=message):
        resolve_file(data)


def test_a_replaced_archive_is_read_again(resolve_file):
    resolve_file(ARCHIVES["a.whl"])
    other = invented_headers("8.9")
    assert headers_beside(resolve_file(zip_bytes(other)).header) == other


def test_links_are_followed_inside_the_archive_only(tmp_path, resolve_file):
    write_files(tmp_path, {"private.h": b"private"})
    links = {"include/cudnn.h": "arch/cudnn_v9.h", "include/cudnn_x.h": str(tmp_path / "private.h")}
    found = resolve_file(tar_bytes({**links, **under("include/arch", suffixed(9))}))
    assert headers_beside(found.header) == {"cudnn.h": HEADERS["cudnn.h"]}
    assert not found.header.is_symlink()


@pytest.mark.parametrize("pack", [tar_bytes, zip_bytes])
@pytest.mark.parametrize("folder", ["../../../..", "..\\..", "{tmp}/out"])
def test_members_stay_in_their_folder(tmp_path, cache, resolve_file, pack, folder):
    found = resolve_file(pack(under(folder.format(tmp=tmp_path), HEADERS)))
    assert found.header.is_relative_to(cache)
    assert {file.parent for file in tmp_path.rglob("*.h")} == {found.header.parent}


def tar_that_claims(name, size, kind=tarfile.REGTYPE):
    member = tarfile.TarInfo(name)
    member.size, member.type = size, kind
    return member.tobuf(tarfile.GNU_FORMAT)


@pytest.mark.parametrize(
    ("make", "limit"),
    [
        (lambda: zip_bytes({"cudnn.h": bytes(2**24 + 1)}), "16 MiB"),
        (lambda: zip_bytes({f"cudnn{n}.h": bytes(2**24) for n in range(5)}), "64 MiB"),
        (lambda: zip_bytes({f"cudnn{n}.h": b"" for n in range(1001)}), "1,000"),
        (lambda: tar_that_claims("cudnn.h", 2**40), "16 MiB"),
        (lambda: tar_that_claims("libcudnn.so", 2**40), "32 GiB"),
        (lambda: tar_that_claims("name", 2**40, tarfile.GNUTYPE_LONGNAME), "256 MiB|cut short"),
    ],
)
def test_limits(resolve_file, make, limit):
    with pytest.raises(CodegenError, match=limit):
        resolve_file(make())


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.sampled_from(sorted(ARCHIVES)),
    st.lists(st.tuples(st.integers(0, 4095), st.integers(0, 255)), min_size=1, max_size=4),
)
def test_damage_gives_an_error_or_the_right_headers(name, changes):
    data = bytearray(ARCHIVES[name])
    for offset, value in changes:
        data[offset % len(data)] = value
    read = archives.headers_of_zip if data.startswith(b"PK") else archives.headers_of_tar
    with suppress(CodegenError):
        found = read(io.BufferedReader(io.BytesIO(data)), name)._include_folder()
        # A plain tar has no checksum of its contents, and a zip none of its list of names.
        assert name == "a.tar" or all(HEADERS[key] == found[key] for key in found.keys() & HEADERS)


def test_fetch_prints_the_include_folder(tmp_path):
    write_files(tmp_path, {**INSTALL, "model.json": b"{}"})
    result = CliRunner().invoke(app, ["fetch", str(tmp_path / "cuda")])
    assert (result.exit_code, result.stdout) == (0, f"{tmp_path / 'cuda' / 'include'}\n")
    result = CliRunner().invoke(app, ["fetch", str(tmp_path / "model.json")])
    assert "has no headers" in str(result.exception)
