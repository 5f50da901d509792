"""The HTTP layer beneath an ApiClient, in place of kubernetes-asyncio's own.

That one follows redirects, reads netrc, re-quotes paths, cannot repeat a header or change its client
certificate, sets no keepalive, and hangs on its 101st connection.
"""

import os
import socket
import ssl
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, urlencode

import aiohttp
from yarl import URL

from rollout_watch.kube.addresses import printable
from rollout_watch.kube.credentials import Credential
from rollout_watch.kube.failures import TransportError

CONNECT_SECONDS = 5.0
_READ_BUFFER = 2**20
# A peer that has vanished is noticed after 30 s. macOS calls the idle time TCP_KEEPALIVE.
_KEEPALIVE = {"TCP_KEEPIDLE": 15, "TCP_KEEPALIVE": 15, "TCP_KEEPINTVL": 5, "TCP_KEEPCNT": 3}

# RuntimeError is how aiohttp says that a session or a connection is closed.
FAILURES = (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError, RuntimeError, ValueError)


@dataclass(frozen=True)
class Options:
    """What differs between requests. ApiClient hands it down untouched, as `_request_timeout`."""

    accept: str
    silence: float
    credential: Credential


class Transport:
    def __init__(
        self,
        session: aiohttp.ClientSession,
        *,
        headers: Sequence[tuple[str, str]],
        server_name: str | None,
        proxy: URL | None,
        proxy_headers: Mapping[str, str] | None = None,
    ) -> None:
        self._session = session
        self._headers = list(headers)
        self._server_name = server_name or None
        self._proxy = proxy
        self._proxy_headers = proxy_headers

    async def GET(
        self,
        url: str,
        *,
        headers: Mapping[str, str],
        query_params: Sequence[tuple[str, str]] | None,
        _preload_content: bool,
        _request_timeout: Options,
    ) -> aiohttp.ClientResponse:
        options = _request_timeout
        ours = [*self._headers, ("Accept", options.accept)]
        if options.credential.authorization:
            ours.append(("Authorization", options.credential.authorization))
        replaced = {name.lower() for name, _ in ours}
        if query_params:
            url += "?" + urlencode(query_params, quote_via=quote, errors="surrogateescape")
        target = URL(url, encoded=True)
        return await self._session.get(
            target,
            headers=[*(item for item in headers.items() if item[0].lower() not in replaced), *ours],
            allow_redirects=False,
            raise_for_status=False,
            ssl=options.credential.tls or True,
            server_hostname=self._server_name if target.scheme == "https" else None,
            proxy=self._proxy,
            proxy_headers=self._proxy_headers,
            timeout=aiohttp.ClientTimeout(connect=CONNECT_SECONDS, sock_read=options.silence),
            read_bufsize=_READ_BUFFER,
        )

    def explain(self, error: BaseException, silence: float) -> TransportError:
        """In our own words: aiohttp's quote URLs and headers, which may hold passwords."""
        cause, permanent = _cause(error, silence)
        if self._proxy:
            cause += f" (through the proxy {printable(self._proxy)})"
        pool = self._session.connector
        if isinstance(error, aiohttp.ConnectionTimeoutError) and pool and pool.limit:
            cause += f", or all {pool.limit} connections of api_client are in use"
        return TransportError(cause, permanent=permanent)


def new_session(tls: ssl.SSLContext | bool = True) -> aiohttp.ClientSession:
    connector = aiohttp.TCPConnector(limit=0, ssl=tls, socket_factory=_keepalive_socket)
    return aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar())


def _keepalive_socket(address: Any) -> socket.socket:
    family, kind, protocol, *_ = address
    sock = socket.socket(family, kind, protocol)
    with suppress(OSError):  # some sandboxes lack these options
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name, value in _KEEPALIVE.items():
            if hasattr(socket, name):
                sock.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)
    return sock


def _cause(error: BaseException, silence: float) -> tuple[str, bool]:
    """What went wrong, and whether it will go on doing so."""
    if tls_error := _find_tls_error(error):
        return _tls_cause(tls_error)
    match error:
        case aiohttp.ConnectionTimeoutError():
            return f"could not connect within {CONNECT_SECONDS:g}s", False
        case aiohttp.SocketTimeoutError():
            return f"the server sent nothing for {silence:g}s", False
        case aiohttp.ClientHttpProxyError(status=status):
            return f"the tunnel was refused with HTTP {status}", status in (401, 403, 407)
        case aiohttp.ClientConnectorDNSError():
            return f"cannot resolve {error.host}: {error.strerror or 'no address'}", False
        case aiohttp.ClientPayloadError():
            return "the response was cut short or garbled", False
        case aiohttp.ClientResponseError() | aiohttp.http.HttpProcessingError():
            return "the answer is not valid HTTP", False
        case OSError(errno=int(number)):
            return os.strerror(number).lower(), False
        case ValueError():
            return "the request's address or one of its headers is not valid", True
        case aiohttp.ClientConnectorError(os_error=reason) if not isinstance(reason, ConnectionResetError):
            return f"could not connect: {reason}", False
    return "the connection was closed", False


def _find_tls_error(error: BaseException | None) -> ssl.SSLError | None:
    found = None
    while error:
        if isinstance(error, ssl.SSLError):
            found = error
        error = error.__cause__
    return found


def _tls_cause(error: ssl.SSLError) -> tuple[str, bool]:
    if isinstance(error, ssl.SSLCertVerificationError):
        detail = getattr(error, "verify_message", "verification failed").rstrip(".")
        setting = "tls-server-name" if "mismatch" in detail else "certificate-authority"
        return f"the server's certificate is not trusted: {detail}; check {setting} in the kubeconfig", True
    reason = (getattr(error, "reason", None) or "handshake failed").lower().replace("_", " ")
    if reason in ("wrong version number", "record layer failure", "packet length too long"):
        return f"the server does not speak TLS ({reason})", reason == "wrong version number"
    if "alert" in reason and ("certificate" in reason or "unknown ca" in reason):
        return f"the server wants another client certificate ({reason})", True
    return f"TLS failed: {reason}", False
