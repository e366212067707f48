"""Gets the headers out of a package, moving as few bytes as its server allows."""

import io
import re
import tempfile
from typing import Any

import remotezip
import requests
from unearth import Link

from . import archives
from .cache import cache_dir
from .download import download, open_download
from .headers import Headers
from .network import BrokenAnswerError, Client
from .package import Package

# How servers that serve whole files only, or no range from the end, can answer a range.
_RANGE_REFUSALS = {400, 405, 416, 501}
_CONTENT_RANGE = re.compile(r"bytes ([0-9]+)-([0-9]+)/([0-9]+)")
# A range is held in memory. For a larger member, the whole file goes to disk.
_LARGEST_RANGE = 2**25


def headers_of_package(client: Client, package: Package) -> Headers:
    link = Link(package.url)
    if link.is_file:
        return archives.headers_of_file(link.file_path)
    if package.filename.endswith(".tar.bz2"):
        with open_download(client, package) as stream:
            return archives.headers_of_tar(stream, package.filename)
    for from_end in (True, False):
        try:
            return _read_ranges(client, package, from_end)
        except _RangesRefusedError:
            continue
    # Not in the system's temporary folder, which is often small and held in memory.
    with tempfile.TemporaryFile(dir=cache_dir()) as file:
        download(client, package, file)
        return archives.headers_of_zip(file, package.filename)


class _RangesRefusedError(Exception):
    pass


class _Fetcher(remotezip.RemoteFetcher):  # type: ignore[misc]
    """Reads each range whole and retries it, so that the zip reader never sees half of one."""

    def __init__(self, client: Client, url: str, from_end: bool) -> None:
        super().__init__(url)
        self._client = client
        self._from_end = from_end

    def fetch(self, data_range: tuple[int, int | None], stream: bool = False) -> Any:
        first, last = data_range
        if first < 0 and not self._from_end:
            _, size, _ = self._client.retry(self._url, lambda: self._get(0, 0))
            first, last = max(size + first, 0), size - 1
        first, _, data = self._client.retry(self._url, lambda: self._get(first, last))
        return remotezip.PartialBuffer(io.BytesIO(data), first, len(data), stream=False)

    def _get(self, first: int, last: int | None) -> tuple[int, int, bytes]:
        """The offset of the bytes, the size of the file, and the bytes."""
        try:
            response = self._client.open(self._url, {"Range": self.build_range_header(first, last)})
        except requests.HTTPError as error:
            if error.response is not None and error.response.status_code in _RANGE_REFUSALS:
                raise _RangesRefusedError from None
            raise
        with response:
            stated = _CONTENT_RANGE.fullmatch(response.headers.get("Content-Range", ""))
            if response.status_code != 206 or not stated:
                raise _RangesRefusedError
            start, end, size = map(int, stated.groups())
            expected = (max(size + first, 0), size - 1) if last is None else (first, last)
            if (start, end) != expected or end >= size or not 0 <= end - start < _LARGEST_RANGE:
                raise _RangesRefusedError
            data = response.raw.read(end - start + 1)
        if len(data) != end - start + 1:
            raise BrokenAnswerError
        return start, size, data


def _read_ranges(client: Client, package: Package, from_end: bool) -> Headers:
    fetcher = _Fetcher(client, package.url, from_end)
    with (
        archives.reading(package.filename, remotezip.RemoteZipError),
        remotezip.RemoteZip(package.url, fetcher=lambda *_, **__: fetcher) as archive,
    ):
        return archives.headers_of_open_zip(archive, package.filename)
