"""HTTP under the user's pip settings, with retries and with errors that hold no secret."""

import ssl
import time
from collections.abc import Callable
from typing import Any, Self, TypeVar
from urllib.parse import urlsplit

import requests
import truststore
import urllib3
from requests.adapters import HTTPAdapter
from unearth.auth import MultiDomainBasicAuth

from .._errors import CodegenError
from .messages import redact
from .pip_settings import PipSettings, read_pip_settings

_T = TypeVar("_T")

_PASSING_STATUSES = {408, 429, 500, 502, 503, 504, 520, 527}
_CREDENTIALS_CURE = "Check the user name and password in the URL, your netrc file or your keyring."


class NetworkError(CodegenError):
    """A request failed for good."""

    def __init__(self, url: str, reason: str, status: int | None = None) -> None:
        super().__init__(f"cannot get {redact(url)}: {reason}")
        self.status = status


class BrokenAnswerError(Exception):
    """The server's answer is damaged. Another try may go better."""


class Client:
    """A session that follows pip's proxy, certificate, credential and retry settings."""

    def __init__(self) -> None:
        self.settings = settings = read_pip_settings()
        self.session = requests.Session()
        self.session.headers["User-Agent"] = "cudnn-gen"
        # Offsets count the stored bytes, which a compressed transfer would hide.
        self.session.headers["Accept-Encoding"] = "identity"
        places = (settings.index_url, *settings.extra_index_urls, *settings.find_links)
        self.session.auth = MultiDomainBasicAuth(prompting=False, index_urls=filter(None, places))
        adapter = _SettingsAdapter(settings)
        self.session.mount("http://", adapter)
        self.session.mount("https://", adapter)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.session.close()

    def get(self, url: str, headers: dict[str, str]) -> requests.Response:
        """One try, with the body still to be read."""
        response = self.session.get(url, headers=headers, stream=True)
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


def is_trusted(url: str, settings: PipSettings) -> bool:
    """Whether pip's `trusted-host` names the host of `url`."""
    parts = urlsplit(url)
    names = {parts.hostname, f"[{parts.hostname}]", parts.netloc.rpartition("@")[2].lower()}
    return not names.isdisjoint(settings.trusted_hosts)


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


class _SettingsAdapter(HTTPAdapter):
    """Applies the settings to each hop. On a session they would lose to environment variables."""

    def __init__(self, settings: PipSettings) -> None:
        super().__init__()
        self._settings = settings
        self._system_trust = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)

    def send(
        self, request: requests.PreparedRequest, *args: Any, **options: Any
    ) -> requests.Response:
        settings = self._settings
        options.update(timeout=settings.timeout, cert=settings.client_cert)
        if settings.proxy:
            options["proxies"] = {"http": settings.proxy, "https": settings.proxy}
        if is_trusted(request.url or "", settings):
            options["verify"] = False
            urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
        elif settings.cert:
            options["verify"] = settings.cert
        return super().send(request, *args, **options)

    def build_connection_pool_key_attributes(
        self, request: requests.PreparedRequest, verify: Any, cert: Any = None
    ) -> Any:
        host, pool = super().build_connection_pool_key_attributes(request, verify, cert)
        # Like pip, trust the system's certificates too: a company's own are kept there.
        return host, {**pool, "ssl_context": self._system_trust} if verify else pool
