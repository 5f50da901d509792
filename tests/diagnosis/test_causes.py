"""Every cause, under the real controllers and scheduler."""

from functools import partial

from tests.diagnosis.support import (
    CRASH,
    GOOD,
    HOLD,
    MISSING,
    OOM,
    UNHEALTHY,
    pass_debounce,
    play,
    reasons,
    stamp,
)
from tests.harness.objects import configmap, custom, daemonset, deployment, job, pod, secret, statefulset

CRASHING = "keeps crashing with exit code 1: fatal: cannot connect to the database"
FROM_CONFIGMAP = {"envFrom": [{"configMapRef": {"name": "settings"}}]}
FROM_SECRET = {"env": [{"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "settings", "key": "key"}}}]}
INIT = {"name": "setup", "image": CRASH}
NOT_CREATED = "container app cannot be created: "

FATAL = [
    ({"image": MISSING}, "ImagePullBackOff", f"cannot pull {MISSING}: not found"),
    ({"image": CRASH}, "CrashLoopBackOff", f"container app {CRASHING}"),
    ({"image": OOM}, "CrashLoopBackOff", "container app keeps crashing with exit code 137 (OOMKilled)"),
    ({"pod": {"initContainers": [INIT]}}, "CrashLoopBackOff", f"init container setup {CRASHING}"),
    (
        {"pod": {"initContainers": [{**INIT, "restartPolicy": "Always"}]}},
        "CrashLoopBackOff",
        f"sidecar setup {CRASHING}",
    ),
    (
        {"container": FROM_CONFIGMAP},
        "CreateContainerConfigError",
        NOT_CREATED + 'configmap "settings" not found',
    ),
    ({"container": FROM_SECRET}, "CreateContainerConfigError", NOT_CREATED + 'secret "settings" not found'),
]


async def test_each_fatal_symptom_fails_after_the_grace_period_unless_it_clears(cluster):
    async def outlasts(build, options, reason, message, scene):
        wait = await scene.follow(scene.apply(build, **options), grace=1)
        report = await wait.ends("failed")
        (blocker,) = report.blocking
        assert (blocker.reason, [cause.message for cause in blocker.causes]) == (reason, [message])
        assert "outlasted the grace period of 1s" in blocker.message
        assert report.elapsed >= 1

    async def clears(options, reason, _message, scene):
        wait = await scene.follow(scene.apply(deployment, replicas=2, **options), grace=20)
        await wait.cause(reason, 2)
        scene.kubelet.heal(scene.namespace)
        scene.apply(configmap, "settings")
        scene.apply(secret, "settings", data={"key": "value"})
        assert (await wait.ends("ready")).objects[0].causes == ()

    await play(
        cluster,
        *(partial(outlasts, deployment, *case) for case in FATAL),
        *(partial(outlasts, build, *FATAL[0]) for build in (statefulset, daemonset, job, pod)),
        partial(outlasts, pod, *FATAL[1]),
        *(partial(clears, *case) for case in FATAL),
    )


async def test_other_causes_explain_without_failing_and_go_away(cluster):
    async def unschedulable(scene):
        wait = await scene.follow(scene.apply(deployment, pod={"nodeSelector": {"disk": "none"}}), grace=0)
        assert "2 node(s) didn't match Pod's node affinity" in (await wait.cause("Unschedulable")).message
        scene.apply(deployment)
        await wait.ends("ready")

    async def closed_gate_after_a_failing_probe(scene):
        gates = {"readinessGates": [{"conditionType": "example.com/lb"}]}
        wait = await scene.follow(scene.apply(deployment, image=UNHEALTHY, pod=gates), grace=0)
        assert "statuscode: 503" in (await wait.cause("Unhealthy")).message
        scene.kubelet.heal(scene.namespace)
        assert (await wait.cause("ReadinessGate")).message == "readiness gate example.com/lb is closed"
        assert reasons(wait.seen[-1]) == ["ReadinessGate"]

    async def eviction(scene):
        wait = await scene.follow(scene.apply(deployment, image=HOLD), grace=0)
        scene.kubelet.evict((await scene.pods())[0])
        assert (await wait.cause("Evicted")).message == "evicted: The node was low on resource: memory"
        scene.kubelet.release(scene.namespace)
        await wait.ends("ready")

    async def mount(scene):
        volumes = {"volumes": [{"name": "config", "configMap": {"name": "settings"}}]}
        wait = await scene.follow(scene.apply(deployment, replicas=2, image=HOLD, pod=volumes), grace=0)
        assert 'configmap "settings" not found' in (await wait.cause("FailedMount", 2)).message
        scene.apply(configmap, "settings")
        await wait.until(lambda event: event.status == "InProgress" and not event.causes)

    async def unbound_claims(scene):
        size = {"requests": {"storage": "1Gi"}}
        spec = {"accessModes": ["ReadWriteOnce"], "storageClassName": "absent", "resources": size}
        claims = [{"metadata": {"name": "data"}, "spec": spec}]
        db = scene.apply(statefulset, replicas=2, podManagementPolicy="Parallel", volumeClaimTemplates=claims)
        wait = await scene.follow(db, grace=0)
        assert '"absent" not found' in (await wait.cause("ProvisioningFailed", 2)).message
        assert "unbound immediate PersistentVolumeClaims" in (await wait.cause("Unschedulable", 2)).message

    async def quota(build, options, scene):
        limit = scene.api.create(
            custom("v1", "ResourceQuota", "small", scene.namespace, spec={"hard": {"pods": "1"}})
        )
        await scene.api.async_until(limit, lambda stored: stored["status"]["hard"])
        wait = await scene.follow(scene.apply(build, **options), grace=0)
        assert "exceeded quota: small" in (await wait.cause("FailedCreate")).message
        scene.api.delete(limit)
        # A write spares the test the controller's back-off.
        scene.apply(build, **options, image=HOLD)
        await wait.until(lambda event: event.object.generation == 2 and not event.causes)

    async def admission(scene):
        enforce = {"pod-security.kubernetes.io/enforce": "restricted"}
        scene.api.apply(custom("v1", "Namespace", scene.namespace, labels=enforce))
        wait = await scene.follow(scene.apply(daemonset), grace=0)
        assert "violates PodSecurity" in (await wait.cause("FailedCreate")).message

    async def failed_job(scene):
        wait = await scene.follow(scene.apply(job, image=CRASH, backoffLimit=0))
        (blocker,) = (await wait.ends("failed")).blocking
        assert (blocker.reason, reasons(blocker)) == ("BackoffLimitExceeded", ["ContainerFailed"])

    async def old_events_and_those_of_others(scene):
        web = scene.apply(statefulset, image=HOLD)
        (own,) = await scene.pods()
        scene.warn(web, "Stale", "an hour ago", age=3600)
        scene.warn(own, "Unhealthy", "an hour ago", age=3600)
        scene.warn(web, "FailedCreate", "before its pod was made", age=60)
        scene.warn(web, "Fine", "no warning", type="Normal")
        scene.warn({**web, "metadata": {**web["metadata"], "uid": "earlier"}}, "Namesake", "another's")
        fresh = scene.warn(web, "Fresh", "just now")
        wait = await scene.follow(web, grace=0)
        await wait.until(lambda event: reasons(event) == ["Fresh"])
        scene.api.patch(fresh, {"lastTimestamp": stamp(1 - 20 * 60)})
        await wait.until(lambda event: not event.causes)

    await play(
        cluster,
        unschedulable,
        closed_gate_after_a_failing_probe,
        eviction,
        mount,
        unbound_claims,
        partial(quota, deployment, {"replicas": 2}),
        partial(quota, statefulset, {"replicas": 2}),
        partial(quota, daemonset, {}),
        admission,
        failed_job,
        old_events_and_those_of_others,
    )


async def test_causes_are_grouped_and_retries_send_nothing(cluster):
    async def nothing_but_the_marker_follows(scene, wait, obj):
        """Pods and Events have a stream each, so each gets a marker."""
        before = len(wait.seen)
        scene.own_pod(obj, "marker", MISSING + "-marker")
        scene.warn(obj, "Marker", "the end")
        await wait.until(lambda event: "Marker" in reasons(event) and "-marker" in str(event.causes))
        assert all("marker" in str(event.causes).lower() for event in wait.seen[before:])

    async def forty_pods(scene):
        wait = await scene.follow(scene.apply(deployment, replicas=40, image=MISSING))
        assert len((await wait.cause("ImagePullBackOff", 40)).examples) == 3
        assert len(wait.seen[-1].causes) == 1

    async def ticking(image, reason, scene):
        owner = scene.apply(sprocket)
        scene.api.patch_status(owner, {"conditions": [{"type": "Ready", "status": "False"}]})
        for name in "abc":
            scene.own_pod(owner, f"web-{name}", image)
        wait = await scene.follow(owner)
        await wait.cause(reason, 3)
        before = len(wait.seen)
        for _ in range(3):
            scene.kubelet.tick(scene.namespace)
            await pass_debounce()
        assert wait.seen[before:] == []
        await nothing_but_the_marker_follows(scene, wait, owner)

    async def probes_that_take_turns(scene):
        wait = await scene.follow(scene.apply(deployment, replicas=2, image=HOLD))
        events = []
        for number, each in enumerate(await scene.pods(2)):
            peer = f"10.0.0.{number}:8080"
            for message in (
                f"Liveness probe failed: read tcp 10.0.1.1:4000{number}->{peer}: connection reset by peer",
                f"Readiness probe failed: 2030-01-02T03:04:0{number}Z database at {peer} is down",
            ):
                events.append(scene.warn(each, "Unhealthy", message))
        settled = await wait.until(lambda event: [cause.count for cause in event.causes] == [2, 2])
        for offset, event in enumerate(events, 1):
            scene.api.patch(event, {"lastTimestamp": stamp(offset)})
            await pass_debounce()
        assert wait.seen[-1] is settled

    cluster.api.install_crd("causes.example.com", "Sprocket")
    sprocket = partial(custom, "causes.example.com/v1", "Sprocket")
    await play(
        cluster,
        forty_pods,
        partial(ticking, MISSING, "ImagePullBackOff"),
        partial(ticking, CRASH, "CrashLoopBackOff"),
        partial(ticking, UNHEALTHY, "Unhealthy"),
        probes_that_take_turns,
    )


async def test_silence_and_finalizers(cluster):
    async def no_status(scene):
        gadget = scene.apply(make)
        wait = await scene.follow(gadget, diagnose=False)
        assert "gadgets.causes.example.com is running" in (await wait.cause("NoController")).message
        assert wait.seen[0].causes == ()
        scene.api.patch_status(gadget, {"conditions": [{"type": "Ready", "status": "False"}]})
        await wait.until(lambda event: not event.causes)

    async def not_observed(scene):
        scene.api.patch_status(scene.apply(make, spec={"size": 1}), {"observedGeneration": 1})
        wait = await scene.follow(scene.apply(make, spec={"size": 2}), grace=0)
        await wait.cause("NoController")
        assert (wait.seen[-1].status, wait.seen[-1].reason) == ("InProgress", "NotObserved")

    async def terminating(scene):
        gadget = scene.api.patch(scene.apply(make), {"metadata": {"finalizers": ["example.com/keep"]}})
        scene.api.delete(gadget)
        (blocker,) = (await (await scene.follow(gadget, timeout=0)).ends("timeout")).blocking
        assert blocker.status == "Terminating"
        assert "example.com/keep" in blocker.message

    async def old_pod_that_will_not_go(scene):
        await scene.healthy(statefulset, image=GOOD)
        old = scene.api.patch((await scene.pods())[0], {"metadata": {"finalizers": ["example.com/keep"]}})
        wait = await scene.follow(scene.apply(statefulset, image=GOOD + "b"), grace=0)
        cause = await wait.cause("Terminating")
        assert cause.message == "stuck terminating, held by finalizers: example.com/keep"
        scene.api.patch(old, {"metadata": {"finalizers": None}})
        await wait.ends("ready")

    cluster.api.install_crd("causes.example.com", "Gadget")
    make = partial(custom, "causes.example.com/v1", "Gadget")
    await play(cluster, no_status, not_observed, terminating, old_pod_that_will_not_go)
