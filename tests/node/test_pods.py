"""Pods that change in place, or go."""

import pytest

from tests.harness import command
from tests.node import workloads
from tests.node.registry import image


@pytest.fixture
def pod(cluster, namespace):
    """One that is ready."""
    pod = workloads.pod("web", namespace, container={"resources": {"requests": {"cpu": "10m"}}})
    return cluster.api.until(cluster.api.create(pod), lambda o: o["status"]["containerStatuses"][0]["ready"])


@pytest.fixture
def judge(cluster, namespace):
    def judge(*words):
        return command.run(*words, "pod/web", "-n", namespace, "-ojson", kubeconfig=cluster.kubeconfig)

    return judge


def test_a_wait_for_a_new_image_ends_only_when_it_runs(cluster, namespace, pod, judge):
    slow = image(f"flaky/1/{namespace}:v2")
    cluster.kubectl("set", "image", "pod/web", f"app={slow}", "-n", namespace)
    assert judge("wait", "--settle=0").code == 0
    (container,) = cluster.api.get(pod)["status"]["containerStatuses"]
    assert (container["image"], container["ready"]) == (slow, True)


def test_a_new_image_that_is_missing_is_the_one_named(cluster, namespace, pod, judge):
    cluster.kubectl("set", "image", "pod/web", f"app={image('app:missing')}", "-n", namespace)
    result = judge("wait", "--grace=5s")
    assert result.code == 1, result.stdout
    assert "app:missing" in result.summary["blocking"][0]["causes"][0]["message"]


def test_a_resize_that_the_node_has_no_room_for_is_not_ready(cluster, namespace, pod, judge):
    patch = '{"spec": {"containers": [{"name": "app", "resources": {"requests": {"cpu": "4000"}}}]}}'
    cluster.kubectl("patch", "pod/web", "-n", namespace, "--subresource=resize", "--patch", patch)
    cluster.api.until(pod, lambda o: any(c["type"] == "PodResizePending" for c in o["status"]["conditions"]))
    result = judge("status")
    assert result.code in (1, 3), result.stdout
    assert "capacity" in result.stdout


def test_a_deleted_pod_that_exits_cleanly_is_not_ready(cluster, pod, judge):
    cluster.api.patch(pod, {"metadata": {"finalizers": ["example.com/keep"]}})
    cluster.api.delete(pod, grace=30)
    cluster.api.until(pod, lambda o: o["status"]["phase"] == "Succeeded")
    assert judge("status").summary["counts"] == {"Terminating": 1}
