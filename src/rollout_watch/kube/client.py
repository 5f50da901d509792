"""Sets up kubernetes-asyncio's ApiClient, from a kubeconfig or from a caller's own client."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import aiohttp
from kubernetes_asyncio.client import ApiClient, Configuration
from yarl import URL

from rollout_watch.base import log
from rollout_watch.base.errors import InputError
from rollout_watch.kube.addresses import is_loopback, parse_url, printable, proxy_for, server_url
from rollout_watch.kube.body import Body
from rollout_watch.kube.credentials import Borrowed, Credential, Source, Stored
from rollout_watch.kube.kubeconfig import Entry, User
from rollout_watch.kube.settings import Settings, impersonation
from rollout_watch.kube.tls import Trust
from rollout_watch.kube.transport import FAILURES, Options, Transport, new_session

USER_AGENT = "rollout-watch/0.1.0"


@dataclass(frozen=True, repr=False)
class Client:
    api: Any
    transport: Transport
    credentials: Source
    server: str
    own_session: aiohttp.ClientSession | None

    async def send(
        self, path: str, query: Sequence[tuple[str, str]], accept: str, silence: float, credential: Credential
    ) -> Body:
        options = Options(accept, silence, credential)
        try:
            response = await self.api.call_api(
                path, "GET", query_params=list(query), _preload_content=False, _request_timeout=options
            )
        except FAILURES as error:
            raise self.transport.explain(error, silence) from None
        return Body(response, self.transport, silence)


class _ApiClient(ApiClient):
    def __init__(self, configuration: Configuration, transport: Any) -> None:
        # The base class would load the system's CA store and open a session, both to be thrown away.
        self.configuration = configuration
        self.rest_client = transport
        self.default_headers = {}
        self.cookie = ""


def from_settings(settings: Settings, as_user: str | None, as_groups: Sequence[str]) -> Client:
    cluster = settings.cluster.value
    url = server_url(settings.cluster)
    proxy = proxy_for(url, cluster.proxy_url, f"{settings.cluster.place}: proxy-url")
    headers = _headers(url, compress=not cluster.disable_compression)
    headers += impersonation(settings.user.value, as_user, as_groups)
    credentials = _credentials(settings, url, proxy)
    if cluster.insecure_skip_tls_verify and url.scheme == "https":
        log.warning(f"the certificate of {printable(url)} is not checked: insecure-skip-tls-verify is set")

    session = new_session()
    transport = Transport(session, headers=headers, server_name=cluster.tls_server_name, proxy=proxy)
    api = _ApiClient(Configuration(host=printable(url)), transport)
    return Client(api, transport, credentials, printable(url), session)


def from_api_client(api_client: Any, as_user: str | None, as_groups: Sequence[str]) -> Client:
    if not isinstance(api_client, ApiClient):
        given = f"{type(api_client).__module__}.{type(api_client).__name__}"
        raise InputError(f"api_client must be a kubernetes_asyncio ApiClient, not {given}")
    api: Any = copy.copy(api_client)
    configuration = api.configuration
    session = api.rest_client.pool_manager
    if session.closed:
        raise InputError("api_client is closed")
    if not configuration.host:
        raise InputError("api_client has no host: load a configuration before creating it")
    url = parse_url(configuration.host, "api_client: its host")
    proxy = proxy_for(url, api.rest_client.proxy or "", "api_client: its proxy")
    headers = _headers(url, compress=True) + impersonation(User(), as_user, as_groups)

    # Watches hold their connections, so in the caller's limited pool they could starve its requests and
    # each other. A connector of another class reaches the server in some way that we cannot copy.
    own_session = None
    if type(session.connector) is aiohttp.TCPConnector:
        session = own_session = new_session(session.connector._ssl)  # type: ignore[arg-type]
    api.configuration = copy.copy(configuration)
    api.configuration.host = printable(url)
    api.rest_client = Transport(
        session,
        headers=headers,
        server_name=api.rest_client.server_hostname,
        proxy=proxy,
        proxy_headers=api.rest_client.proxy_headers,
    )
    return Client(api, api.rest_client, Borrowed(configuration), printable(url), own_session)


def _headers(url: URL, *, compress: bool) -> list[tuple[str, str]]:
    encoding = "gzip" if compress and not is_loopback(url.host) else "identity"
    return [("User-Agent", USER_AGENT), ("Accept-Encoding", encoding)]


def _credentials(settings: Settings, url: URL, proxy: URL | None) -> Source:
    entry, user = settings.user, settings.user.value
    if url.user or url.password:
        raise settings.cluster.error("a password in the server URL is not supported; put it under the user")
    if user.exec and user.auth_provider:
        raise entry.error("exec and auth-provider are both set; keep one")
    has_token = user.token or user.token_file or user.username
    trust = Trust(settings.cluster) if url.scheme == "https" else None
    if not trust and (proxy or not is_loopback(url.host)):
        if has_token or user.exec or user.auth_provider:
            log.warning(f"no credentials are sent to {printable(url)}, because it does not use TLS")
        return Stored(Entry(User(), entry.place), None)
    if user.exec and not (has_token or user.client_certificate or user.client_certificate_data):
        from rollout_watch.kube.plugin import Plugin

        return Plugin(user.exec, entry, settings.cluster, trust)
    return Stored(entry, trust)
