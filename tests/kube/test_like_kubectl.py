"""kubectl and we are given the same files, and the server must not be able to tell us apart."""

import base64
import json
import os
import shutil

import pytest

from rollout_watch.base.errors import InputError
from rollout_watch.kube.connection import connect
from rollout_watch.kube.failures import RequestError, TransportError
from tests.harness.certificates import Authority
from tests.kube.support import FakePlugin, Server, get, inline


@pytest.fixture
def both(server, kubectl):
    """Asks as kubectl and as us, checks that the requests agree, and returns ours."""

    async def ask(path=None, *flags, **options):
        result = await kubectl("get", "--raw", "/version", *(["--kubeconfig", path] if path else []), *flags)
        assert result.returncode == 0, result.stderr
        theirs = server.requests.pop()
        await get(path, **options)
        ours = server.requests.pop()
        assert ours.identity == theirs.identity
        return ours

    return ask


def _jwt(expiry):
    return f"e30.{base64.urlsafe_b64encode(json.dumps({'exp': expiry}).encode()).decode().rstrip('=')}.c2ln"


def _oidc(token):
    config = {"id-token": token, "client-id": "x", "idp-issuer-url": "https://127.0.0.1"}
    return {"auth-provider": {"name": "oidc", "config": config}}


@pytest.mark.parametrize(
    ("user", "authorization"),
    [
        ({"token": "inline"}, "Bearer inline"),
        ({"tokenFile": "token"}, "Bearer from-file"),
        ({"tokenFile": "token", "token": "inline"}, "Bearer from-file"),
        ({"tokenFile": "absent", "token": "inline"}, "Bearer inline"),
        ({"username": "ann", "password": "pä:ss"}, "Basic YW5uOnDDpDpzcw=="),
        (_oidc(_jwt(2**32)), f"Bearer {_jwt(2**32)}"),
    ],
)
async def test_tokens(both, config, tmp_path, user, authorization):
    (tmp_path / "token").write_text("from-file\n")
    assert (await both(config(user))).header("authorization") == authorization


async def test_an_expired_oidc_token_is_not_sent(config, server):
    with pytest.raises(RequestError, match=r"id-token has expired.*exec plugin"):
        await get(config(_oidc(_jwt(1))))
    assert not server.requests


async def test_client_certificates(both, config, authority):
    cert, key = authority.client("ann")
    by_name = {"client-certificate": cert.name, "client-key": key.name}
    assert (await both(config(by_name))).certificate_name == "ann"

    data = {"client-certificate-data": inline(cert), "client-key-data": inline(key), "token": "too"}
    cluster = {"certificate-authority": None, "certificate-authority-data": inline(authority.cert_file)}
    assert (await both(config(data, cluster))).identity == ("ann", [("authorization", "Bearer too")])


async def test_impersonation(both, config):
    user = {"token": "t", "as": "bob", "as-uid": "7", "as-groups": ["a", "b"]}
    path = config(user | {"as-user-extra": {"acme.io/scope": ["x", "y"]}})
    assert len((await both(path)).identity[1]) == 7
    assert (await both(path, "--as=zoë", as_user="zoë")).header("impersonate-user") == "zoë"
    assert (await both(path, "--as-group=c", as_groups=["c"])).header("impersonate-group") == "c"


async def test_a_plugin_gets_the_same_input(both, config, tmp_path):
    plugin = FakePlugin(tmp_path)
    user = plugin.user(
        command="./plugin", args=["a b"], env=[{"name": "PROFILE", "value": "p"}], provideClusterInfo=True
    )
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"audience": "x"}}
    path = config(user, {"tls-server-name": "api.test", "extensions": [extension]})

    assert (await both(path)).header("authorization") == "Bearer first"
    theirs, ours = (run | {"pid": 0} for run in plugin.runs)
    assert ours == theirs


async def test_a_token_beats_a_plugin(both, config, tmp_path):
    plugin = FakePlugin(tmp_path)
    assert (await both(config(plugin.user() | {"token": "t"}))).header("authorization") == "Bearer t"
    assert not plugin.runs


