"""A loopback proxy in front of the real API server that fails on request.

It has its own thread and loop, so its plain methods serve subprocess tests and async tests alike.
Every `match` is as in `Route.matches`: "pods", {"verb": "watch", "resource": "pods"}, or a predicate.
"""

import asyncio
import json
import ssl
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from http import HTTPStatus

import aiohttp
from aiohttp import web
from anyio.from_thread import start_blocking_portal
from yarl import URL

from tests.harness.processes import Port
from tests.harness.routes import Route, route

_HOP_BY_HOP = {"connection", "content-length", "host", "keep-alive", "transfer-encoding"}


def status_body(code, message="injected by the proxy", reason=None, **fields) -> dict:
    reason = reason or ("Expired" if code == 410 else HTTPStatus(code).phrase.replace(" ", ""))
    failure = {"kind": "Status", "apiVersion": "v1", "metadata": {}, "status": "Failure"}
    return {**failure, "message": message, "reason": reason, "code": code, **fields}


def error_event(code, *args, **fields) -> dict:
    """A watch's ERROR event, for `inject(body=...)` or `push`."""
    return {"type": "ERROR", "object": status_body(code, *args, **fields)}


@dataclass(eq=False)
class Fault:
    """A standing `inject` or `delay`. `hits` are the requests that it has caught."""

    match: object
    times: int | None
    _portal: object
    reply: dict | None = None
    stale: bool = False
    hits: list[Route] = field(default_factory=list)
    released: asyncio.Event = field(default_factory=asyncio.Event)

    def catches(self, asked: Route) -> bool:
        spent = self.released.is_set() or self.times == 0
        return not spent and asked.matches(self.match)

    def release(self) -> None:
        """Catch no more, and let delayed requests go."""
        self._portal.call(self.released.set)


@dataclass(eq=False)
class _Watch:
    asked: Route
    response: web.StreamResponse
    task: asyncio.Task
    transport: asyncio.Transport


