"""The body of one response, chunk by chunk."""

import asyncio
from typing import Self

import aiohttp

from rollout_watch.kube.transport import FAILURES, Transport

PARSER_CHECK_SECONDS = 5.0


class Body:
    def __init__(self, response: aiohttp.ClientResponse, transport: Transport, silence: float) -> None:
        self.status = response.status
        self.retry_after = response.headers.get("Retry-After")
        self._response = response
        self._read = response.content.readany
        self._transport = transport
        self._silence = silence
        self._check_parser()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> bytes:
        try:
            chunk = await self._read()
        except FAILURES as error:
            raise self._transport.explain(error, self._silence) from None
        if not chunk:
            raise StopAsyncIteration
        return chunk

    def close(self) -> None:
        self._next_check.cancel()
        # A response that has ended gave its connection back already. Any other is aborted, because a
        # polite TLS shutdown waits for a peer that may be gone, and would outlive the event loop.
        connection = self._response.connection
        if connection and connection.transport and not connection.transport.is_closing():
            connection.transport.abort()
        self._response.close()

    def _check_parser(self) -> None:
        # On broken chunk framing aiohttp drops the connection and its read timeout, but tells no reader.
        connection = self._response.connection
        if connection and connection.protocol is not None:
            failure = connection.protocol.exception()
            if isinstance(failure, aiohttp.http.HttpProcessingError):
                self._response.content.set_exception(aiohttp.ClientPayloadError())
        self._next_check = asyncio.get_running_loop().call_later(PARSER_CHECK_SECONDS, self._check_parser)
