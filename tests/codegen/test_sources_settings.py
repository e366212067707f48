"""Fetches follow the user's pip and conda settings, and keep their secrets."""

import ast
import shutil
import ssl
import subprocess
import sys
import threading
import traceback

import pytest
import requests.certs

from cudnn_codegen._errors import CodegenError
from cudnn_codegen._sources import list_releases, resolve
from cudnn_codegen._sources.messages import redact
from cudnn_codegen._sources.pip_settings import read_pip_settings
from tests.codegen import sources_support as support
from tests.codegen.generator_support import command
from tests.codegen.sources_support import Index, headers_beside, invented_headers, write_files

cache, index = support.cache, support.index

RELEASE = "9.1.0.70"


def assert_fetches():
    assert headers_beside(resolve("9").header) == invented_headers(RELEASE)


@pytest.fixture
def other():
    server = Index()
    yield server
    server.stop()


@pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's configuration folders")
@pytest.mark.parametrize("with_chosen_file", [False, True])
def test_files_are_merged_as_pip_merges_them(index, tmp_path, monkeypatch, with_chosen_file):
    pytest.importorskip("pip")
    files = {
        "xdg/pip/pip.conf": b"[global]\nretries=1\ntimeout=1\nproxy=http://127.0.0.1:1",
        "home/.pip/pip.conf": b"[global]\nretries=2\n[install]\ntimeout=2",
        "home/.config/pip/pip.conf": b"[global]\ntimeout=3\nextra_index_url=\n  a\n  b%20c",
        "chosen": b"[global]\nretries=4\nindex-url=lost\nno-index=yes\ntrusted-host=x y",
    }
    write_files(tmp_path, files)
    monkeypatch.setenv("XDG_CONFIG_DIRS", str(tmp_path / "xdg"))
    monkeypatch.delenv("PIP_RETRIES")
    monkeypatch.delenv("PIP_CONFIG_FILE")
    if with_chosen_file:
        monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "chosen"))
    script = (
        "from pip._internal.commands import create_command;"
        "o, _ = create_command('install').parse_args([]);"
        "print((o.index_url, o.extra_index_urls, o.no_index, o.proxy, o.trusted_hosts,"
        " o.retries, o.timeout))"
    )
    expected = ast.literal_eval(subprocess.check_output([sys.executable, "-c", script], text=True))
    ours = read_pip_settings()
    assert expected == (
        ours.index_url,
        list(ours.extra_index_urls),
        ours.no_index,
        ours.proxy,
        list(ours.trusted_hosts),
        ours.retries,
        ours.timeout,
    )


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("PIP_RETRIES", "many", "retries setting"),
        ("PIP_DEFAULT_TIMEOUT", "nan", "timeout setting"),
        ("PIP_CERT", "no-such.pem", "cert setting names no-such.pem"),
        ("PIP_INDEX_URL", "http://[broken", "not a package index"),
    ],
)
def test_a_bad_setting_is_named(index, monkeypatch, name, value, message):
    monkeypatch.setenv(name, value)
    with pytest.raises(CodegenError, match=message):
        resolve("9")


def test_a_bad_file_is_named_but_not_quoted(index, tmp_path, monkeypatch):
    write_files(tmp_path, {"pip.conf": b"index-url = me:hunter2@", "condarc": b"[me:hunter2@"})
    with pytest.raises(CodegenError, match="condarc is not a valid") as conda:
        resolve("7")
    monkeypatch.setenv("PIP_CONFIG_FILE", str(tmp_path / "pip.conf"))
    with pytest.raises(CodegenError, match=r"pip\.conf is not a valid") as pip:
        resolve("9")
    assert "hunter2" not in f"{conda.value}{pip.value}"


def test_an_extra_index_serves_while_the_first_is_down(index, other, monkeypatch, capsys):
    other.add_wheel(RELEASE)
    index.stop()
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", f"{other.url}/simple/")
    assert_fetches()
    assert f"warning: cannot get {index.url}" in capsys.readouterr().err


