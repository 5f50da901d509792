"""What the diagnosis asks of the cluster, and how it does without."""

import asyncio
import secrets
from collections import Counter
from functools import partial

from tests.diagnosis.support import CRASH, FIXED, HOLD, MISSING, is_backing_off, pass_debounce, play, reasons
from tests.harness import command
from tests.harness.objects import custom, deployment, pod
from tests.harness.rbac import rule

EVIDENCE = ("pods", "replicasets", "events")
LOG = {"subresource": "log"}


def asked(proxy):
    return Counter((route.verb, route.resource) for route in proxy.seen(lambda r: r.resource in EVIDENCE))


async def run(scene, *args, kubeconfig=None):
    arguments = (*args, "-n", scene.namespace, "-o", "json")
    return await asyncio.to_thread(command.run, *arguments, kubeconfig=kubeconfig or scene.kubeconfig)


async def test_requests(cluster):
    async def none_for_a_wait_that_passes_at_once(scene):
        proxy = scene.through_proxy()
        await (await scene.follow(await scene.healthy(deployment))).ends("ready")
        assert proxy.seen("deployments")
        assert not asked(proxy)

    async def none_without_diagnosis(scene):
        proxy = scene.through_proxy()
        scene.apply(deployment, image=MISSING)
        result = await run(scene, "wait", "deploy/web", "--no-diagnose", "--grace=0", "--timeout=2s")
        assert (result.code, result.summary["blocking"][0]["causes"]) == (3, [])
        assert not asked(proxy)

    async def the_same_for_any_number_of_workloads(count, scene):
        proxy = scene.through_proxy()
        first, *others = [scene.apply(deployment, f"web-{n}", image=MISSING) for n in range(count)]
        await scene.pods(count, is_backing_off)
        wait = await scene.follow(first, also=others, timeout=2.5)
        report = await wait.ends("timeout")
        assert [reasons(blocker) for blocker in report.blocking] == [["ImagePullBackOff"]] * count
        assert max(asked(proxy).values()) == 1

    async def failures_share_their_check(scene):
        proxy = scene.through_proxy()
        first, *others = [scene.apply(deployment, f"web-{n}", image=MISSING) for n in range(15)]
        await scene.pods(15, is_backing_off)
        report = await (await scene.follow(first, also=others, grace=1, fail_fast=False)).ends("failed")
        assert report.counts == {"Failed": 15}
        assert asked(proxy)["list", "pods"] <= 3

    async def one_stream_for_many_namespaces(scene):
        proxy = scene.through_proxy()
        first, *others = [
            scene.api.apply(deployment("web", cluster.create_namespace(), image=MISSING)) for _ in range(5)
        ]
        report = await (await scene.follow(first, also=others, grace=0.5, fail_fast=False)).ends("failed")
        assert report.counts == {"Failed": 5}
        assert asked(proxy)["watch", "pods"] <= 2

    await play(
        cluster,
        one_stream_for_many_namespaces,
        none_for_a_wait_that_passes_at_once,
        none_without_diagnosis,
        partial(the_same_for_any_number_of_workloads, 1),
        partial(the_same_for_any_number_of_workloads, 20),
        failures_share_their_check,
    )


async def test_logs(cluster):
    def has_logs(text):
        return lambda event: [cause.logs for cause in event.causes] == [text]

    async def fetched_once_for_each_rollout(scene):
        proxy = scene.through_proxy()
        proxy.inject(LOG, body="starting\npanic: v2\n")
        proxy.inject(LOG, body="panic: v3\n", times=None)
        web = scene.apply(deployment, replicas=3, image=CRASH)
        await scene.pods(3, is_backing_off)
        wait = await scene.follow(web, logs=True)
        await wait.until(has_logs("starting\npanic: v2"))
        scene.kubelet.tick(scene.namespace)
        await pass_debounce()
        (request,) = proxy.seen(LOG)
        assert (request.query["container"], request.query["previous"]) == ("app", "true")
        scene.apply(deployment, replicas=3, image=CRASH + "b")
        await wait.until(has_logs("panic: v3"))

    async def in_one_look(build, scene):
        scene.through_proxy().inject(LOG, body="panic\n")
        obj = scene.apply(build, image=CRASH)
        await scene.pods(1, is_backing_off)
        (blocker,) = (await (await scene.follow(obj, logs=True, timeout=0)).ends("timeout")).blocking
        assert [cause.logs for cause in blocker.causes] == ["panic"]

    async def refused(scene):
        scene.through_proxy().inject(LOG, 403, times=None)
        wait = await scene.follow(scene.apply(deployment, image=CRASH), logs=True, grace=0)
        assert (await wait.ends("failed")).blocking[0].causes[0].logs.startswith("(no logs: ")

    async def off_by_default(scene):
        proxy = scene.through_proxy()
        wait = await scene.follow(scene.apply(deployment, image=CRASH), grace=0)
        assert (await wait.ends("failed")).blocking[0].causes[0].logs is None
        assert not proxy.seen(LOG)

    await play(
        cluster,
        fetched_once_for_each_rollout,
        partial(in_one_look, deployment),
        partial(in_one_look, pod),
        refused,
        off_by_default,
    )


