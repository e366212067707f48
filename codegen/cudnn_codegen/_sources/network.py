"""HTTP under the user's pip settings, with retries and with errors that hold no secret."""

import logging
import ssl
import time
from collections.abc import Callable
from typing import Any, TypeVar

import requests
import truststore
import urllib3
from requests.adapters import HTTPAdapter
from unearth.auth import MultiDomainBasicAuth
from unearth.fetchers.legacy import PyPISession

from .._errors import CodegenError
from .messages import redact
from .pip_settings import read_pip_settings

_T = TypeVar("_T")

_PASSING_STATUSES = {408, 429, 500, 502, 503, 504, 520, 527}
_CREDENTIALS_CURE = "Check the user name and password in the URL, your netrc file or your keyring."

# Its warnings repeat our errors, and name settings that pip does not have.
logging.getLogger("unearth.collector").addHandler(logging.NullHandler())


class NetworkError(CodegenError):
    """A request failed for good."""

    def __init__(self, url: str, reason: str, status: int | None = None) -> None:
        super().__init__(f"cannot get {redact(url)}: {reason}")
        self.status = status


class BrokenAnswerError(Exception):
    """The server's answer is damaged. Another try may go better."""


class _SystemTrustAdapter(HTTPAdapter):
    """Like pip, trusts the system's certificates too: a company's own are kept there."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self._trust = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)

    def build_connection_pool_key_attributes(self, *args: Any, **options: Any) -> Any:
        host, pool = super().build_connection_pool_key_attributes(*args, **options)
        return host, {**pool, "ssl_context": self._trust}


class Client(PyPISession):
    """A session that follows pip's proxy, certificate, credential and retry settings."""

    secure_adapter_cls = _SystemTrustAdapter  # type: ignore[assignment]

    def __init__(self) -> None:
        self.settings = settings = read_pip_settings()
        super().__init__(trusted_hosts=settings.trusted_hosts, timeout=settings.timeout)
        for adapter in self.adapters.values():
            if isinstance(adapter, HTTPAdapter):  # `retry` does it, and covers the body too
                adapter.max_retries = urllib3.Retry(0, read=False)
        self.cert = settings.client_cert
        # Offsets count the stored bytes, which a compressed transfer would hide.
        self.headers.update({"User-Agent": "cudnn-gen", "Accept-Encoding": "identity"})
        places = (settings.index_url, *settings.extra_index_urls, *settings.find_links)
        self.auth = MultiDomainBasicAuth(prompting=False, index_urls=filter(None, places))

    def open(self, url: str, headers: dict[str, str]) -> requests.Response:
        """One try, with the body still to be read."""
        # Set on the session, these two would lose to environment variables.
        proxy, cert = self.settings.proxy, self.settings.cert
        proxies = {"http": proxy, "https": proxy} if proxy else None
        response = self.get(url, headers=headers, stream=True, proxies=proxies, verify=cert)
        if not response.ok:
            response.close()
            response.raise_for_status()
        return response

    def retry(self, url: str, attempt: Callable[[], _T]) -> _T:
        """The result of `attempt`, which is run again after a failure that may pass."""
        failures = 0
        while True:
            try:
                return attempt()
            except (
                requests.RequestException,
                urllib3.exceptions.HTTPError,
                BrokenAnswerError,
            ) as error:
                failure, may_pass = _explain(url, error)
            if not may_pass or failures == self.settings.retries:
                # Outside the handler, because the clients' own errors quote URLs in full.
                raise failure
            time.sleep(min(0.1 * 2**failures, 10))
            failures += 1


def _explain(url: str, error: Exception) -> tuple[NetworkError, bool]:
    """The error to show, and whether another try may succeed."""
    if isinstance(error, requests.HTTPError) and error.response is not None:
        status = error.response.status_code
        cure = _CREDENTIALS_CURE if status in (401, 403) else "Try again later, or another index."
        failure = NetworkError(url, f"the server answered {status}. {cure}", status)
        return failure, status in _PASSING_STATUSES
    if isinstance(error, requests.exceptions.SSLError):
        reason = "the TLS handshake failed. Check pip's cert and client-cert settings."
        return NetworkError(url, reason), "CERTIFICATE" not in str(error)
    if isinstance(error, ValueError | requests.TooManyRedirects):
        reason = "the address, a redirect or the proxy is not valid. Check your pip settings."
        return NetworkError(url, reason), False
    if isinstance(error, requests.exceptions.ProxyError):
        reason = "the proxy failed. Check pip's proxy setting and the *_PROXY variables."
    elif isinstance(error, requests.Timeout | urllib3.exceptions.TimeoutError):
        reason = "the server took too long. Try again, or raise pip's timeout setting."
    elif isinstance(error, requests.ConnectionError):
        reason = "the connection failed. Check your network, and pip's index and proxy settings."
    else:
        reason = "the answer was cut short or damaged. Try again."
    return NetworkError(url, reason), True
