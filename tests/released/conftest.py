import pytest

from tests.harness import objects


@pytest.fixture(scope="session")
def shop(cluster):
    """A namespace that tests leave as it is.

    `idle` is ready, with no pod that could be too young; `broken` cannot pull its image; `done` has
    failed; the Thing `bare` has no status, so it is only assumed to be ready.
    """
    api, namespace = cluster.api, cluster.create_namespace()
    api.install_crd("released.example.com", "Thing", status=False)
    api.create(objects.custom("released.example.com/v1", "Thing", "bare", namespace))
    idle = api.create(objects.deployment("idle", namespace, replicas=0))
    api.create(objects.deployment("broken", namespace, image="app:missing"))
    done = api.create(objects.job("done", namespace, image="app:crash", backoffLimit=0))
    api.until(idle, lambda obj: len(obj["status"]["conditions"]) == 2)
    api.until(done, lambda obj: any(each["type"] == "Failed" for each in obj["status"]["conditions"]))
    return namespace


@pytest.fixture(scope="session")
def kubeconfig(cluster, shop):
    return cluster.kubeconfig_for(namespace=shop)
