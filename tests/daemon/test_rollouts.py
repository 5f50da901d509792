import pytest

from tests.daemon.support import Daemon, about, create_ready, set_image
from tests.harness import objects, until
from tests.harness.objects import IMAGE
from tests.harness.proxy import error_event

READY = {"conditions": [{"type": "Ready", "status": "True"}]}


def settled(daemon, written):
    name, generation = written["metadata"]["name"], written["metadata"]["generation"]
    is_current = about(name, status="Current")
    return daemon.until(lambda event: is_current(event) and event["object"]["generation"] == generation)


@pytest.mark.parametrize("build", [objects.deployment, objects.statefulset, objects.daemonset])
def test_a_creation_and_a_new_template_are_rollouts(api, daemon, shop, build):
    name = build.__name__
    workload = api.create(build(name, shop))
    daemon.phases(name, 2)
    set_image(api, workload, "app:v2")
    daemon.phases(name, 4)
    events = daemon.rollouts(name)
    assert [(e["phase"], e["images"], e["object"]["generation"]) for e in events] == [
        ("started", [IMAGE], 1),
        ("completed", [IMAGE], 1),
        ("started", ["app:v2"], 2),
        ("completed", ["app:v2"], 2),
    ]
    assert [(e["message"], e["duration"]) for e in events[::2]] == [("created", None), ("updated", None)]
    assert all(event["duration"] > 0 for event in events[1::2])


def test_a_job_completes_or_fails(api, daemon, shop):
    api.create(objects.job("good", shop))
    api.create(objects.job("bad", shop, "app:crash", backoffLimit=0))
    assert daemon.phases("good", 2) == ["started", "completed"]
    assert daemon.phases("bad", 2) == ["started", "failed"]
    assert daemon.metric("rollouts_total", kind="Job", outcome="failed") == 1
    assert daemon.metric("rollout_duration_seconds_sum", kind="Job", outcome="completed") == pytest.approx(
        daemon.rollouts("good")[1]["duration"]
    )


def test_a_broken_image_fails_the_rollout_and_its_fix_is_another(api, daemon, shop):
    broken = api.create(objects.deployment("broken", shop, image="app:missing"))
    assert daemon.phases("broken", 2) == ["started", "failed"]
    assert "ImagePull" in daemon.rollouts("broken")[1]["message"]
    set_image(api, broken, "app:v2")
    assert daemon.phases("broken", 4)[2:] == ["started", "completed"]


def test_a_newer_rollout_or_a_deletion_supersedes(api, daemon, shop):
    slow = api.create(objects.deployment("slow", shop, image="app:hold-1"))
    set_image(api, slow, "app:hold-2")
    api.delete(slow)
    assert daemon.phases("slow", 4) == ["started", "superseded"] * 2
    assert [(e["images"], e["message"]) for e in daemon.rollouts("slow")[1::2]] == [
        (["app:hold-1"], "a newer rollout started"),
        (["app:hold-2"], "it was deleted"),
    ]


def test_scaling_annotating_and_losing_a_pod_are_not_rollouts(api, daemon, shop):
    steady = api.create(objects.deployment("steady", shop))
    daemon.phases("steady", 2)
    settled(daemon, api.patch(steady, {"spec": {"replicas": 2}}))
    last = settled(daemon, api.patch(steady, {"metadata": {"annotations": {"a": "b"}, "labels": {"c": "d"}}}))
    api.delete(api.list("Pod", shop, labels="app=steady")[0])
    daemon.until(
        lambda e: about("steady", status="Current", previous="InProgress")(e) and e["seq"] > last["seq"]
    )
    assert daemon.phases("steady") == ["started", "completed"]


def test_a_kind_without_a_generation_has_no_rollouts(api, daemon, shop):
    api.create(objects.secret("password", shop, {"password": "hunter2"}))
    daemon.until(about("password", status="Current"))
    assert daemon.phases("password") == []


def test_what_is_found_at_start_up_is_no_rollout(api, cluster, kubelet, namespace):
    api.create(objects.deployment("under-way", namespace, image="app:hold"))
    with Daemon(cluster.kubeconfig, namespace) as daemon:
        daemon.until(about("under-way", status="InProgress"))
        kubelet.release(namespace)
        daemon.until(about("under-way", status="Current"))
        assert daemon.phases("under-way") == []


def test_a_relist_reports_only_what_happened_meanwhile(api, proxy, namespace):
    _, changed, replaced = (
        create_ready(api, objects.deployment(name, namespace)) for name in ("same", "changed", "replaced")
    )
    with Daemon(proxy.kubeconfig, namespace, diagnose=False) as daemon:
        set_image(api, replaced, "app:hold")
        daemon.phases("replaced", 1)
        proxy.hold()
        set_image(api, changed, "app:v2")
        api.delete(replaced)
        api.create(objects.deployment("replaced", namespace))
        relist = proxy.delay({"verb": "list"})
        assert proxy.push(error_event(410))
        until(lambda: relist.hits and not proxy.watches())
        proxy.release()
        relist.release()
        assert daemon.phases("changed", 2) == ["started", "completed"]
        assert daemon.phases("replaced", 4) == ["started", "superseded", "started", "completed"]
        assert [event["message"] for event in daemon.rollouts("replaced")[1:3]] == [
            "it was deleted",
            "created",
        ]
        assert len(list(filter(about("same"), daemon.events))) == 1


def test_gaining_the_label_is_no_rollout_and_losing_it_ends_one(api, cluster, namespace):
    with Daemon(cluster.kubeconfig, namespace, selector="shard=a") as daemon:
        joiner = create_ready(api, objects.deployment("joiner", namespace))
        api.patch(joiner, {"metadata": {"labels": {"shard": "a"}}})
        born = api.create(objects.deployment("born", namespace, image="app:hold", labels={"shard": "a"}))
        api.patch(born, {"metadata": {"labels": {"shard": "b"}}})
        assert daemon.phases("born", 2) == ["started", "superseded"]
        assert daemon.phases("joiner") == []
        assert daemon.names() == {"joiner"}


def test_a_type_is_picked_up_when_its_crd_arrives_and_again_after_its_removal(api, cluster, namespace):
    group = f"{namespace}.example.com"
    with Daemon(cluster.kubeconfig, namespace, types=[f"sprockets.{group}"], diagnose=False) as daemon:
        assert daemon.metric("missing_types") == 1
        crd = api.install_crd(group, "Sprocket")
        sprocket = api.create(objects.custom(f"{group}/v1", "Sprocket", "w", namespace, spec={"replicas": 1}))
        assert daemon.phases("w", 1) == ["started"]
        assert daemon.metric("missing_types") == 0
        api.patch_status(sprocket, READY)
        settled(daemon, api.patch(sprocket, {"spec": {"replicas": 2}}))
        assert daemon.phases("w") == ["started", "completed"]
        api.patch(sprocket, {"spec": {"colour": "red"}})
        assert daemon.phases("w", 4)[2:] == ["started", "completed"]

        api.delete(crd)
        daemon.until(lambda event: event.get("state") == "missing")
        assert (daemon.names(), daemon.metric("missing_types")) == (set(), 1)
        api.install_crd(group, "Sprocket", versions=["v2"])
        api.patch_status(api.create(objects.custom(f"{group}/v2", "Sprocket", "again", namespace)), READY)
        daemon.until(about("again", status="Current"))
        mark = cluster.mark()
        assert daemon.wait(f"sprockets.{group}/again")["outcome"] == "ready"
        asked = [request for request in cluster.requests(since=mark) if request.resource == "sprockets"]
        assert [request.verb for request in asked if request.name] == ["list"]
