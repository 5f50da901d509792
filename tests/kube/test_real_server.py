import json

import pytest
from kubernetes_asyncio.config import new_client_from_config

from rollout_watch.kube.connection import connect
from rollout_watch.kube.failures import ApiError
from tests.kube.support import FakePlugin, get, inline

NODES = "/api/v1/nodes"


@pytest.mark.parametrize("way", ["certificate", "plugin certificate", "impersonation"])
async def test_the_server_takes_us_for_the_same_user_as_kubectl(bare_cluster, tmp_path, way):
    cert, key = bare_cluster.authority.client("ann")
    plugin = FakePlugin(tmp_path)
    plugin.gives(clientCertificateData=cert.read_text(), clientKeyData=key.read_text())
    user = {
        "certificate": {"client-certificate-data": inline(cert), "client-key-data": inline(key)},
        "plugin certificate": plugin.user(),
        "impersonation": {"token": bare_cluster.token, "as": "ann", "as-user-extra": {"a.io/b": ["c"]}},
    }[way]
    path = bare_cluster.kubeconfig_for(user=user, cluster={"tls-server-name": "kubernetes"})

    with pytest.raises(ApiError, match='User "ann" cannot list') as caught:
        await get(path, NODES)
    assert (caught.value.code, caught.value.reason) == (403, "Forbidden")
    assert caught.value.message in bare_cluster.kubectl("get", "nodes", kubeconfig=path, check=False).stderr


async def test_every_impersonated_group_counts(bare_cluster):
    body = await get(bare_cluster.kubeconfig, NODES, as_user="ann", as_groups=["a", "system:masters", "b"])
    assert json.loads(body)["kind"] == "NodeList"


@pytest.mark.parametrize("source", ["file", "plugin"])
async def test_a_refused_token_is_renewed(bare_cluster, tmp_path, source):
    plugin, file = FakePlugin(tmp_path), tmp_path / "token"
    file.write_text("stale\n")
    user = plugin.user() if source == "plugin" else {"tokenFile": file}
    async with connect(kubeconfig=bare_cluster.kubeconfig_for(user=user)) as connection:
        await connection.authenticate()
        plugin.gives(token=bare_cluster.token)
        file.write_text(bare_cluster.token)
        assert json.loads(await connection.get(NODES))["kind"] == "NodeList"


async def test_a_watch_on_a_callers_client_delivers_and_ends_cleanly(bare_cluster):
    name = bare_cluster.create_namespace()
    query = [("watch", "true"), ("timeoutSeconds", "1"), ("fieldSelector", f"metadata.name={name}")]
    async with (
        await new_client_from_config(str(bare_cluster.kubeconfig), persist_config=False) as client,
        connect(api_client=client) as connection,
        connection.stream("/api/v1/namespaces", query, silence=60) as chunks,
    ):
        event = json.loads(b"".join([chunk async for chunk in chunks]))
    assert (event["type"], event["object"]["metadata"]["name"]) == ("ADDED", name)
