"""Causes that rest on what only a real kubelet writes."""

import json

import pytest

from tests.harness import command
from tests.node import workloads
from tests.node.cluster import NODE
from tests.node.registry import IDLE, image


@pytest.fixture
def wait(cluster, namespace):
    def run(*arguments, code):
        arguments = ("wait", *arguments, "-n", namespace, "-o", "json", "--timeout=100s")
        result = command.run(*arguments, kubeconfig=cluster.kubeconfig, timeout=120)
        assert result.code == code, result.summary
        return result.summary["blocking"][0] if code else None

    return run


def running_pod(cluster, namespace, script=IDLE, **container):
    pod = cluster.api.apply(workloads.pod("web", namespace, script, container=container))
    return cluster.api.until(pod, lambda o: o["status"]["containerStatuses"][0]["ready"], timeout=90)


@pytest.mark.parametrize("probe", ["liveness", "startup"])
def test_a_kill_names_its_probe(cluster, namespace, wait, probe):
    probes = {f"{probe}Probe": workloads.probe("echo no database; false", failureThreshold=2)}
    cluster.api.apply(workloads.deployment("web", namespace, container=probes))
    blocker = wait("deploy/web", "--grace=5s", code=1)
    cause = blocker["causes"][0]
    assert (blocker["reason"], cause["nodes"]) == (f"{probe.title()}ProbeFailed", [NODE])
    assert cause["message"] == f"container app is killed because its {probe} probe fails: no database"


def test_a_kill_names_its_hook(cluster, namespace, wait):
    hook = {"postStart": {"exec": {"command": ["sh", "-c", "exit 3"]}}}
    cluster.api.apply(workloads.deployment("web", namespace, container={"lifecycle": hook}))
    assert wait("deploy/web", "--grace=8s", code=1)["reason"] == "PostStartHookError"


def test_a_slow_pull_after_a_passing_error_passes(cluster, namespace, wait):
    slow = image(f"flaky/30/{namespace}:v1")
    cluster.api.apply(workloads.deployment("web", namespace, container={"image": slow}))
    wait("deploy/web", "--grace=35s", code=0)


@pytest.mark.parametrize("script", ["echo no database; exit 2", "echo no database; sleep 3; exit 2"])
def test_a_job_that_runs_out_of_restarts_keeps_its_cause_and_logs(cluster, namespace, wait, script):
    pod = {"restartPolicy": "OnFailure"}
    cluster.api.apply(workloads.job("task", namespace, script, pod=pod, backoffLimit=2))
    cause = wait("job/task", "--logs", code=1)["causes"][0]
    assert (cause["message"], cause["logs"]) == (
        "container app keeps crashing with exit code 2",
        "no database",
    )


def test_a_job_past_its_deadline_keeps_its_logs(cluster, namespace, wait):
    cluster.api.apply(workloads.job("task", namespace, "echo locked; sleep 999", activeDeadlineSeconds=25))
    cause = wait("job/task", "--logs", code=1)["causes"][0]
    assert (cause["reason"], cause["logs"]) == ("ContainerStillRunning", "locked")


def test_the_container_that_holds_a_job_open_is_named(cluster, namespace, wait):
    pod = {"containers": [workloads.container("task", "true"), workloads.container("proxy")]}
    cluster.api.apply(workloads.job("task", namespace, pod=pod, activeDeadlineSeconds=25))
    (cause,) = wait("job/task", code=1)["causes"]
    assert cause["message"] == "container proxy is still running after task has ended"


def test_a_pod_does_not_pass_on_the_image_that_it_had(cluster, namespace, wait):
    # It ignores SIGTERM, so it stays Ready for its whole grace period.
    pod = workloads.pod("web", namespace, "sleep 999", terminationGracePeriodSeconds=15)
    cluster.api.until(
        cluster.api.apply(pod), lambda o: o["status"]["containerStatuses"][0]["ready"], timeout=90
    )
    cluster.kubectl("set", "image", "pod/web", f"app={image('app:missing')}", "-n", namespace)
    (cause,) = wait("pod/web", "--grace=2s", code=1)["causes"]
    assert cause["message"] == f"cannot pull {image('app:missing')}: not found"


def test_a_pod_does_not_pass_on_the_image_that_it_was_pulling(cluster, namespace, wait):
    slow = {"image": image(f"slow/6/{namespace}:v1")}
    pod = workloads.pod("web", namespace, "sleep 999", container=slow, terminationGracePeriodSeconds=15)
    cluster.api.until(cluster.api.apply(pod), lambda o: o["status"]["containerStatuses"], timeout=90)
    cluster.kubectl("set", "image", "pod/web", f"app={image('app:missing')}", "-n", namespace)
    (cause,) = wait("pod/web", "--grace=2s", code=1)["causes"]
    assert cause["message"] == f"cannot pull {image('app:missing')}: not found"


def test_a_pod_passes_with_its_new_image(cluster, namespace, wait):
    pod = running_pod(cluster, namespace, "sleep 999")
    cluster.kubectl("set", "image", "pod/web", f"app={image('app:v2')}", "-n", namespace)
    wait("pod/web", code=0)
    assert cluster.api.get(pod)["status"]["containerStatuses"][0]["image"] == image("app:v2")


@pytest.mark.parametrize(("memory", "code"), [("64Mi", 0), ("9000Gi", 1)])
def test_a_resize_is_waited_for(cluster, namespace, wait, memory, code):
    pod = running_pod(cluster, namespace, resources={"requests": {"memory": "32Mi"}})
    patch = {"spec": {"containers": [{"name": "app", "resources": {"requests": {"memory": memory}}}]}}
    cluster.kubectl("patch", "pod/web", "--subresource=resize", "-p", json.dumps(patch), "-n", namespace)
    wait("pod/web", "--grace=2s", code=code)
    given = cluster.api.get(pod)["status"]["containerStatuses"][0]["resources"]["requests"]["memory"]
    assert given == ("32Mi" if code else memory)
