"""GET requests to one API server. The HTTP libraries are imported by `connect`, not by this module."""

from __future__ import annotations

import os
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from typing import TYPE_CHECKING, Any

import anyio

from rollout_watch.errors import InputError
from rollout_watch.kube.failures import ApiError, TransportError
from rollout_watch.kube.settings import choose, default_namespace

if TYPE_CHECKING:
    from aiohttp import ClientResponse

    from rollout_watch.kube.client import Client
    from rollout_watch.kube.credentials import Credential

Query = Sequence[tuple[str, str]]

_GET_SILENCE_SECONDS = 70.0  # the API server gives up on a request after 60
_RENEWAL_PAUSE_SECONDS = 5.0
_LARGEST_ERROR_BODY = 2**16


@asynccontextmanager
async def connect(
    *,
    kubeconfig: str | os.PathLike[str] | None = None,
    context: str | None = None,
    api_client: Any | None = None,
    as_user: str | None = None,
    as_groups: Sequence[str] = (),
) -> AsyncIterator[Connection]:
    """Reads the configuration, or raises InputError. Makes no request and runs no plugin."""
    if api_client is not None and (kubeconfig or context):
        raise InputError("api_client already names a cluster: leave out kubeconfig and context")
    settings = choose(kubeconfig, context) if api_client is None else None

    from rollout_watch.kube.client import from_api_client, from_settings

    if settings:
        client = from_settings(settings, as_user, as_groups)
    else:
        client = from_api_client(api_client, as_user, as_groups)
    try:
        yield Connection(client, settings.namespace if settings else default_namespace())
    finally:
        if client.own_session:
            with anyio.CancelScope(shield=True):
                await client.own_session.close()


class Connection:
    """Paths are percent-encoded and queries are raw. Every failure is a RequestError."""

    def __init__(self, client: Client, namespace: str) -> None:
        self.server = client.server
        self.namespace = namespace
        self._client = client
        self._no_renewal_until = 0.0

    async def authenticate(self) -> None:
        """Gets the credentials now, so that a slow login need not count against a request's deadline."""
        await self._client.credentials.current()

    async def get(
        self, path: str, query: Query = (), *, accept: str = "application/json", limit: int | None = None
    ) -> bytes:
        """The whole body, or its first `limit` bytes."""
        async with self.stream(path, query, accept=accept, silence=_GET_SILENCE_SECONDS) as chunks:
            return await _read(chunks, limit)

    @asynccontextmanager
    async def stream(
        self, path: str, query: Query = (), *, accept: str = "application/json", silence: float
    ) -> AsyncIterator[AsyncIterator[bytes]]:
        """Entered once the server has agreed. Each chunk is all that has arrived since the last."""
        credentials = self._client.credentials
        credential = await credentials.current()
        response = await self._send(path, query, accept, silence, credential)
        try:
            may_renew = response.status == 401 and time.monotonic() >= self._no_renewal_until
            if may_renew and (renewed := await credentials.renewed(credential)):
                _finish(response)
                response = await self._send(path, query, accept, silence, renewed)
                if response.status == 401:
                    self._no_renewal_until = time.monotonic() + _RENEWAL_PAUSE_SECONDS
            chunks = _Chunks(response, self._client, silence)
            if not 200 <= response.status < 300:
                body = b""
                with suppress(TransportError), anyio.move_on_after(5):
                    body = await _read(chunks, _LARGEST_ERROR_BODY)
                raise ApiError.from_response(response.status, body, response.headers.get("Retry-After"))
            yield chunks
        finally:
            _finish(response)

    async def _send(
        self, path: str, query: Query, accept: str, silence: float, credential: Credential
    ) -> ClientResponse:
        from rollout_watch.kube.transport import Options

        transport = self._client.transport
        try:
            response: ClientResponse = await self._client.api.call_api(
                path,
                "GET",
                query_params=list(query),
                _preload_content=False,
                _request_timeout=Options(accept, silence, credential),
            )
        except transport.failures as error:
            raise transport.explain(error, silence) from None
        return response


class _Chunks:
    def __init__(self, response: ClientResponse, client: Client, silence: float) -> None:
        self._read = response.content.readany
        self._transport = client.transport
        self._silence = silence

    def __aiter__(self) -> _Chunks:
        return self

    async def __anext__(self) -> bytes:
        try:
            chunk = await self._read()
        except self._transport.failures as error:
            raise self._transport.explain(error, self._silence) from None
        if not chunk:
            raise StopAsyncIteration
        return chunk


async def _read(chunks: AsyncIterator[bytes], limit: int | None) -> bytes:
    parts, size = [], 0
    async for chunk in chunks:
        parts.append(chunk)
        size += len(chunk)
        if limit is not None and size >= limit:
            break
    return b"".join(parts)[:limit]


def _finish(response: ClientResponse) -> None:
    # A response that was read to its end has given its connection back already. Any other is aborted:
    # a polite TLS shutdown waits for a peer that may be gone, and would outlive the event loop.
    socket = response.connection.transport if response.connection else None
    response.close()
    if socket:
        socket.abort()
