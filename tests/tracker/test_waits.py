"""When a wait ends, and with what."""

import pytest

from rollout_watch import RolloutFailed, RolloutTimeout
from tests.harness import async_until, objects
from tests.tracker.support import FAILED, Widgets, ready


async def test_every_workload_is_followed_under_its_real_controller(cluster, namespace, seen):
    builders = (objects.deployment, objects.statefulset, objects.daemonset, objects.job, objects.pod)
    manifests = [build(build.__name__, namespace) for build in builders]
    manifests += [objects.configmap("settings", namespace), objects.ref("Namespace", namespace)]
    wait = seen.wait(manifests)
    await seen.until("deployment", status="NotFound")
    for manifest in manifests:
        cluster.api.apply(manifest)
    assert (await wait).counts == {"Current": 7}
    assert (await seen.wait("rs", selector="app=deployment")).objects[0].rule == "apps/ReplicaSet"
    everything = await seen.wait("all", select_all=True)
    assert {"Deployment", "ReplicaSet", "Job", "Pod"} < {result.object.kind for result in everything.objects}


async def test_one_that_was_ready_earlier_does_not_count(widgets, seen):
    wait = seen.wait([widgets.create("x", ready()), widgets.create("y")])
    await seen.until("y")
    widgets.delete("x")
    widgets.set("y", ready())
    await seen.until("y", status="Current")
    assert not wait.done()
    widgets.create("x", ready())
    assert (await wait).counts == {"Current": 2}
    assert seen.statuses("x")[:2] == ["Current", "NotFound"]


async def test_a_selection_follows_objects_as_they_come_and_go(widgets, seen):
    on = {"set": "one"}
    widgets.create("stranger", ready())
    with pytest.raises(RolloutTimeout, match=r"no widgets\S* match set=one"):
        await seen.wait("widgets", selector="set=one", timeout=0)
    wait = seen.wait("widgets,deploy", selector="set=one")
    for name in ("leaves", "goes", "stays"):
        widgets.create(name, labels=on)
        await seen.until(name)
    widgets.set("stays", ready())
    widgets.create("leaves", labels={"set": "two"})
    await seen.until("leaves", status="NotFound")
    assert not wait.done()
    widgets.delete("goes")
    assert [result.object.name for result in (await wait).objects] == ["stays"]


async def test_a_selection_on_a_wider_stream_sees_only_its_own(widgets, seen):
    widgets.create("stranger")
    seen.wait("widgets", select_all=True)
    await seen.until("stranger")
    widgets.create("leaves", labels={"set": "one"})
    widgets.create("stays", ready(), labels={"set": "one"})
    wait = seen.wait("widgets", selector="set=one")
    await seen.until("stays", status="Current")
    widgets.create("leaves", labels={"set": "two"})
    assert (await wait).counts == {"Current": 1}


async def test_all_namespaces(cluster, widgets, tracker):
    label = {"run": widgets.namespace}
    widgets.create("x", ready(), labels=label)
    Widgets(cluster, cluster.create_namespace()).create("x", ready(), labels=label)
    report = await tracker.wait_all("widgets", selector=f"run={widgets.namespace}", all_namespaces=True)
    assert len({result.object.namespace for result in report.objects}) == 2


async def test_a_failure_ends_the_wait_unless_the_others_may_settle(widgets, seen):
    objs = [widgets.create("bad", FAILED), widgets.create("slow")]
    with pytest.raises(RolloutFailed) as raised:
        await seen.wait(objs)
    assert raised.value.report.counts == {"Failed": 1, "InProgress": 1}
    with pytest.raises(RolloutFailed):
        await seen.wait(objs, fail_fast=False, timeout=0.2)
    patient = seen.wait(objs, fail_fast=False)
    for _ in range(3):
        await seen.until("slow")
    widgets.set("slow", ready())
    with pytest.raises(RolloutFailed) as raised:
        await patient
    assert raised.value.report.counts == {"Failed": 1, "Current": 1}


async def test_create_needs_only_existence(widgets, seen):
    wait = seen.wait("widget/x", for_="create")
    await seen.until("x", status="NotFound")
    widgets.create("x")
    assert (await wait).outcome == "ready"
    widgets.set("x", FAILED)
    assert (await seen.wait("widget/x", for_="create")).counts == {"Failed": 1}


async def test_delete_waits_for_finalizers(widgets, seen):
    obj = widgets.api.patch(widgets.create("x", FAILED), {"metadata": {"finalizers": ["example.com/keep"]}})
    waits = [
        seen.wait(["widget/x", "widget/never"], for_="delete"),
        seen.wait("widget", select_all=True, for_="delete"),
    ]
    widgets.delete("x")
    assert "example.com/keep" in (await seen.until("x", status="Terminating")).message
    assert not any(wait.done() for wait in waits)
    widgets.api.patch(obj, {"metadata": {"finalizers": None}})
    assert [(await wait).counts for wait in waits] == [{"NotFound": 2}, {}]


async def test_delete_is_over_when_another_object_has_taken_the_name(cluster, namespace, seen):
    await seen.wait(cluster.api.apply(objects.statefulset("db", namespace)))
    wait = seen.wait("pod/db-0", for_="delete")
    await seen.until("db-0")
    cluster.api.delete(objects.ref("Pod", "db-0", namespace))
    assert (await wait).outcome == "ready"


