import asyncio
import subprocess
import sys

import pytest

from tests.harness import command
from tests.kube.support import reply

DEFERRED = """
from rollout_watch.kube.lazy_import import defer_generated_code
defer_generated_code()
import rollout_watch.kube.client, sys
assert "kubernetes_asyncio.client.models.v1_pod" not in sys.modules
assert "urllib3.util" not in sys.modules
"""


@pytest.mark.parametrize(
    "use",
    [
        "from kubernetes_asyncio.client import ApiClient, V1Pod\n"
        "assert ApiClient is rollout_watch.kube.client.ApiClient",
        "import kubernetes_asyncio as k\n"
        "assert k.config.load_kube_config and k.client.models.V1Pod and k.client.CoreV1Api",
        "from urllib3.exceptions import HTTPError\nimport urllib3\nassert urllib3.PoolManager",
        "assert rollout_watch.kube.client.Configuration(username='a', password='b').get_basic_auth_token()",
    ],
)
def test_what_was_put_off_is_there_once_it_is_asked_for(use):
    result = subprocess.run([sys.executable, "-c", DEFERRED + use], capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (0, "")


@pytest.mark.parametrize("is_trusted", [True, False])
@pytest.mark.parametrize("peer", ["server", "proxy"])
async def test_the_command_asks_the_systems_authorities(config, server, authority, peer, is_trusted):
    cluster = {"server": "http://api.test", "proxy-url": server.url} if peer == "proxy" else {}
    path = config(cluster={**cluster, "certificate-authority": ""})
    server.answer = lambda _: reply(403)
    env = {"SSL_CERT_FILE": str(authority.cert_file)} if is_trusted else {}
    result = await asyncio.to_thread(command.run, "status", "deploy/web", kubeconfig=path, env=env)
    assert (bool(server.requests), "not trusted" in result.stderr) == (is_trusted, not is_trusted), result
