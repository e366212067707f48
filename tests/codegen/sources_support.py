"""Invented packages, and a package index on the loopback interface to serve them."""

import base64
import hashlib
import io
import json
import os
import random
import re
import tarfile
import threading
import zipfile
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

import pytest

# Stands for a library: it does not compress, and a ranged read must not fetch it.
BALLAST = random.Random(0).randbytes(1_500_000)


def invented_headers(release="9.1.0.70"):
    return {
        "cudnn.h": b'#include "cudnn_version.h"\nint cudnnInvented(void);\n',
        "cudnn_version.h": f"#define CUDNN_MAJOR {release.split('.')[0]} // {release}\n".encode(),
    }


def under(folder, files):
    return {f"{folder}/{name}": data for name, data in files.items()}


def write_files(root, files):
    for name, data in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_bytes(data)
    return root


def headers_beside(header):
    return {file.name: file.read_bytes() for file in header.parent.glob("*.h")}


def zip_bytes(files, compression=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return buffer.getvalue()


def tar_bytes(files, compression=""):
    """A value that is text makes a symbolic link."""
    buffer = io.BytesIO()
    options = {"compresslevel": 1} if compression == "bz2" else {}
    with tarfile.open(fileobj=buffer, mode=f"w:{compression}", **options) as archive:
        for name, data in files.items():
            member = tarfile.TarInfo(name)
            if isinstance(data, str):
                member.type, member.linkname, data = tarfile.SYMTYPE, data, b""
            member.size = len(data)
            archive.addfile(member, io.BytesIO(data))
    return buffer.getvalue()


def wheel_bytes(release):
    files = under("nvidia/cudnn/include", invented_headers(release))
    return zip_bytes({**files, "nvidia/cudnn/lib/libcudnn.so.9": BALLAST}, zipfile.ZIP_STORED)


def wheel_name(release, cuda="cu12", platform="manylinux1_x86_64"):
    return f"nvidia_cudnn_{cuda}-{release}-py3-none-{platform}.whl"


class Index(ThreadingHTTPServer):
    """A package index and a conda channel. It also answers as a proxy, from its own files."""

    def __init__(self, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.address = f"127.0.0.1:{self.server_port}"
        self.url = f"{'https' if tls else 'http'}://{self.address}"
        self.files = {}
        self.hashes = {}
        self.yanked = set()
        self.conda_builds = {}
        self.json_pages = True
        self.html_type = "text/html"
        self.moved_to = None  # the server that each request is redirected to
        self.ranges = "served"  # or "ignored", "refused", "not from the end"
        self.login = None
        self.absent_status = 404  # for the page of a project that has no files
        self.faults = []  # one for each coming request of a file: a status, "cut" or a function
        self.requests = []
        self.bytes_sent = 0
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def stop(self):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """Clients hang up on purpose here."""

    def add_file(self, name, data):
        self.files[name] = data
        self.hashes[name] = hashlib.sha256(data).hexdigest()

    def add_wheel(self, release, *, yanked=False, **tags):
        name = wheel_name(release, **tags)
        self.add_file(name, wheel_bytes(release))
        if yanked:
            self.yanked.add(name)
        return name

    def add_conda(self, release, build, data):
        name = f"cudnn-{release}-{build}.tar.bz2"
        self.add_file(name, data)
        record = {"name": "cudnn", "version": release, "build": build, "build_number": 0}
        self.conda_builds[name] = {**record, "size": len(data), "sha256": self.hashes[name]}
        return name

    def files_requested(self):
        return [name for path in self.requests if (name := Path(path).name) in self.files]


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *arguments):
        pass

    def do_HEAD(self):
        self._answer(404)

    def do_GET(self):
        index = self.server
        index.requests.append(self.path)
        path = Path(urlsplit(self.path).path)
        login = base64.b64decode(self.headers.get("Authorization", "").removeprefix("Basic "))
        if index.login and login.decode() != index.login:
            self._answer(401)
        elif index.moved_to and not self.path.startswith(index.moved_to):
            self._answer(302, headers={"Location": f"{index.moved_to}{urlsplit(self.path).path}"})
        elif path.parent.name == "simple":
            self._page(path.name.replace("-", "_"))
        elif path.name == "repodata.json":
            self._answer(200, json.dumps({"packages": index.conda_builds}).encode())
        elif path.name in index.files:
            self._file(index.files[path.name])
        else:
            self._answer(404)

    def _page(self, project):
        index = self.server
        names = [name for name in index.files if name.startswith(project)]
        if not names:
            self._answer(index.absent_status)
        elif index.json_pages:
            files = [
                {
                    "url": f"../../files/{name}",
                    "hashes": {"sha256": index.hashes[name]},
                    "yanked": name in index.yanked,
                }
                for name in names
            ]
            kind = {"Content-Type": "application/vnd.pypi.simple.v1+json"}
            self._answer(200, json.dumps({"files": files}).encode(), kind)
        else:
            marks = dict.fromkeys(index.yanked, ' data-yanked=""')
            anchors = "".join(
                f'<a href="/files/{name}#sha256={index.hashes[name]}"{marks.get(name, "")}>x</a>'
                for name in names
            )
            self._answer(200, anchors.encode(), {"Content-Type": index.html_type})

    def _file(self, data):
        index = self.server
        fault = index.faults.pop(0) if index.faults else None
        wanted = re.fullmatch(r"bytes=(\d*)-(\d*)", self.headers.get("Range", ""))
        if isinstance(fault, int):
            self._answer(fault)
        elif not wanted or index.ranges == "ignored":
            self._answer(200, data, fault=fault)
        elif index.ranges == "refused" or (index.ranges == "not from the end" and not wanted[1]):
            self._answer(501)
        else:
            first = int(wanted[1]) if wanted[1] else max(len(data) - int(wanted[2]), 0)
            last = int(wanted[2]) if wanted[1] and wanted[2] else len(data) - 1
            stated = {"Content-Range": f"bytes {first}-{last}/{len(data)}"}  # no Accept-Ranges
            self._answer(206, data[first : last + 1], stated, fault)

    def _answer(self, status, body=b"", headers=None, fault=None):
        self.send_response(status)
        for name, value in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(name, value)
        self.end_headers()
        self.server.bytes_sent += len(body)
        half = len(body) // 2
        with suppress(OSError):
            self.wfile.write(body[:half])
            if callable(fault):
                fault()
            if fault != "cut":
                self.wfile.write(body[half:])


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty cache."""
    monkeypatch.setenv("CUDNN_GEN_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def index(cache, tmp_path, monkeypatch):
    """An empty index, which pip's and conda's settings name as the only place to look."""
    server = Index()
    for name in os.environ.copy():
        if re.fullmatch(r"(PIP_|CONDA|MAMBA|XDG_|NETRC).*|.*_PROXY", name.upper()):
            monkeypatch.delenv(name)
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "home"))
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_INDEX_URL", f"{server.url}/simple")
    monkeypatch.setenv("PIP_RETRIES", "0")
    condarc = {"condarc": f"custom_channels: {{conda-forge: '{server.url}'}}".encode()}
    monkeypatch.setenv("CONDARC", str(write_files(tmp_path, condarc) / "condarc"))
    yield server
    server.stop()
