"""Situations in which other tools gave a wrong answer."""

import pytest

from rollout_watch import RolloutTimeout, Tracker
from tests.harness import objects
from tests.harness.command import run, start
from tests.tracker.support import Recorder, ready


async def test_a_daemonset_that_no_controller_has_seen_is_not_ready(bare_cluster):
    agent = bare_cluster.api.apply(objects.daemonset("agent", bare_cluster.create_namespace()))
    assert set(agent["status"].values()) == {0}
    async with Tracker(kubeconfig=bare_cluster.kubeconfig) as tracker, Recorder(tracker) as seen:
        wait = seen.wait(agent)
        assert (await seen.until("agent")).status == "InProgress"
        bare_cluster.api.patch_status(agent, {"observedGeneration": 1})
        (result,) = (await wait).objects
    assert result.status == "Current" and "no node" in result.message


async def test_a_daemonset_update_ends_only_when_every_pod_is_updated_and_available(
    cluster, namespace, kubelet, seen
):
    await seen.wait(cluster.api.apply(objects.daemonset("agent", namespace, "agent:1")))
    kubelet.hold(namespace)
    updated = cluster.api.apply(objects.daemonset("agent", namespace, "agent:2"))
    since = len(seen.events)
    wait = seen.wait(updated)
    for count in (1, 2):
        await seen.until("agent", progress={"desired": 2, "updated": count, "available": 1})
        assert not wait.done()
        kubelet.release(namespace, 1)
    (result,) = (await wait).objects
    assert result.progress == {"desired": 2, "updated": 2, "available": 2}
    await seen.until(type="summary")
    assert seen.statuses("agent", since).count("Current") == 1
    pods = cluster.api.list("Pod", namespace)
    assert [pod["spec"]["containers"][0]["image"] for pod in pods] == ["agent:2"] * 2


@pytest.mark.parametrize(
    ("kind", "scope"), [("ConfigConnector", "Cluster"), ("ConfigConnectorContext", "Namespaced")]
)
async def test_config_connector_has_only_a_healthy_flag(cluster, namespace, seen, kind, scope):
    cluster.api.install_crd("core.cnrm.cloud.google.com", kind, scope=scope)
    home = namespace if scope == "Namespaced" else None
    obj = cluster.api.apply(objects.custom("core.cnrm.cloud.google.com/v1", kind, namespace, home, spec={}))
    wait = seen.wait(f"{kind}/{namespace}", namespace=namespace)
    first = await seen.until(namespace)
    assert (first.status, first.reason, first.object.namespace) == ("InProgress", "NoStatus", home)
    cluster.api.patch_status(obj, {"healthy": False, "errors": ["no service account"]})
    unhealthy = await seen.until(namespace)
    assert unhealthy.status == "InProgress" and "no service account" in unhealthy.message
    cluster.api.patch_status(obj, {"healthy": True, "errors": None, "observedGeneration": 0})
    assert (await wait).counts == {"Current": 1}


async def test_writes_that_change_no_verdict_send_no_event(widgets, seen):
    status = ready(False, reason="Starting")
    obj = widgets.create("noisy", status)
    seen.wait(["widget/noisy", "widget/never"])
    await seen.until("noisy")
    for turn in range(20):
        widgets.set("noisy", status)
        widgets.set(
            "noisy", ready(False, reason="Starting", lastHeartbeatTime=f"2030-01-01T00:00:{turn:02}Z")
        )
        widgets.api.patch(obj, {"metadata": {"annotations": {"turn": str(turn)}}})
    widgets.set("noisy", ready())
    widgets.create("never")
    await seen.until("never", status="InProgress")
    assert seen.statuses("noisy") == ["InProgress", "Current"]


async def test_a_kruise_statefulset_is_never_taken_for_an_apps_one(cluster, namespace, tracker):
    cluster.api.install_crd(
        "apps.kruise.io", "StatefulSet", versions=["v1beta1"], short_names=["sts", "asts"]
    )
    db = objects.custom("apps.kruise.io/v1beta1", "StatefulSet", "db", namespace, spec={"replicas": 2})
    cluster.api.apply(db)
    for target in ("asts/db", "sts.apps.kruise.io/db", "statefulsets.v1beta1.apps.kruise.io/db", db):
        with pytest.raises(RolloutTimeout) as raised:
            await tracker.wait_all(target, timeout=0)
        (result,) = raised.value.report.blocking
        assert (result.status, result.reason, result.rule) == (
            "InProgress",
            "NoStatus",
            "apps.kruise.io/StatefulSet",
        )

    wrong = run("status", "sts/db", "-n", namespace, "-o", "json", kubeconfig=cluster.kubeconfig)
    (missing,) = wrong.summary["blocking"]
    assert (wrong.code, missing["object"]["apiVersion"], missing["status"]) == (3, "apps/v1", "NotFound")
    assert "sts.apps.kruise.io/" in missing["hint"]
    assert "statefulsets.apps.kruise.io" in wrong.stderr

    with start("wait", "asts/db", "-n", namespace, "-o", "json", kubeconfig=cluster.kubeconfig) as wait:
        wait.until(reason="NoStatus")
        counters = (
            "replicas",
            "readyReplicas",
            "availableReplicas",
            "updatedReplicas",
            "updatedAvailableReplicas",
        )
        cluster.api.patch_status(db, {"observedGeneration": 1, **dict.fromkeys(counters, 2)})
        assert wait.finish().code == 0
