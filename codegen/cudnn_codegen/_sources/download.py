"""Whole downloads, which carry on where a broken connection left off."""

import hashlib
import io
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, TYPE_CHECKING

import requests

from .._errors import CodegenError
from . import limits
from .messages import progress_bar
from .network import BrokenAnswerError, Client
from .package import Package

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_CHUNK = 2**18


@contextmanager
def open_download(client: Client, package: Package) -> Iterator[io.BufferedReader]:
    """The package's bytes as they arrive. Reading to the end also checks its hash."""
    with ExitStack() as stack:
        stream = stack.enter_context(_Download(client, package))
        stream.report = stack.enter_context(progress_bar(package.filename, stream.start()))
        yield io.BufferedReader(stream, _CHUNK)


def download(client: Client, package: Package, file: IO[bytes]) -> None:
    with open_download(client, package) as stream:
        shutil.copyfileobj(stream, file, _CHUNK)


class _Download(io.RawIOBase):
    def __init__(self, client: Client, package: Package) -> None:
        self._client = client
        self._package = package
        self._response: requests.Response | None = None
        self._received = 0
        self._hash = hashlib.sha256()
        self.report: Callable[[int], None] = lambda received: None

    def start(self) -> int | None:
        """Connects, and returns the size if the server states it."""
        self._response = self._client.retry(self._package.url, self._connect)
        size: int | None = self._response.raw.length_remaining
        limits.DOWNLOAD_SIZE.check(size or 0, self._package.filename)
        return size

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer)
        data = self._client.retry(self._package.url, lambda: self._receive(len(view)))
        view[: len(data)] = data
        self._received += len(data)
        self._hash.update(data)
        self.report(self._received)
        limits.DOWNLOAD_SIZE.check(self._received, self._package.filename)
        expected = self._package.sha256
        if not data and expected and self._hash.hexdigest() != expected.lower():
            raise CodegenError(
                f"{self._package.filename} does not have the SHA-256 hash that its index states. "
                "Try again; if that fails too, the index or a proxy holds a damaged copy."
            )
        return len(data)

    def close(self) -> None:
        if self._response is not None:
            self._response.close()
        super().close()

    def _receive(self, most: int) -> bytes:
        response, self._response = self._response or self._connect(), None
        try:
            data: bytes = response.raw.read(most)
        except BaseException:
            response.close()
            raise
        self._response = response
        return data

    def _connect(self) -> requests.Response:
        """A response whose next byte is the first one not yet received."""
        headers = {"Range": f"bytes={self._received}-"} if self._received else {}
        response = self._client.open(self._package.url, headers)
        try:
            if response.status_code != 206:
                _skip(response, self._received)
            elif not response.headers.get("Content-Range", "").startswith(
                f"bytes {self._received}-"
            ):
                raise BrokenAnswerError
        except BaseException:
            response.close()
            raise
        return response


def _skip(response: requests.Response, count: int) -> None:
    while count:
        if not (data := response.raw.read(min(count, _CHUNK))):
            raise BrokenAnswerError
        count -= len(data)