class FaultProxy:
    def __init__(self, cluster) -> None:
        self._cluster = cluster
        self.requests: list[Route] = []
        self._watches: list[_Watch] = []
        self._faults: list[Fault] = []
        self._holds: list[Fault] = []
        self._listener = None

    def __enter__(self) -> "FaultProxy":
        with ExitStack() as stack:
            self.port = stack.enter_context(Port())
            self.server = f"http://127.0.0.1:{self.port}"
            self.kubeconfig = self.kubeconfig_for()
            self._portal = stack.enter_context(start_blocking_portal())
            self._portal.call(self._open)
            stack.callback(self._portal.call, self._close)
            self.accept()
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_) -> None:
        self._stack.close()

    def kubeconfig_for(self, **options):
        return self._cluster.kubeconfig_for(server=self.server, **options)

    def seen(self, match=None) -> list[Route]:
        return [asked for asked in list(self.requests) if asked.matches(match)]

    def watches(self, match=None) -> list[Route]:
        """Those that are open now."""
        return [watch.asked for watch in list(self._watches) if watch.asked.matches(match)]

    def cut(self, match=None, *, half_line=False, clean=False) -> int:
        """Break open watches, losing any held data, and say how many. `clean` ends them as a timeout does."""
        return self._portal.call(self._cut, match, half_line, clean)

    def push(self, body, match=None) -> int:
        """Write an event, or raw bytes, into open watches, and say how many."""
        return len(self._portal.call(self._push, _encode(body), match))

    def refuse(self) -> None:
        """Close the port, and every connection to it."""
        self._portal.call(self._refuse)

    def accept(self) -> None:
        self._portal.call(self._accept)

    def hold(self, match=None) -> None:
        """Keep back the data of open and later watches. Lists still pass."""
        self._holds.append(Fault(match, None, self._portal))

    def release(self) -> None:
        """Deliver what `hold` kept back."""
        while self._holds:
            self._holds.pop().release()

    def inject(self, match, status=200, body=None, headers=None, times=1) -> Fault:
        """Answer in the server's place; `times=None` until released. An error's body defaults to a Status."""
        if body is None:
            body = status_body(status) if status >= 400 else b""
        text_type = "text/html" if body and isinstance(body, str) and body[0] == "<" else "text/plain"
        headers = {
            "Content-Type": text_type if isinstance(body, str) else "application/json",
            **(headers or {}),
        }
        reply = {"status": status, "body": _encode(body), "headers": headers}
        self._faults.append(fault := Fault(match, times, self._portal, reply))
        return fault

    def delay(self, match, times=1, *, stale=False) -> Fault:
        """Keep requests waiting until released. With `stale` it is the reply that waits."""
        self._faults.append(fault := Fault(match, times, self._portal, stale=stale))
        return fault

    async def _open(self) -> None:
        tls = ssl.create_default_context(cafile=self._cluster.ca_file)
        self._upstream = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(ssl=tls, limit=0),
            timeout=aiohttp.ClientTimeout(),
            auto_decompress=False,
            skip_auto_headers=("Accept-Encoding",),
        )
        self._server = web.Server(self._handle, handler_cancellation=True, access_log=None)

    async def _close(self) -> None:
        await self._refuse()
        await self._upstream.close()

    async def _accept(self) -> None:
        if not self._listener:
            loop = asyncio.get_running_loop()
            self._listener = await loop.create_server(self._server, "127.0.0.1", self.port, backlog=1024)

    async def _refuse(self) -> None:
        if self._listener:
            self._listener.close()
            self._listener = None
        while self._server.connections or self._watches:
            for connection in self._server.connections:
                if connection.transport:
                    connection.transport.abort()
            await asyncio.sleep(0.001)

    async def _push(self, data, match) -> list[_Watch]:
        watches = [watch for watch in self._watches if watch.asked.matches(match)]
        for watch in watches:
            with suppress(ConnectionError):
                await watch.response.write(data)
        return watches

    async def _cut(self, match, half_line, clean) -> int:
        watches = await self._push(
            b'{"type":"MODIFIED","object":{"metadata":{"na' if half_line else b"", match
        )
        for watch in watches:
            watch.task.cancel()
            if clean:
                with suppress(ConnectionError):
                    await watch.response.write_eof()
            watch.transport.close()
        await asyncio.gather(*(watch.task for watch in watches), return_exceptions=True)
        return len(watches)

    async def _handle(self, request):
        self.requests.append(asked := route(request))
        fault = next((fault for fault in self._faults if fault.catches(asked)), None)
        if fault and fault.times:
            fault.times -= 1
        if fault and fault.reply:
            asked.status = fault.reply["status"]
            fault.hits.append(asked)
            return web.Response(**fault.reply)
        if fault and not fault.stale:
            await _wait_at(fault, asked)
        try:
            return await self._forward(request, asked, fault if fault and fault.stale else None)
        except (aiohttp.ClientError, ConnectionError):
            if request.transport:
                request.transport.abort()
            return web.Response(status=502)

    async def _forward(self, request, asked, delay):
        headers = _end_to_end(request.headers)
        if "Authorization" not in request.headers:
            # kubectl sends no credentials over plain HTTP.
            headers.append(("Authorization", f"Bearer {self._cluster.token}"))
        url = URL(self._cluster.server + request.raw_path, encoded=True)
        data = await request.content.read() or None
        async with self._upstream.request(request.method, url, headers=headers, data=data) as upstream:
            head = {"status": upstream.status, "headers": _end_to_end(upstream.headers)}
            streams = asked.verb == "watch" and upstream.status == 200
            body = None if streams else await upstream.read()
            if delay:
                await _wait_at(delay, asked)
            asked.status = upstream.status
            if not streams:
                return web.Response(body=body, **head)
            response = web.StreamResponse(**head)
            await response.prepare(request)
            await self._relay(upstream, _Watch(asked, response, asyncio.current_task(), request.transport))
            return response

    async def _relay(self, upstream, watch) -> None:
        self._watches.append(watch)
        try:
            async for chunk in upstream.content.iter_any():
                while hold := next((hold for hold in list(self._holds) if hold.catches(watch.asked)), None):
                    await hold.released.wait()
                await watch.response.write(chunk)
        finally:
            self._watches.remove(watch)


async def _wait_at(fault, asked) -> None:
    fault.hits.append(asked)
    await fault.released.wait()


def _end_to_end(headers):
    return [(name, value) for name, value in headers.items() if name.lower() not in _HOP_BY_HOP]


def _encode(body) -> bytes:
    if isinstance(body, dict):
        body = json.dumps(body) + "\n"
    return body.encode() if isinstance(body, str) else body