async def test_several_files(both, kubectl, server, authority, tmp_path, monkeypatch):
    files = {
        "blank/config": "",
        "first/config": "current-context: one\nusers:\n- {name: u, user: {tokenFile: token}}\n",
        "second/config": f"""
            current-context: two
            preferences: {{}}
            clusters:
            - name: c
              cluster: {{server: "{server.url}", certificate-authority: ca.crt, extensions: null}}
            contexts:
            - {{name: one, context: {{cluster: c, user: u, namespace: shop}}}}
            - {{name: two, context: {{cluster: c, user: 2024-01-01}}}}
            users:
            - {{name: u, user: {{token: shadowed, as: shadowed}}}}
            - {{name: 2024-01-01, user: {{token: dated}}}}
        """,
        "first/token": "beside-first",
        "second/token": "beside-second",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    shutil.copy(authority.cert_file, tmp_path / "second/ca.crt")
    monkeypatch.chdir(tmp_path)
    listed = ["absent", "", "blank/config", "first/config", "second/config"]
    monkeypatch.setenv("KUBECONFIG", os.pathsep.join(listed))

    assert (await both()).identity == (None, [("authorization", "Bearer beside-first")])
    assert (await both(None, "--context=two", context="two")).header("authorization") == "Bearer dated"
    async with connect() as one, connect(context="two") as two:
        assert (one.namespace, two.namespace) == ("shop", "default")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
async def test_files_saved_on_windows(both, config, encoding):
    path = config()
    path.write_bytes(path.read_text().replace("\n", "\r\n").encode(encoding))
    assert (await both(path)).header("authorization") == "Bearer first"


async def test_the_home_folder_is_the_default(both, config, tmp_path, monkeypatch):
    (tmp_path / ".kube").mkdir()
    config().rename(tmp_path / ".kube/config")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("KUBECONFIG", "")
    assert (await both()).header("authorization") == "Bearer first"


async def test_skipping_verification_is_said(both, config, server, caplog):
    await both(config(cluster={"certificate-authority": None, "insecure-skip-tls-verify": True}))
    (warning,) = caplog.messages
    assert "is not checked" in warning and server.url in warning


@pytest.mark.parametrize("fault", ["other authority", "system authorities", "other name"])
async def test_an_untrusted_server_gets_no_request(config, kubectl, server, tmp_path, fault):
    cluster = {
        "other authority": {"certificate-authority": Authority(tmp_path).cert_file},
        "system authorities": {"certificate-authority": None},
        "other name": {"tls-server-name": "other.test"},
    }[fault]
    path = config(cluster=cluster)
    assert "x509" in (await kubectl("--kubeconfig", path, "get", "--raw", "/version")).stderr
    with pytest.raises(TransportError, match="certificate is not trusted") as caught:
        await get(path)
    assert caught.value.permanent
    assert not server.requests


@pytest.mark.parametrize("through", ["proxy-url", "HTTPS_PROXY", "https_proxy"])
async def test_proxies(both, config, server, plain_server, monkeypatch, through):
    plain_server.tunnel_port = server.port
    proxy = f"http://me:p%40ss@127.0.0.1:{plain_server.port}"
    cluster = {"server": "https://api.test"}  # a name that only the proxy resolves
    if through == "proxy-url":
        cluster[through] = proxy
        monkeypatch.setenv("NO_PROXY", "*")
    else:
        monkeypatch.setenv(through, proxy)

    assert (await both(config(cluster=cluster))).header("proxy-authorization") is None
    seen = [
        (r.target, r.header("proxy-authorization"), r.header("authorization")) for r in plain_server.requests
    ]
    assert seen == [("api.test:443", "Basic bWU6cEBzcw==", None)] * 2


async def test_loopback_is_not_proxied(both, config, plain_server, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", plain_server.url)
    await both(config())
    assert not plain_server.requests


async def test_no_credentials_cross_a_network_in_the_clear(config, kubectl, plain_server, warnings):
    path = config(cluster={"server": "http://api.test", "proxy-url": plain_server.url})
    await kubectl("--kubeconfig", path, "get", "--raw", "/version")
    await get(path)
    seen = [(request.target, request.header("authorization")) for request in plain_server.requests]
    assert seen == [("http://api.test/version", None)] * 2
    assert "does not use TLS" in warnings[0]


@pytest.mark.parametrize(
    ("user", "cluster", "complaint"),
    [
        (None, {"insecure-skip-tls-verify": True}, "insecure-skip-tls-verify are both set"),
        (None, {"insecure-skip-tls-verify": "false"}, "Expected `bool`"),
        (None, {"certificate-authority-data": "YQ=="}, "certificate-authority-data are both set"),
        (None, {"certificate-authority": "absent"}, "cannot read certificate-authority .*absent"),
        (None, {"certificate-authority": "junk"}, "not a PEM certificate"),
        ({"tokenFile": "absent"}, None, "cannot read tokenFile"),
        ({"token": "t", "username": "u"}, None, "both set"),
        ({"token": "t", "as-groups": ["g"]}, None, "needs a user"),
        ({"client-certificate": "junk"}, None, "needed together"),
        ({"client-certificate": "junk", "client-key": "junk"}, None, "not usable PEM"),
        ({"auth-provider": {"name": "gcp"}}, None, "gke-gcloud-auth-plugin"),
        (
            {"exec": {"command": "true", "apiVersion": "client.authentication.k8s.io/v1alpha1"}},
            None,
            "v1alpha1",
        ),
    ],
)
async def test_what_both_refuse(config, kubectl, tmp_path, user, cluster, complaint):
    (tmp_path / "junk").write_text("junk")
    path = config(user, cluster)
    assert (await kubectl("--kubeconfig", path, "get", "--raw", "/version")).returncode == 1
    with pytest.raises(InputError, match=complaint):
        await get(path)


async def test_a_proxy_that_speaks_tls(both, config, server, authority):
    async with Server(authority) as proxy:
        proxy.tunnel_port = server.port
        await both(config(cluster={"server": "https://api.test", "proxy-url": proxy.url}))
        assert [request.target for request in proxy.requests] == ["api.test:443"] * 2


async def test_tls_server_name_holds_behind_a_proxy(both, config, server, plain_server):
    plain_server.tunnel_port = server.port
    cluster = {"server": "https://other.test", "tls-server-name": "api.test", "proxy-url": plain_server.url}
    assert (await both(config(cluster=cluster))).header("host") == "other.test"
