"""A wrong Failed rolls back a good release. These try to provoke one."""

import asyncio
from functools import partial

import pytest

from tests.diagnosis.support import (
    CRASH,
    FIXED,
    GOOD,
    HOLD,
    MISSING,
    is_backing_off,
    owner_reference,
    play,
    reasons,
)
from tests.harness import async_until
from tests.harness.objects import custom, daemonset, deployment, pod, statefulset

GROUP = "blame.example.com"
UNREADY = {"conditions": [{"type": "Ready", "status": "False"}]}
HASH = "controller-revision-hash"
KEEP = {"metadata": {"finalizers": ["example.com/keep"]}}
fleet = partial(custom, f"{GROUP}/v1", "Fleet")


@pytest.fixture(scope="module", autouse=True)
def _fleets(cluster):
    cluster.api.install_crd(GROUP, "Fleet")


async def survives(scene, obj, **options):
    """The object after a wait that is long enough for a symptom to fail it."""
    wait = await scene.follow(obj, grace=0.1, timeout=3, **options)
    (blocker,) = (await wait.ends("timeout")).blocking
    assert "Failed" not in [event.status for event in wait.seen]
    return blocker


async def broken(scene, build, count=1, **options):
    obj = scene.apply(build, image=CRASH, **options)
    await scene.pods(count, is_backing_off)
    return obj


def changed_fleet(scene, **status):
    scene.apply(fleet, spec={"version": 1})
    obj = scene.apply(fleet, spec={"version": 2})
    return scene.api.patch_status(obj, {**UNREADY, "observedGeneration": 2, **status})


