import pytest

from tests.daemon.support import Daemon, create_ready
from tests.harness import objects


@pytest.fixture(scope="session")
def api(cluster):
    return cluster.api


@pytest.fixture(scope="module")
def shop(cluster):
    """A namespace with one ready Deployment, `web`, which tests leave as it is."""
    namespace = cluster.create_namespace()
    create_ready(cluster.api, objects.deployment("web", namespace))
    return namespace


@pytest.fixture(scope="module")
def daemon(cluster, shop):
    with Daemon(
        cluster.kubeconfig, shop, types=("deploy", "sts", "ds", "job", "secret"), grace="0.2s"
    ) as daemon:
        yield daemon