async def test_notes(cluster):
    async def forbidden(scene):
        user = cluster.user(scene.namespace, [rule("deployments.apps")])
        scene.apply(deployment, image=MISSING)
        result = await run(
            scene, "wait", "deploy/web", "--grace=0", "--timeout=2s", kubeconfig=user.kubeconfig
        )
        assert (result.code, result.summary["blocking"][0]["status"]) == (3, "InProgress")
        (note,) = result.stderr.splitlines()
        assert "needs list and watch on pods, replicasets and events" in note
        assert {event["resource"] for event in result.events if event["type"] == "stream"} == {
            "deployments.apps"
        }

    async def only_events_forbidden(scene):
        rules = [rule("deployments.apps,replicasets.apps"), rule("pods")]
        scene.kubeconfig = cluster.user(scene.namespace, rules).kubeconfig
        await (await scene.follow(scene.apply(deployment, image=MISSING), grace=0)).ends("failed")

    async def pods_that_cannot_be_read(scene):
        proxy = scene.through_proxy()
        proxy.inject("pods", 500, times=None)
        scene.apply(deployment, image=MISSING)
        result = await run(scene, "wait", "deploy/web", "--grace=0", "--timeout=8s")
        assert (result.code, result.stderr.count("cannot read pods")) == (3, 1)
        assert "causes may be missing or out of date" in result.stderr

    async def newer_rollout(scene):
        scene.apply(deployment, image=HOLD)
        arguments = ("wait", "deploy/web", "-n", scene.namespace, "-o", "json")
        with command.start(*arguments, kubeconfig=scene.kubeconfig) as process:
            await asyncio.to_thread(process.until, type="status")
            scene.apply(deployment, image=FIXED)
            result = await asyncio.to_thread(process.finish)
        (note,) = result.summary["notes"]
        assert (result.code, result.stderr.count(note)) == (0, 1)
        assert "a newer rollout of Deployment" in note

    async def scaling_is_no_rollout(scene):
        wait = await scene.follow(scene.apply(deployment, image=HOLD))
        await wait.until(bool)
        scene.apply(deployment, replicas=2, image=HOLD)
        await wait.until(lambda event: event.object.generation == 2)
        scene.kubelet.release(scene.namespace)
        assert (await wait.ends("ready")).notes == ()

    await play(
        cluster,
        forbidden,
        only_events_forbidden,
        pods_that_cannot_be_read,
        newer_rollout,
        scaling_is_no_rollout,
    )


async def test_claims_that_wait_for_their_first_consumer(cluster):
    def claim(scene, mode):
        name = f"class-{secrets.token_hex(4)}"
        details = {"provisioner": "example.com/disk", "volumeBindingMode": mode}
        scene.api.create(custom("storage.k8s.io/v1", "StorageClass", name, **details))
        size = {"requests": {"storage": "1Gi"}}
        spec = {"accessModes": ["ReadWriteOnce"], "storageClassName": name, "resources": size}
        return scene.apply(partial(custom, "v1", "PersistentVolumeClaim"), "data", spec=spec)

    async def unused(options, scene):
        wait = await scene.follow(claim(scene, "WaitForFirstConsumer"), **options)
        (result,) = (await wait.ends("ready")).objects
        assert (result.reason, result.assumed) == ("WaitForFirstConsumer", True)

    async def status(scene):
        claim(scene, "WaitForFirstConsumer")
        assert (await run(scene, "status", "pvc/data")).code == 0

    async def immediate(scene):
        (blocker,) = (
            await (await scene.follow(claim(scene, "Immediate"), timeout=0)).ends("timeout")
        ).blocking
        assert "--assume-ready" not in blocker.hint

    async def forbidden(scene):
        claim(scene, "WaitForFirstConsumer")
        user = cluster.user(scene.namespace, [rule("persistentvolumeclaims,events")])
        result = await run(scene, "status", "pvc/data", kubeconfig=user.kubeconfig)
        assert result.code == 3
        assert "--assume-ready pvc" in result.summary["blocking"][0]["hint"]
        (note,) = result.stderr.splitlines()
        assert "storageclasses.storage.k8s.io is forbidden" in note

    await play(
        cluster,
        partial(unused, {}),
        partial(unused, {"timeout": 0, "diagnose": False}),
        status,
        immediate,
        forbidden,
    )