@pytest.mark.parametrize("setting", ["PIP_FIND_LINKS", "PIP_INDEX_URL"])
def test_wheels_on_disk(index, tmp_path, monkeypatch, setting):
    name = support.wheel_name(RELEASE)
    page = f'<a href="../{name}">x</a>'.encode()
    files = {name: support.wheel_bytes(RELEASE), "nvidia-cudnn-cu12/index.html": page}
    folder = write_files(tmp_path / "my wheels é", files)
    monkeypatch.setenv(setting, folder.as_uri())
    monkeypatch.setenv("PIP_NO_INDEX", str(setting == "PIP_FIND_LINKS"))
    assert_fetches()
    assert index.requests == []


@pytest.mark.parametrize("setting", ["PIP_PROXY", "http_proxy"])
def test_proxy(index, other, monkeypatch, setting):
    other.add_wheel(RELEASE)
    other.add_conda("7.6.5.32", "a", b"")
    monkeypatch.setenv("http_proxy", index.url)  # pip's own setting wins over this
    monkeypatch.setenv(setting, other.url)
    assert_fetches()
    assert list_releases() == ["7.6.5.32", RELEASE]
    assert index.requests == []
    assert all(path.startswith(index.url) for path in other.requests)


def test_the_proxy_setting_holds_after_a_redirect(index, other, monkeypatch):
    other.add_wheel(RELEASE)
    other.moved_to = index.url.replace("127.0.0.1", "localhost")
    monkeypatch.setenv("http_proxy", index.url)
    monkeypatch.setenv("no_proxy", "localhost")
    monkeypatch.setenv("PIP_PROXY", other.address)
    assert_fetches()
    assert index.requests == []


@pytest.mark.parametrize(
    ("trusted", "is_used"),
    [
        ("Mirror.invalid", True),
        ("https://a.invalid:1 b.invalid:port mirror.invalid:81", True),
        ("mirror.invalid:82", False),
        ("", False),
    ],
)
def test_plain_http_needs_a_trusted_host(index, monkeypatch, trusted, is_used):
    """The index answers as the proxy, so the name is never looked up."""
    index.add_wheel(RELEASE)
    monkeypatch.setenv("PIP_PROXY", index.url)
    monkeypatch.setenv("PIP_INDEX_URL", "http://mirror.invalid:81/simple")
    monkeypatch.setenv("PIP_TRUSTED_HOST", trusted)
    if is_used:
        assert_fetches()
    else:
        run = subprocess.run(command("fetch", "9"), capture_output=True, text=True)
        assert (run.returncode, index.requests) == (2, [])
        assert "add its host to pip's trusted-host" in run.stderr
        assert run.stderr.count("mirror.invalid") == 1


@pytest.mark.parametrize("place", ["folder", "wheel", "page", "pages", "wheel's URL", "page's URL"])
def test_each_kind_of_find_links(index, tmp_path, monkeypatch, place):
    name = index.add_wheel(RELEASE)
    index.json_pages, index.html_type = False, "binary/octet-stream"  # as a storage bucket has it
    page = f'<a href="{index.url}/files/{name}">é</a>'.encode()
    write_files(tmp_path, {f"folder/{name}": index.files[name], "pages/links.htm": page})
    (tmp_path / "folder" / support.wheel_name("9.2.0.1")).mkdir()
    places = {
        "folder": "~/../folder",
        "wheel": f"folder/{name}",
        "page": "pages/links.htm",
        "pages": "pages",
        "wheel's URL": f"{index.url}/files/{name}",
        "page's URL": f"{index.url}/simple/nvidia-cudnn-cu12/",
    }
    (tmp_path / "home").mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", f"absent {places[place]}")
    assert_fetches()


def test_the_timeout_setting(index, monkeypatch):
    index.add_wheel(RELEASE)
    gave_up = threading.Event()
    index.faults = [lambda: gave_up.wait(10)]
    monkeypatch.setenv("PIP_TIMEOUT", "0.5")
    with pytest.raises(CodegenError, match="took too long"):
        resolve(RELEASE)
    gave_up.set()


@pytest.mark.parametrize(("status", "tries"), [(503, 3), (429, 3), (403, 1)])
def test_the_retries_setting(index, monkeypatch, status, tries):
    index.add_wheel(RELEASE)
    index.faults = [status] * 99
    monkeypatch.setenv("PIP_RETRIES", "2")
    with pytest.raises(CodegenError, match=f"answered {status}"):
        resolve(RELEASE)
    assert len(index.files_requested()) == tries


