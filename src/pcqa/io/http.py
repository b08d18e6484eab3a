"""Downloading a file with one HTTP request, which needs no range support, and retrying transient failures."""

import base64
import gzip
import socket
import ssl
import time
import urllib.request
from email.utils import mktime_tz, parsedate_tz
from http.client import HTTPException, HTTPResponse, IncompleteRead, InvalidURL, responses
from string import punctuation
from typing import BinaryIO
from urllib.error import HTTPError, URLError
from urllib.parse import quote, unquote, urlsplit

from pcqa.core.errors import PcqaError
from pcqa.io import limits

_RETRY_DELAYS_SECONDS = 0.25, 0.5, 1.0
_MAX_RETRY_AFTER_SECONDS = 30
_TIMEOUT_SECONDS = 30
_BLOCK_BYTES = 1 << 20
_LOOPBACK_HOSTS = "localhost", "127.0.0.1", "::1"
_TRANSIENT_STATUSES = 408, 425, 429, 500, 502, 503, 504
_MISSING_STATUSES = 404, 410
_STATUS_CAUSES = {
    401: "the server requires valid credentials",
    403: "access is denied, or the signed URL has expired",
    429: "the server limits the request rate",
    503: "the server is unavailable",
} | dict.fromkeys(_MISSING_STATUSES, "no such file")


class RemoteFileNotFoundError(PcqaError, FileNotFoundError):
    """The server has no such file."""


def download_file(url: str, path: str) -> None:
    """Write the resource at `url` to `path`.

    Raises:
        PcqaError: The download failed. The message starts with `url`, and names the cause.
    """
    for attempt, backoff in enumerate((*_RETRY_DELAYS_SECONDS, None), 1):
        try:
            with _open_url(url) as response, open(path, "w+b") as file:
                _copy_body(response, file, is_gzip_expected=urlsplit(url).path.lower().endswith(".gz"))
            return
        except (OSError, HTTPException, ValueError, EOFError) as error:
            cause, min_delay = _diagnose_failure(error)
            if backoff is None or min_delay is None:
                is_missing = isinstance(error, HTTPError) and error.code in _MISSING_STATUSES
                attempts = f", after {attempt} attempts" if attempt > 1 else ""
                raise (RemoteFileNotFoundError if is_missing else PcqaError)(f"{url}: {cause}{attempts}") from error
            time.sleep(max(backoff, min_delay))


def _open_url(url: str) -> HTTPResponse:
    parts = urlsplit(url)
    host = parts.netloc.rpartition("@")[2]
    path, query = (quote(text, safe=punctuation) for text in (parts.path, parts.query))
    request = urllib.request.Request(parts._replace(netloc=host, path=path, query=query, fragment="").geturl())
    request.add_header("User-Agent", "pcqa")
    handlers: list[urllib.request.BaseHandler] = []
    if parts.username is not None:
        handlers.append(_BasicAuthHandler(f"{parts.scheme}://{host}/", f"{parts.username}:{parts.password or ''}"))
    if parts.hostname in _LOOPBACK_HOSTS:
        handlers.append(urllib.request.ProxyHandler({}))
    return urllib.request.build_opener(*handlers).open(request, timeout=_TIMEOUT_SECONDS)


class _BasicAuthHandler(urllib.request.BaseHandler):
    """Sends a URL's credentials to its own origin, and not to another that it redirects to."""

    def __init__(self, origin: str, credentials: str):
        self._origin, self._token = origin, base64.b64encode(unquote(credentials).encode()).decode()

    def http_request(self, request: urllib.request.Request) -> urllib.request.Request:
        if request.full_url.startswith(self._origin):
            request.add_unredirected_header("Authorization", f"Basic {self._token}")
        return request

    https_request = http_request


def _copy_body(response: HTTPResponse, file: BinaryIO, is_gzip_expected: bool) -> None:
    # Object stores send a stored encoding even if the request does not accept it.
    is_encoded = response.headers.get("Content-Encoding") == "gzip" and not is_gzip_expected
    stream = gzip.GzipFile(fileobj=response) if is_encoded else response
    while block := stream.read(_BLOCK_BYTES):
        file.write(block)
        if file.tell() > limits.MAX_DECOMPRESSED_BYTES:
            raise PcqaError(f"the download exceeds the limit of {limits.MAX_DECOMPRESSED_BYTES >> 30} GB")
    if response.length:  # `read` with a size does not report a short body
        raise IncompleteRead(b"", response.length)


def _diagnose_failure(error: Exception) -> tuple[str, float | None]:
    """Return the cause, and the minimum delay in seconds before a retry, or None if retrying is futile."""
    if isinstance(error, HTTPError):
        error.close()
        fallback = "the redirects form a loop or are invalid" if error.code < 400 else "the request failed"
        status = f"HTTP {error.code} {responses.get(error.code, '')}".strip()
        cause = f"{_STATUS_CAUSES.get(error.code, fallback)} ({status})"
        delay = _parse_retry_after(error.headers.get("Retry-After", ""))
        if delay > _MAX_RETRY_AFTER_SECONDS:
            return f"{cause}; retry in {delay:.0f} s", None
        return cause, delay if error.code in _TRANSIENT_STATUSES else None
    reason = error.reason if isinstance(error, URLError) else error
    match reason:
        case ConnectionRefusedError():
            return "the connection was refused", 0
        case TimeoutError():
            return f"the connection timed out after {_TIMEOUT_SECONDS} s", 0
        case IncompleteRead() | EOFError() | ConnectionError() | ssl.SSLEOFError():
            return "the download is incomplete: the server closed the connection", 0
        case socket.gaierror():
            return "the host name cannot be resolved", 0 if reason.errno == socket.EAI_AGAIN else None
        case ssl.SSLError():
            return f"the TLS connection failed: {reason}", None
        case InvalidURL() | ValueError():
            return f"the URL is invalid: {reason}", None
    return f"cannot download: {getattr(reason, 'strerror', None) or reason}", None


def _parse_retry_after(value: str) -> float:
    """Return the delay in seconds, from a number of seconds or a date."""
    if value.strip().isdecimal():
        return float(value)
    return max(0, mktime_tz(date) - time.time()) if (date := parsedate_tz(value)) else 0
