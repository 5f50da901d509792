"""What goes out, and what each kind of bad answer becomes."""

import asyncio
import gzip
import importlib.metadata
import json
import socket
import time
from contextlib import AsyncExitStack
from email.utils import formatdate

import pytest

from rollout_watch.kube import body, transport
from rollout_watch.kube.connection import connect
from rollout_watch.kube.failures import ApiError, TransportError
from tests.harness import async_until
from tests.kube.support import chunked, get, reply


@pytest.fixture
async def connection(config):
    async with connect(kubeconfig=config()) as opened:
        yield opened


async def test_the_request(config, server, tmp_path, monkeypatch):
    (tmp_path / "netrc").write_text("default login someone password else\n")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    async with connect(kubeconfig=config(cluster={"server": f"{server.url}/k8s/c-1/"})) as connection:
        await connection.get("/a%2Fb/%2E%2E/%3A", [("s", "a in (b),c=d+é&#"), ("s", "")], accept="text/x")
    (request,) = server.requests
    assert request.line == "GET /k8s/c-1/a%2Fb/%2E%2E/%3A?s=a+in+%28b%29%2Cc%3Dd%2B%C3%A9%26%23&s= HTTP/1.1"
    assert sorted(request.headers) == [
        ("accept", "text/x"),
        ("accept-encoding", "identity"),
        ("authorization", "Bearer first"),
        ("host", f"127.0.0.1:{server.port}"),
        ("user-agent", f"rollout-watch/{importlib.metadata.version('rollout-watch')}"),
    ]


@pytest.mark.parametrize(("disabled", "encoding"), [(False, "gzip"), (True, "identity")])
async def test_a_distant_server_is_asked_to_compress(config, server, plain_server, disabled, encoding):
    plain_server.tunnel_port = server.port
    cluster = {"server": "https://api.test", "proxy-url": plain_server.url, "disable-compression": disabled}
    await get(config(cluster=cluster))
    assert server.requests[0].header("accept-encoding") == encoding


@pytest.mark.parametrize("skew", [-3600, -5, 5])
async def test_the_clock_follows_the_servers_date(connection, server, skew):
    server.answer = lambda request: reply(Date=formatdate(time.time() + skew, usegmt=True))
    asked_at = time.time()
    await connection.get("/")
    assert abs(connection.clock.now() - time.time() - skew) <= 1 + time.time() - asked_at


@pytest.mark.parametrize("date", [lambda: formatdate(usegmt=True), lambda: "soon"])
async def test_a_date_that_agrees_or_is_no_date_moves_nothing(connection, server, date):
    server.answer = lambda request: reply(Date=date())
    await connection.get("/")
    assert time.time() <= connection.clock.now() <= time.time()


async def test_every_gzip_member_is_read(connection, server):
    members = gzip.compress(b"one\n"), gzip.compress(b"two\n"), b""
    server.answer = lambda request: chunked(*members, headers="Content-Encoding: gzip\r\n")
    assert await connection.get("/") == b"one\ntwo\n"


@pytest.mark.parametrize("compressed", [False, True])
async def test_a_slow_reader_loses_nothing_when_the_server_hangs_up(connection, server, compressed):
    content = b"x" * 5_000_000
    encoded = (
        {"body": gzip.compress(content), "Content_Encoding": "gzip"} if compressed else {"body": content}
    )
    server.answer = lambda request: reply(Connection="close", **encoded)
    async with connection.stream("/", silence=60) as chunks:
        server.requests[0].writer.close()
        await asyncio.sleep(0.05)  # long enough, as a rule, to fill the read buffer
        assert b"".join([chunk async for chunk in chunks]) == content


async def test_connections_are_reused(connection, server):
    await connection.get("/")
    await connection.get("/")
    assert server.requests[0].writer is server.requests[1].writer


async def test_a_large_body_and_a_limit_on_an_endless_one(connection, server):
    large = b"x" * 9_000_000
    server.answer = lambda request: reply(body=large)
    assert await connection.get("/") == large
    server.answer = lambda request: chunked(b"0123456789")
    assert await connection.get("/", limit=4) == b"0123"
    await async_until(lambda: not server.open)


async def test_more_than_100_streams(connection, server):
    server.answer = lambda request: chunked(b"hello")
    async with AsyncExitStack() as stack:
        for _ in range(110):
            assert (
                await anext(await stack.enter_async_context(connection.stream("/", silence=60))) == b"hello"
            )
        assert len(server.open) == 110
    await async_until(lambda: not server.open)


async def test_keepalive_is_on(connection, server, monkeypatch):
    options = []

    class Recording(socket.socket):
        def setsockopt(self, *option):
            options.append(option)
            super().setsockopt(*option)

    monkeypatch.setattr(socket, "socket", Recording)
    await connection.get("/")
    assert (socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1) in options


