"""Types are found as kubectl finds them."""

import pytest

from rollout_watch.kube.connection import connect
from rollout_watch.kube.discovery_formats import fetch_mapper
from tests.harness import objects

NAMES = """
    deploy deployment deployments Deployment deploy.apps deployments.v1.apps Deployment.v1.apps
    deployment.app po pods.v1. ev events events.events.k8s.io event.events hpa
    horizontalpodautoscalers.v1.autoscaling ns sc
    storageclass.storage crd cj sts sts.apps asts sts.apps.kruise.io statefulset statefulsets.apps.kruise
    svc service service.names.example.com pod cm secret nonesuch deploy.batch deployments.v9.apps
"""


async def catalog_of(kubeconfig):
    async with connect(kubeconfig=kubeconfig) as connection:
        return await fetch_mapper(connection)


@pytest.fixture
def rivals(cluster):
    cluster.api.install_crd(
        "apps.kruise.io", "StatefulSet", versions=["v1beta1"], short_names=["sts", "asts"]
    )
    cluster.api.install_crd("names.example.com", "Service", short_names=["pod", "cm"])


async def test_each_name_means_what_it_means_to_kubectl(cluster, proxy, namespace, rivals):
    catalog = await catalog_of(cluster.kubeconfig)
    ours, theirs = {}, {}
    for name in NAMES.split():
        before = len(proxy.requests)
        cluster.kubectl("get", f"{name}/x", "-n", namespace, kubeconfig=proxy.kubeconfig, check=False)
        paths = [a.path for a in proxy.requests[before:] if a.name == "x"]
        theirs[name] = [path.replace(f"/namespaces/{namespace}", "").split("/", 2)[2] for path in paths[:1]]
        ours[name] = [f"{found.api_version}/{found.plural}/x" for found in catalog.find(name)]
    assert ours == theirs
    assert sum(map(bool, ours.values())) > 30


async def test_a_server_without_aggregated_discovery_gives_the_same_catalog(cluster, proxy, rivals):
    aggregated = await catalog_of(cluster.kubeconfig)
    for root in ("/api", "/apis"):
        proxy.inject({"path": root}, body=cluster.api.request("GET", root))
    proxy.inject({"path": "/apis/policy/v1"}, 503)
    legacy = await catalog_of(proxy.kubeconfig)
    assert all(legacy.find(name) == aggregated.find(name) for name in NAMES.split())
    assert legacy.unavailable_groups == {"policy"} and not legacy.find("pdb")
    assert legacy.find("deploy")[0].has_status and not legacy.find("cm")[0].has_status


async def test_a_version_that_is_not_served_falls_back_to_one_that_is(cluster, namespace, tracker):
    stored = cluster.api.apply(objects.deployment("web", namespace))
    report = await tracker.wait_all({**stored, "apiVersion": "apps/v1beta2"})
    assert report.objects[0].object.api_version == "apps/v1"
