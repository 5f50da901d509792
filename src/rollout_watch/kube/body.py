"""The body of one response, chunk by chunk."""

import asyncio
from collections.abc import Callable
from typing import Self

import aiohttp

PARSER_CHECK_SECONDS = 5.0
# RuntimeError is how aiohttp says that a session or a connection is closed.
FAILURES = (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError, RuntimeError, ValueError)


class Body:
    def __init__(self, response: aiohttp.ClientResponse, explain: Callable[[Exception], Exception]) -> None:
        self.response = response
        self._explain = explain
        self._check_parser()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> bytes:
        try:
            if chunk := await self.response.content.readany():
                return chunk
        except FAILURES as error:
            raise self._explain(error) from None
        raise StopAsyncIteration

    def close(self) -> None:
        self._next_check.cancel()
        abort(self.response)

    def _check_parser(self) -> None:
        # On broken chunk framing aiohttp drops the connection and its read timeout, but tells no reader.
        connection = self.response.connection
        if connection and connection.protocol is not None:
            failure = connection.protocol.exception()
            if isinstance(failure, aiohttp.http.HttpProcessingError):
                self.response.content.set_exception(aiohttp.ClientPayloadError())
        self._next_check = asyncio.get_running_loop().call_later(PARSER_CHECK_SECONDS, self._check_parser)


def abort(response: aiohttp.ClientResponse) -> None:
    # A response that has ended gave its connection back already. Any other is aborted, because a
    # polite TLS shutdown waits for a peer that may be gone, and would outlive the event loop.
    connection = response.connection
    if connection and connection.transport and not connection.transport.is_closing():
        connection.transport.abort()
    response.close()