async def test_only_the_newest_revision_is_blamed(cluster):
    async def old_pod_beside_its_fix(scene):
        await broken(scene, deployment)
        assert (await survives(scene, scene.apply(deployment, image=HOLD))).causes == ()
        assert await scene.pods(1, is_backing_off)

    async def rollback(scene):
        scene.apply(deployment, image=HOLD)
        await scene.pods()
        await broken(scene, deployment)
        assert (await survives(scene, scene.apply(deployment, image=HOLD))).causes == ()

    async def rollback_to_a_broken_revision_does_fail(scene):
        await broken(scene, deployment)
        scene.apply(deployment, image=HOLD)
        await scene.pods(2)
        await (await scene.follow(scene.apply(deployment, image=CRASH), grace=0.1)).ends("failed")

    async def recreate_with_the_old_pod_still_there(scene):
        recreate = {"strategy": {"type": "Recreate"}}
        await broken(scene, deployment, **recreate)
        scene.api.patch((await scene.pods())[0], KEEP)
        assert (await survives(scene, scene.apply(deployment, image=HOLD, **recreate))).causes == ()

    async def fix_while_paused(goal, scene):
        await broken(scene, deployment)
        assert (
            await survives(scene, scene.apply(deployment, image=FIXED, paused=True), for_=goal)
        ).causes == ()

    async def paused_while_crashing(scene):
        await broken(scene, deployment)
        blocker = await survives(scene, scene.apply(deployment, image=CRASH, paused=True))
        assert (blocker.reason, reasons(blocker)) == ("Paused", ["CrashLoopBackOff"])

    async def held_back(build, strategy, scene):
        options = {"replicas": 2, "podManagementPolicy": "Parallel"} if build is statefulset else {}
        await broken(scene, build, 2, updateStrategy=strategy, **options)
        blocker = await survives(scene, scene.apply(build, image=FIXED, updateStrategy=strategy, **options))
        assert blocker.causes == ()
        assert "of an older revision is stuck" in blocker.hint

    async def daemonset_fix(scene):
        await broken(scene, daemonset, 2)
        surge = {"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 0}}
        assert (await survives(scene, scene.apply(daemonset, image=HOLD, updateStrategy=surge))).causes == ()

    async def stateful_set_that_waits_for_its_broken_pod(scene):
        await broken(scene, statefulset)
        assert (await survives(scene, scene.apply(statefulset, image=FIXED))).hint.startswith("pod web-0 ")

    async def stranger_with_the_same_labels(scene):
        web = scene.apply(deployment, image=HOLD)
        labels = (await scene.pods())[0]["metadata"]["labels"]
        scene.own_pod(scene.apply(fleet), "stranger", CRASH, labels)
        scene.api.create(pod("stray", scene.namespace, CRASH, labels={"app": "web"}))
        assert (await survives(scene, web)).causes == ()

    async def pods_of_a_deleted_namesake(scene):
        old = await broken(scene, deployment)
        scene.api.patch((await scene.pods())[0], KEEP)
        scene.api.delete(old)
        assert (await survives(scene, scene.apply(deployment, image=HOLD))).causes == ()

    async def scaling_away_the_broken_pod(scene):
        options = {"image": CRASH, "podManagementPolicy": "Parallel", "minReadySeconds": 300}
        scene.apply(statefulset, replicas=2, **options)
        first, second = await scene.pods(2, is_backing_off)
        scene.kubelet.heal(first)
        scene.api.patch(second, KEEP)
        assert (await survives(scene, scene.apply(statefulset, replicas=1, **options))).causes == ()

    await play(
        cluster,
        old_pod_beside_its_fix,
        rollback,
        rollback_to_a_broken_revision_does_fail,
        recreate_with_the_old_pod_still_there,
        partial(fix_while_paused, "ready"),
        partial(fix_while_paused, "condition=Available"),
        paused_while_crashing,
        partial(held_back, statefulset, {"rollingUpdate": {"partition": 1}}),
        partial(held_back, statefulset, {"type": "OnDelete"}),
        partial(held_back, daemonset, {"type": "OnDelete"}),
        daemonset_fix,
        stateful_set_that_waits_for_its_broken_pod,
        stranger_with_the_same_labels,
        pods_of_a_deleted_namesake,
        scaling_away_the_broken_pod,
    )


async def test_custom_owners(cluster):
    async def never_changed(scene):
        owner = scene.api.patch_status(scene.apply(fleet), UNREADY)
        scene.own_pod(owner, "head", CRASH)
        scene.own_pod(owner, "worker", GOOD)
        await (await scene.follow(owner, grace=0.1)).ends("failed")

    async def stated_revision(revision, scene):
        owner = changed_fleet(scene, updateRevision=f"web-{revision}")
        scene.own_pod(owner, "crashing", CRASH, {HASH: "aaa"})
        scene.own_pod(owner, "starting", HOLD, {HASH: "bbb"})
        if revision == "aaa":
            await (await scene.follow(owner, grace=0.1)).ends("failed")
        else:
            assert (await survives(scene, owner)).causes == ()

    async def no_revision_and_a_fix_beside_it(scene):
        owner = changed_fleet(scene)
        scene.own_pod(owner, "old", CRASH)
        scene.own_pod(owner, "new", HOLD)
        assert (await survives(scene, owner)).causes == ()

    async def no_revision_and_no_other_pod(scene):
        owner = changed_fleet(scene)
        scene.own_pod(owner, "old-or-new", CRASH)
        assert reasons(await survives(scene, owner)) == ["CrashLoopBackOff"]

    async def through_replica_sets(scene):
        owner = changed_fleet(scene, currentPodHash="bbb")
        for revision, image in (("aaa", CRASH), ("bbb", MISSING)):
            labels = {"rollouts-pod-template-hash": revision}
            replica_set = deployment(revision, scene.namespace, image=image, labels=labels)
            replica_set["metadata"]["ownerReferences"] = [owner_reference(owner)]
            scene.api.create({**replica_set, "kind": "ReplicaSet"})
        (blocker,) = (await (await scene.follow(owner, grace=0.1)).ends("failed")).blocking
        assert reasons(blocker) == ["ImagePullBackOff"]

    await play(
        cluster,
        never_changed,
        partial(stated_revision, "aaa"),
        partial(stated_revision, "bbb"),
        no_revision_and_a_fix_beside_it,
        no_revision_and_no_other_pod,
        through_replica_sets,
    )


async def test_the_grace_period_starts_anew_and_needs_a_current_view(cluster):
    clock = asyncio.get_running_loop().time

    async def observer(scene, obj):
        """A wait that a failure does not end."""
        never = pod("never", scene.namespace)
        return await scene.follow(obj, also=[never], fail_fast=False, grace=1.5)

    async def fix_after_a_failure(scene):
        watching = await observer(scene, await broken(scene, deployment))
        await watching.until(lambda event: event.status == "Failed")
        await (await scene.follow(scene.apply(deployment, image=FIXED), grace=1.5)).ends("ready")

    async def cure_after_a_failure(scene):
        watching = await observer(scene, await broken(scene, deployment, minReadySeconds=300))
        await watching.until(lambda event: event.status == "Failed")
        scene.kubelet.heal(scene.namespace)
        await watching.until(lambda event: event.status == "InProgress" and not event.causes)

    async def in_place_update(scene):
        owner = changed_fleet(scene, updateRevision="aaa")
        sick = scene.own_pod(owner, "web-0", CRASH, {HASH: "aaa"})
        watching = await observer(scene, owner)
        await watching.until(lambda event: event.status == "Failed")
        updated_at = clock()
        owner = scene.apply(fleet, spec={"version": 3})
        scene.api.patch(sick, {"metadata": {"labels": {HASH: "bbb"}}})
        scene.api.patch_status(owner, {"observedGeneration": 3, "updateRevision": "bbb"})
        await watching.until(lambda event: event.object.generation == 3 and event.status == "Failed")
        assert clock() - updated_at >= 1.5

    async def one_symptom_after_another(scene):
        owner = scene.api.patch_status(scene.apply(fleet), UNREADY)
        # No kubelet writes the status of a pod that is never scheduled.
        sick = pod("web-1", scene.namespace, schedulerName="none")
        sick["metadata"]["ownerReferences"] = [owner_reference(owner)]
        sick = scene.api.create(sick)
        watching = await observer(scene, owner)
        for reason in ("ImagePullBackOff", "CrashLoopBackOff"):
            began = clock()
            container = {"name": "app", "image": GOOD, "state": {"waiting": {"reason": reason}}}
            scene.api.patch_status(sick, {"containerStatuses": [container]})
            await watching.until(lambda event, r=reason: (event.status, event.reason) == ("Failed", r))
            assert clock() - began >= 1.5

    async def pod_stream_that_fails(fault, scene):
        proxy = scene.through_proxy()
        wait = await scene.follow(await broken(scene, deployment, minReadySeconds=300), grace=3)
        await wait.cause("CrashLoopBackOff")
        proxy.hold("pods")
        if fault == "broken":
            refusal = proxy.inject("pods", 500, times=None)
            proxy.cut("pods")
        scene.kubelet.heal(scene.namespace)
        if fault == "broken":
            (blocker,) = (await (await scene.follow(wait.obj, grace=0, timeout=3.5)).ends("timeout")).blocking
            assert blocker.status == "InProgress"
            refusal.release()
            proxy.release()
        await wait.until(lambda event: not event.causes)
        assert "Failed" not in [event.status for event in wait.seen]

    await play(
        cluster,
        fix_after_a_failure,
        cure_after_a_failure,
        in_place_update,
        one_symptom_after_another,
        partial(pod_stream_that_fails, "silently"),
        partial(pod_stream_that_fails, "broken"),
    )


async def test_a_fix_that_a_dead_watch_hides(cluster):
    async def scenario(scene):
        proxy = scene.through_proxy()
        wait = await scene.follow(await broken(scene, deployment), grace=1.5)
        await wait.cause("CrashLoopBackOff")
        proxy.hold("deployments")
        scene.apply(deployment, image=HOLD)
        await async_until(lambda: wait.done or wait.seen[-1].object.generation == 2)
        proxy.release()
        scene.kubelet.release(scene.namespace)
        await wait.ends("ready")

    await play(cluster, scenario)


async def test_a_failure_that_the_controller_retries(cluster):
    cluster.api.install_crd("storage.cnrm.cloud.google.com", "StorageBucket")
    make = partial(custom, "storage.cnrm.cloud.google.com/v1", "StorageBucket")

    def report(scene, bucket, reason):
        status = "True" if reason == "UpToDate" else "False"
        condition = {"type": "Ready", "status": status, "reason": reason, "message": "403 from the cloud"}
        return scene.api.patch_status(bucket, {"observedGeneration": 1, "conditions": [condition]})

    async def outlasts(scene):
        wait = await scene.follow(report(scene, scene.apply(make), "UpdateFailed"), grace=1, diagnose=False)
        (blocker,) = (await wait.ends("failed")).blocking
        assert (wait.seen[0].status, blocker.reason) == ("InProgress", "UpdateFailed")
        assert "403 from the cloud" in blocker.message

    async def clears(scene):
        bucket = report(scene, scene.apply(make), "UpdateFailed")
        wait = await scene.follow(bucket, grace=20)
        await wait.until(lambda event: event.reason == "UpdateFailed")
        report(scene, bucket, "UpToDate")
        await wait.ends("ready")

    async def an_event_does_not_keep_it_failed(scene):
        bucket = report(scene, scene.apply(make), "UpdateFailed")
        scene.warn(bucket, "Refused", "403 from the cloud")
        wait = await scene.follow(bucket, also=[pod("never", scene.namespace)], fail_fast=False, grace=0.1)
        await wait.until(lambda event: event.status == "Failed" and event.causes)
        report(scene, bucket, "Updating")
        await wait.until(lambda event: (event.status, event.reason) == ("InProgress", "Updating"))

    await play(cluster, outlasts, clears, an_event_does_not_keep_it_failed)
