"""Pods that change in place, or go."""

import pytest

from tests.harness import command
from tests.node import workloads
from tests.node.registry import image


@pytest.fixture
def pod(cluster, namespace):
    """One that is ready."""
    pod = workloads.pod("web", namespace)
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


def test_a_deleted_pod_that_exits_cleanly_is_not_ready(cluster, pod, judge):
    cluster.api.patch(pod, {"metadata": {"finalizers": ["example.com/keep"]}})
    cluster.api.delete(pod, grace=30)
    cluster.api.until(pod, lambda o: o["status"]["phase"] == "Succeeded")
    assert judge("status").summary["counts"] == {"Terminating": 1}