def test_conda_channel_alias(index, tmp_path):
    index.add_conda("7.6.5.32", "a", b"")
    write_files(tmp_path, {"condarc": f"channel_alias: {index.url}/mirror/".encode()})
    assert list_releases() == ["7.6.5.32"]
    assert "/mirror/conda-forge/linux-64/repodata.json" in index.requests


def test_conda_mirror_with_credentials(index, tmp_path, monkeypatch):
    index.add_conda("7.6.5.32", "a", support.tar_bytes(invented_headers("7.6.5.32"), "bz2"))
    index.login = "me:word"
    monkeypatch.setenv("WORD", "word")
    write_files(tmp_path, {"condarc": f"channel_alias: http://me:$WORD@{index.address}".encode()})
    assert headers_beside(resolve("7").header) == invented_headers("7.6.5.32")


@pytest.mark.parametrize("place", ["url", "netrc"])
def test_credentials(index, tmp_path, monkeypatch, place):
    index.add_wheel(RELEASE)
    index.login = "me:p@ss"
    if place == "url":
        monkeypatch.setenv("PIP_INDEX_URL", f"http://me:p%40ss@{index.address}/simple")
    else:
        write_files(tmp_path, {"home/.netrc": b"machine 127.0.0.1 login me password p@ss"})
        (tmp_path / "home/.netrc").chmod(0o600)
    assert_fetches()


@pytest.mark.parametrize("source", ["9", "7"])
@pytest.mark.parametrize("is_up", [True, False])
def test_errors_hold_no_password(index, tmp_path, monkeypatch, capfd, caplog, source, is_up):
    index.login = "me:right"
    if not is_up:
        index.stop()
    server = f"http://me:hunter2@{index.address}"
    monkeypatch.setenv("PIP_INDEX_URL", f"{server}/simple")
    write_files(tmp_path, {"condarc": f"channel_alias: {server}".encode()})
    with pytest.raises(CodegenError, match=index.address) as caught:
        resolve(source)
    shown = [*traceback.format_exception(caught.value), *capfd.readouterr(), caplog.text]
    assert "hunter2" not in "".join(shown)
    assert ("401. Check the user name" in str(caught.value)) == (is_up and source == "9")


@pytest.mark.parametrize(
    "url",
    [
        "https://SECRET@host/a",
        "https://me:SECRET/#@SECRET@host/a",
        "https://host/a?token=SECRET",
        "https://host/t/SECRET/a",
        "me:SECRET@host/a",
    ],
)
def test_redact(url):
    assert "SECRET" not in redact(url)
    assert "host/" in redact(url)


@pytest.fixture(scope="module")
def certificate(tmp_path_factory):
    """A self-signed certificate for the loopback address, with its key."""
    if not shutil.which("openssl"):
        pytest.skip("needs openssl")
    folder = tmp_path_factory.mktemp("tls")
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 2 "
        "-subj /CN=test -addext subjectAltName=IP:127.0.0.1 -keyout key -out cert"
    )
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
    (folder / "both.pem").write_text((folder / "cert").read_text() + (folder / "key").read_text())
    return str(folder / "both.pem")


@pytest.mark.parametrize(
    "cure", ["PIP_CERT", "PIP_TRUSTED_HOST", "PIP_CLIENT_CERT", "REQUESTS_CA_BUNDLE"]
)
@pytest.mark.filterwarnings("error::urllib3.exceptions.InsecureRequestWarning")
@pytest.mark.parametrize("bundle", ["", requests.certs.where()], ids=["alone", "with a bundle"])
def test_certificates(index, certificate, monkeypatch, cure, bundle):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", bundle)  # pip's settings win over it
    monkeypatch.delenv("CURL_CA_BUNDLE", raising=False)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate)
    if cure == "PIP_CLIENT_CERT":
        context.load_verify_locations(certificate)
        context.verify_mode = ssl.CERT_REQUIRED
        monkeypatch.setenv("PIP_CERT", certificate)
    server = Index(context)
    try:
        server.add_wheel(RELEASE)
        monkeypatch.setenv("PIP_INDEX_URL", f"{server.url}/simple")
        with pytest.raises(CodegenError, match=r"TLS handshake|connection failed"):
            resolve("9")
        monkeypatch.setenv(cure, server.address if cure == "PIP_TRUSTED_HOST" else certificate)
        assert_fetches()
    finally:
        server.stop()