@pytest.mark.parametrize("targets", [{"objs": ["job/migrate"]}, {"objs": ["job"], "select_all": True}])
async def test_a_jobs_outcome_stands_after_its_deletion(cluster, widgets, kubelet, seen, targets):
    job = cluster.api.apply(objects.job("migrate", widgets.namespace, "app:hold", ttlSecondsAfterFinished=0))
    wait = seen.wait(**{**targets, "objs": [*targets["objs"], widgets.create("slow")]})
    await seen.until("migrate")
    kubelet.release(widgets.namespace)
    await seen.until("migrate", status="Current")
    cluster.api.until_gone(job)
    widgets.set("slow", ready())
    assert (await wait).counts == {"Current": 2}
    assert "NotFound" not in seen.statuses("migrate")


async def test_a_manifests_kind_is_waited_for_until_its_crd_is_there(cluster, namespace, seen):
    group = f"{namespace}.example.com"
    manifest = objects.custom(f"{group}/v1", "Late", "x", namespace)
    assert (await seen.wait(manifest, for_="delete")).counts == {"NotFound": 1}
    wait = seen.wait(manifest)
    assert (await seen.until("x")).reason == "KindNotInstalled"
    Widgets(cluster, namespace, "Late", group).create("x", ready())
    assert (await wait).counts == {"Current": 1}


async def test_a_kind_without_status_is_judged_by_its_subresource(cluster, widgets, tracker):
    plain = Widgets(cluster, widgets.namespace, "Plain", status=False).create("x")
    assert (await tracker.wait_all(plain)).objects[0].assumed
    with pytest.raises(RolloutTimeout) as raised:
        await tracker.wait_all(plain, strict=True, timeout=0)
    assert "--strict" in raised.value.report.blocking[0].hint
    with pytest.raises(RolloutTimeout) as raised:
        await tracker.wait_all(widgets.create("x"), timeout=0)
    assert "--assume-ready" in raised.value.report.blocking[0].hint
    assert (await tracker.wait_all("widget/x", assume_ready="widgets", strict=True)).objects[0].assumed


async def test_the_skip_annotation(widgets, tracker):
    skipped = widgets.create("x", FAILED, annotations={"rollout-watch.io/skip": "true"})
    assert (await tracker.wait_all(skipped, strict=True)).objects[0].rule == "skip"


@pytest.mark.parametrize(
    "goal", ["condition=Lit", "jsonpath={.extra.colour}=red", "cel=extra.colour == 'red' && kind == 'Widget'"]
)
async def test_an_expression_gets_what_it_reads_from_a_running_stream(widgets, seen, goal):
    widgets.create("x", ready(False), extra={"colour": "blue"})
    seen.wait("widget/x")
    await seen.until("x")
    wait = seen.wait("widget/x", for_=goal)
    await seen.until("x", rule=goal, status="InProgress")
    widgets.create("x", {"conditions": [{"type": "Lit", "status": "True"}]}, extra={"colour": "red"})
    assert (await wait).objects[0].reason == "ConditionMet"


async def test_diagnosis_does_not_disturb_a_wait_for_its_own_evidence(cluster, namespace, seen):
    await seen.wait([cluster.api.apply(objects.pod(name, namespace)) for name in "ab"])
    failed = cluster.api.apply(objects.job("bad", namespace, "app:crash", backoffLimit=0))
    cluster.api.until(failed, lambda job: job["status"]["conditions"])
    event = objects.custom("v1", "Event", "noted", namespace, involvedObject={"namespace": namespace})
    with pytest.raises(RolloutFailed) as raised:
        await seen.wait([failed, "pod/a", cluster.api.create(event)], timeout=0, diagnose=True)
    assert raised.value.report.counts == {"Failed": 1, "Current": 2}
    assert raised.value.report.blocking[0].causes[0].reason == "ContainerFailed"
    await seen.until(outcome="failed")
    assert {event.state for event in seen.events if event.type == "stream"} == {"synced"}


async def test_only_the_pods_of_a_few_named_workloads_are_read(cluster, namespace, proxy, seen):
    def stuck(name):
        return cluster.api.apply(objects.deployment(name, namespace, image=f"{name}:missing"))

    async def pod_selectors(*names):
        await async_until(
            lambda: {e.object.name for e in seen.events if getattr(e, "causes", ())} == set(names)
        )
        return [
            asked.query.get("labelSelector") for asked in proxy.seen({"verb": "list", "resource": "pods"})
        ]

    seen.wait([stuck("a"), stuck("b")], diagnose=True)
    assert await pod_selectors("a", "b") == ["app in (a,b)"]
    since = len(seen.events)
    seen.wait(stuck("c"), diagnose=True)
    assert await pod_selectors("a", "b", "c") == ["app in (a,b)", None]
    assert all(e.causes for e in seen.events[since:] if e.type == "status" and e.object.name != "c")


async def test_an_applied_object_that_is_gone_again_gets_a_hint(widgets, tracker):
    applied = widgets.create("x")
    widgets.delete("x")
    with pytest.raises(RolloutTimeout) as raised:
        await tracker.wait_all(applied, timeout=0)
    assert "existed once" in raised.value.report.blocking[0].hint


async def test_odd_names_alter_neither_path_nor_selector(cluster, tracker):
    role = cluster.api.apply(objects.ref("ClusterRole", "odd:a,b=c?d#e f\\g"))
    assert (await tracker.wait_all(role, timeout=0)).objects[0].object.uid == role["metadata"]["uid"]
    with pytest.raises(RolloutTimeout, match="NotFound"):
        await tracker.wait_all("clusterrole/admin,metadata.name!=x", timeout=0)