@pytest.mark.parametrize(
    ("fault", "complaint"),
    [
        (lambda writer: writer.transport.abort(), "cut short"),
        (lambda writer: writer.close(), "cut short"),
        (lambda writer: writer.write(b"not a chunk\r\n"), "garbled"),
    ],
)
async def test_a_broken_stream(connection, server, monkeypatch, fault, complaint):
    monkeypatch.setattr(body, "PARSER_CHECK_SECONDS", 0.01)
    server.answer = lambda request: chunked(b"half a li")
    async with connection.stream("/", silence=60) as chunks:
        assert await anext(chunks) == b"half a li"
        fault(server.requests[0].writer)
        with pytest.raises(TransportError, match=complaint) as caught:
            await asyncio.wait_for(anext(chunks), 10)
    assert not caught.value.permanent


@pytest.mark.parametrize("start", [b"", chunked(b"x")])
async def test_silence(connection, server, start):
    server.answer = lambda request: start
    with pytest.raises(TransportError, match=r"sent nothing for 0\.1s"):
        async with connection.stream("/", silence=0.1) as chunks:
            async for _ in chunks:
                pass


async def test_the_callers_own_errors_pass_through(connection):
    with pytest.raises(OSError, match="mine"):
        async with connection.stream("/", silence=60):
            raise OSError("mine")


async def test_failures_to_connect(config, server, plain_server, monkeypatch):
    async def failure(**cluster):
        with pytest.raises(TransportError) as caught:
            await get(config(cluster=cluster))
        return str(caught.value), caught.value.permanent

    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        url = f"https://127.0.0.1:{reserved.getsockname()[1]}"
        assert await failure(server=url) == ("connection refused", False)
        reserved.listen()
        with monkeypatch.context() as patch:
            patch.setattr(transport, "CONNECT_SECONDS", 0.1)
            assert await failure(server=url) == ("could not connect within 0.1s", False)

    async with await asyncio.start_server(_greet_in_the_clear, "127.0.0.1", 0) as plain:
        message, _ = await failure(server=f"https://127.0.0.1:{plain.sockets[0].getsockname()[1]}")
        assert "does not speak TLS" in message

    server.answer = lambda request: b"SSH-2.0 hunter2\r\n\r\n"
    assert await failure() == ("the answer is not valid HTTP", False)

    plain_server.answer = lambda request: reply(407)
    refused = f"the tunnel was refused with HTTP 407 (through the proxy {plain_server.url})"
    assert await failure(**{"proxy-url": plain_server.url.replace("//", "//me:hunter2@")}) == (refused, True)

    def unknown(*_, **__):
        raise socket.gaierror(socket.EAI_NONAME, "Name not known")

    monkeypatch.setattr(socket, "getaddrinfo", unknown)
    assert await failure(server="https://api.test") == ("cannot resolve api.test: Name not known", False)


async def _greet_in_the_clear(reader, writer):
    await reader.read(1)
    writer.write(reply(400))
    writer.close()


async def test_a_redirect_is_not_followed(connection, server, plain_server):
    server.answer = lambda request: reply(302, Location=plain_server.url)
    with pytest.raises(ApiError, match=r"redirect.*302"):
        await connection.get("/")
    assert not plain_server.requests


async def test_a_fixed_token_is_not_tried_twice(connection, server):
    server.answer = lambda request: reply(401)
    with pytest.raises(ApiError):
        await connection.get("/")
    assert len(server.requests) == 1


_STATUS = {
    "kind": "Status",
    "code": 504,
    "reason": "Timeout",
    "message": "too\n\x1b[2Jlarge",
    "details": {"causes": [{"reason": "ResourceVersionTooLarge"}, {}], "retryAfterSeconds": 1},
}


@pytest.mark.parametrize(
    ("answer", "text", "retry_after"),
    [
        (reply(504, json.dumps(_STATUS).encode()), "too [2Jlarge (HTTP 504)", 1),
        (reply(429, json.dumps(_STATUS).encode(), Retry_After=7), "too [2Jlarge (HTTP 429)", 7),
        (reply(502, b"<html>Bearer first</html>"), "Bad Gateway (HTTP 502)", None),
        (reply(503, b"[]", Retry_After="Mon, 01 Jan 2001 00:00:00 GMT"), "Service Unavailable (HTTP 503)", 0),
        (reply(599, b"\xff", Retry_After="nan"), "Unexpected answer (HTTP 599)", None),
        (reply(500, b"[" * 70_000, Retry_After="soon"), "Internal Server Error (HTTP 500)", None),
    ],
    ids=range(6),
)
async def test_error_answers(connection, server, answer, text, retry_after):
    server.answer = lambda request: answer
    with pytest.raises(ApiError) as caught:
        await connection.get("/")
    assert (str(caught.value), caught.value.retry_after) == (text, retry_after)


def test_an_error_event():
    error = ApiError.from_status(_STATUS)
    assert (error.code, error.reason, error.causes) == (504, "Timeout", ("ResourceVersionTooLarge",))
    odd = ApiError.from_status({"code": "410", "message": None, "details": {"causes": [3]}})
    assert (odd.code, odd.causes, odd.retry_after) == (500, (), None)
