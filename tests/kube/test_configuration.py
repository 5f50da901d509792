import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
import yaml
from cryptography.hazmat.primitives import serialization
from yarl import URL

from rollout_watch.base.errors import InputError
from rollout_watch.kube import credentials
from rollout_watch.kube.addresses import proxy_for
from rollout_watch.kube.connection import connect
from rollout_watch.kube.failures import CredentialError
from tests.kube.support import get, inline, reply


def test_importing_the_connection_is_light():
    heavy = "{'aiohttp', 'kubernetes_asyncio', 'yaml', 'structlog'}"
    code = f"import sys, rollout_watch.kube.connection; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"


async def test_no_configuration_at_all():
    with pytest.raises(
        InputError, match=r"no cluster is configured: there is no kubeconfig at .*no-kubeconfig"
    ):
        async with connect():
            pass


async def test_connecting_makes_no_request(config, server):
    async with connect(kubeconfig=config()) as connection:
        assert connection.server == server.url
        assert not server.open


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (None, "No such file"),
        ("", "no context is defined"),
        ("users:\n- user: {token: hunter2\n", "line 3"),
        ("users:\n- user:\n    token: *hunter2\n", "line 3"),
        ("hunter2", "Expected `object`"),
        ("kind: Secret\ndata: {a: hunter2}", "not Config"),
        ("users: [{name: u, user: {token: [hunter2]}}]", "user 'u'.*token"),
        ("users: [{name: u}, {name: u}]", "user 'u': defined twice"),
        ("contexts: [{name: a}]", "no current-context.*'a'"),
        ("current-context: b\ncontexts: [{name: a}]", "no context 'b'.*'a'"),
        ("current-context: a\ncontexts: [{name: a, context: {cluster: c}}]", "context 'a'.*no cluster 'c'"),
        pytest.param("[" * 100_000, "nest", id="deep"),
    ],
)
async def test_broken_files(tmp_path, text, complaint):
    path = tmp_path / "config"
    if text is not None:
        path.write_text(text)
    with pytest.raises(InputError, match=complaint) as caught:
        await get(path)
    assert str(path) in str(caught.value)
    assert "hunter2" not in str(caught.value).replace(str(path), "")


@pytest.mark.parametrize(
    ("user", "cluster", "complaint"),
    [
        (None, {"server": ""}, "no server"),
        (None, {"server": "https://u:hunter2@127.0.0.1:port"}, "not a valid URL"),
        (None, {"server": "https://u:hunter2@127.0.0.1"}, "password in the server URL"),
        (None, {"server": "https://:hunter2@127.0.0.1"}, "password in the server URL"),
        (None, {"server": "https://a..test"}, "not a valid URL"),
        (None, {"proxy-url": "socks5://u:hunter2@127.0.0.1"}, "socks5:// is not supported"),
        ({"token": "hunter2\nmore"}, None, "line break"),
        ({"client-key-data": "hunter2!"}, None, "not base64"),
        ({"client-key": "LS0thunter2"}, None, "must name a file"),
        ({"exec": {}}, None, "no command"),
    ],
)
async def test_broken_entries(config, user, cluster, complaint):
    path = config(user, cluster)
    with pytest.raises(InputError, match=f"{path}, (user|cluster) 'throwaway'.*{complaint}") as caught:
        async with connect(kubeconfig=path):
            pass
    assert "hunter2" not in str(caught.value).replace(str(path), "")


async def test_a_kubeconfig_as_a_dict(config, server, authority, monkeypatch):
    given = yaml.safe_load(config(namespace="shop").read_text())
    given["clusters"][0]["cluster"]["certificate-authority"] = Path(authority.cert_file.name)
    monkeypatch.chdir(authority.cert_file.parent)
    async with connect(kubeconfig=given) as connection:
        await connection.get("/")
    assert (connection.namespace, server.requests[0].header("authorization")) == ("shop", "Bearer first")


async def test_a_bad_dict_never_means_another_cluster(pod, config, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(config()))
    with pytest.raises(InputError, match=r"no cluster is configured: .*given as a dict"):
        await get({})
    with pytest.raises(InputError, match=r"given as a dict, user 'u'.*token"):
        await get({"users": [{"name": "u", "user": {"token": 1}}]})


async def test_a_kubeconfigs_content_is_not_quoted_as_a_path(config):
    with pytest.raises(InputError, match="not a file's content") as caught:
        await get(config({"token": "hunter2"}).read_text())
    assert "hunter2" not in str(caught.value)


async def test_a_name_cannot_add_a_header(config):
    with pytest.raises(InputError, match="control character"):
        await get(config(), as_user="bob\r\nImpersonate-Group: system:masters")


async def test_a_context_needs_no_user(tmp_path, plain_server):
    path = tmp_path / "config"
    path.write_text(
        "current-context: a\ncontexts: [{name: a, context: {cluster: c}}]\n"
        f"clusters: [{{name: c, cluster: {{server: '127.0.0.1:{plain_server.port}'}}}}]"
    )
    await get(path)
    assert plain_server.requests[0].identity == (None, [])


