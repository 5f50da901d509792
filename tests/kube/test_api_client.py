"""A caller's own ApiClient."""

from pathlib import Path

import aiohttp
import pytest
from kubernetes_asyncio.client import ApiClient, Configuration

from rollout_watch.base.errors import InputError
from rollout_watch.kube import transport
from rollout_watch.kube.connection import connect
from rollout_watch.kube.failures import CredentialError, TransportError
from tests.kube.support import chunked, get, reply


@pytest.fixture
async def client(server, authority):
    configuration = Configuration(server.url, {"BearerToken": "first"}, {"BearerToken": "Bearer"})
    configuration.ssl_ca_cert = str(authority.cert_file)
    configuration.cert_file, configuration.key_file = map(str, authority.client("ann"))
    configuration.tls_server_name = "api.test"
    configuration.connection_pool_maxsize = 1
    async with ApiClient(configuration, "X-Team", "shop") as opened:
        yield opened


async def test_its_settings_are_used_and_it_is_left_alone(client, server):
    def state():
        return dict(vars(client)), dict(client.default_headers), dict(vars(client.configuration))

    before = state()
    await get(None, api_client=client, as_user="bob")
    (request,) = server.requests
    assert request.identity == ("ann", [("authorization", "Bearer first"), ("impersonate-user", "bob")])
    assert request.header("x-team") == "shop"
    assert state() == before
    assert not client.rest_client.pool_manager.closed


async def test_its_tls_files_may_be_gone(client, server):
    """Fails if aiohttp renames the private attribute that holds the context."""
    configuration = client.configuration
    for path in (configuration.ssl_ca_cert, configuration.cert_file, configuration.key_file):
        Path(path).unlink()
    await get(None, api_client=client)
    assert server.requests[0].certificate_name == "ann"


async def test_its_default_headers_do_not_replace_ours(client, server):
    client.set_default_header("Accept", "application/yaml")
    client.set_default_header("authorization", "Bearer stale")
    await get(None, api_client=client)
    sent = [item for item in server.requests[0].headers if item[0] in ("accept", "authorization")]
    assert sent == [("accept", "application/json"), ("authorization", "Bearer first")]


async def test_streams_do_not_fill_its_pool(client, server):
    server.answer = lambda request: chunked(b"x") if request.target == "/watch" else reply()
    async with (
        connect(api_client=client) as connection,
        connection.stream("/watch", silence=60),
        connection.stream("/watch", silence=60),
    ):
        assert (await client.request("GET", server.url, _request_timeout=10)).status == 200


async def test_a_connector_that_checks_no_certificate_is_followed_in_that(client):
    await client.rest_client.close()
    client.rest_client.pool_manager = aiohttp.ClientSession(connector=aiohttp.TCPConnector(ssl=False))
    assert await get(None, api_client=client) == b"{}"


async def test_its_own_connector_is_used_and_does_not_hang_when_full(client, server, monkeypatch):
    class Custom(aiohttp.TCPConnector):
        pass

    await client.rest_client.close()
    client.rest_client.pool_manager = aiohttp.ClientSession(connector=Custom(limit=1, ssl=False))
    server.answer = lambda request: chunked(b"x")
    async with connect(api_client=client) as connection, connection.stream("/", silence=60):
        monkeypatch.setattr(transport, "CONNECT_SECONDS", 0.05)
        with pytest.raises(TransportError, match="connections of api_client are in use"):
            await connection.get("/")
    assert not client.rest_client.pool_manager.closed


async def test_its_refresh_hook_runs(client, server):
    tokens = ["second", "first"]

    async def refresh(configuration):
        configuration.api_key["BearerToken"] = tokens.pop()

    client.configuration.refresh_api_key_hook = refresh
    server.answer = lambda request: reply(200 if request.header("authorization") == "Bearer second" else 401)
    async with connect(api_client=client) as connection:
        assert await connection.get("/") == b"{}"
        with pytest.raises(CredentialError, match="IndexError"):
            await connection.get("/")


async def test_unusable_clients(client, config):
    async def refused(complaint, **options):
        with pytest.raises(InputError, match=complaint):
            async with connect(**options):
                pass

    await refused("leave out kubeconfig", api_client=client, kubeconfig=config())
    await refused("must be a kubernetes_asyncio ApiClient", api_client=client.configuration)
    async with ApiClient(Configuration()) as unconfigured:
        await refused("has no host", api_client=unconfigured)
    await refused("is closed", api_client=unconfigured)