async def test_unusable_keys(config, authority):
    cert, key = authority.client("ann")
    with pytest.raises(InputError, match="does not belong"):
        await get(config({"client-certificate": cert, "client-key": authority.client("bob").key_file}))

    locked = serialization.load_pem_private_key(key.read_bytes(), None).private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.PKCS8,
        serialization.BestAvailableEncryption(b"secret"),
    )
    key.write_bytes(locked)
    with pytest.raises(InputError, match="encrypted client key"):
        await get(config({"client-certificate": cert, "client-key": key}))


@pytest.mark.parametrize("in_memory", [True, False])
async def test_no_key_is_on_disk_while_connected(config, authority, server, tmp_path, monkeypatch, in_memory):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    if not in_memory:
        monkeypatch.delattr(os, "memfd_create", raising=False)
    cert, key = map(inline, authority.client("ann"))
    async with connect(kubeconfig=config({"client-certificate-data": cert, "client-key-data": key})) as link:
        await link.get("/")
        assert server.requests[0].certificate_name == "ann"
        assert not list(scratch.iterdir())


async def test_a_rotated_certificate_is_used_after_a_401(config, authority, server):
    server.answer = lambda request: reply(200 if request.certificate_name == "new" else 401)
    old = authority.client("old")
    async with connect(kubeconfig=config({"client-certificate": old[0], "client-key": old[1]})) as connection:
        for source, target in zip(authority.client("new"), old, strict=True):
            source.replace(target)
        await connection.get("/")
    assert [request.certificate_name for request in server.requests] == ["old", "new"]


@pytest.fixture
def pod(service_account, server, authority, monkeypatch):
    (service_account / "token").write_text("first\n")
    (service_account / "namespace").write_text("shop")
    (service_account / "ca.crt").write_bytes(authority.cert_file.read_bytes())
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", str(server.port))
    return service_account


async def test_in_a_pod_the_token_is_read_again(pod, server, monkeypatch):
    async with connect() as connection:
        assert (connection.server, connection.namespace) == (server.url, "shop")
        (pod / "token").write_text("second")
        await connection.get("/")
        monkeypatch.setattr(credentials, "REREAD_SECONDS", 0)
        await connection.get("/")
        (pod / "token").unlink()
        await connection.get("/")
        sent = [request.header("authorization") for request in server.requests]
        assert sent == ["Bearer first", "Bearer second", "Bearer second"]

        server.answer = lambda request: reply(401)
        with pytest.raises(CredentialError, match="cannot read tokenFile"):
            await connection.get("/")


async def test_in_a_pod_a_kubeconfig_comes_first(pod, config, server, monkeypatch):
    async with connect(kubeconfig=config({"token": "mine"})) as connection:
        await connection.get("/")
        assert (server.requests[0].header("authorization"), connection.namespace) == ("Bearer mine", "shop")
    async with connect(kubeconfig=config(namespace="default")) as connection:
        assert connection.namespace == "default"
    monkeypatch.setenv("POD_NAMESPACE", "other")
    async with connect() as connection:
        assert connection.namespace == "other"


async def test_in_a_pod_a_mistake_does_not_fall_back_to_its_cluster(pod, tmp_path):
    with pytest.raises(InputError, match="no context 'prod'"):
        await get(None, context="prod")
    with pytest.raises(InputError, match="No such file"):
        await get(tmp_path / "absent")


@pytest.mark.parametrize(
    ("rules", "host", "direct"),
    [
        ("", "api.test", False),
        ("*", "api.test", True),
        ("other.test, API.test", "api.test", True),
        ("api.test", "eu.api.test", True),
        ("api.test", "myapi.test", False),
        (".api.test", "api.test", False),
        ("*.api.test", "eu.api.test", True),
        ("api.test:443", "api.test", True),
        ("api.test:443", "api.test:6443", False),
        ("192.0.2.0/24", "192.0.2.7", True),
        ("192.0.2.0/30,junk/junk,,", "192.0.2.7", False),
        ("192.0.2.0/24", "api.test", False),
        ("192.0.2.7:6443", "192.0.2.7:6443", True),
        ("2.7", "192.0.2.7", False),
        ("2001:db8::/32", "[2001:db8::1]", True),
        ("2001:db8::1", "[2001:db8::1]", True),
        ("[2001:db8::1]:443", "[2001:db8::1]", True),
        ("", "localhost", True),
    ],
)
def test_no_proxy(monkeypatch, rules, host, direct):
    monkeypatch.setenv("HTTPS_PROXY", "127.0.0.1:3128")
    monkeypatch.setenv("no_proxy", rules)
    assert proxy_for(URL(f"https://{host}"), "", "") == (None if direct else URL("http://127.0.0.1:3128"))
