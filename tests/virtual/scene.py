"""One test's namespace and tracker, on the virtual cluster or the real one."""

import asyncio
import itertools

from rollout_watch import Tracker
from tests.harness import objects, pods
from tests.virtual.api import owner_reference
from tests.virtual.clock import stamp
from tests.virtual.following import Following

GOOD, FIXED = "registry.example.com/app:v1", "registry.example.com/app:v3"
MISSING, CRASH = "registry.example.com/missing:v2", "registry.example.com/crash:v2"
OOM, UNHEALTHY = "registry.example.com/oom:v2", "registry.example.com/unhealthy:v2"
HOLD, MANUAL = "registry.example.com/hold:v3", "registry.example.com/manual:v1"


class Scene:
    def __init__(self, cluster, stack, patience):
        self.cluster, self.api, self.kubelet = cluster, cluster.api, cluster.kubelet
        self.namespace = cluster.create_namespace()
        self.kubeconfig = cluster.kubeconfig
        self._stack, self._patience = stack, patience
        self._tracker = None
        self._serial = itertools.count()

    @property
    def server(self):
        """Of the virtual cluster alone."""
        return self.cluster.server

    def apply(self, build, name="web", **options):
        return self.api.apply(build(name, self.namespace, **options))

    async def healthy(self, build, name="web", **options):
        obj = self.apply(build, name, **options)
        await self.until(lambda: _is_available(self.api.get(obj)))
        return obj

    async def tracker(self):
        if self._tracker is None:
            self._tracker = await self._stack.enter_async_context(Tracker(kubeconfig=self.kubeconfig))
        return self._tracker

    async def follow(self, obj, *, also=(), **options):
        """Start a wait, by default with no timeout and no grace period. `obj` may be a string."""
        tracker = await self.tracker()
        events = await self._stack.enter_async_context(tracker.events())
        if isinstance(obj, str):
            options.setdefault("namespace", self.namespace)
        wait = tracker.wait_all([obj, *also] if obj else [], **{"timeout": None, "grace": None, **options})
        following = Following(wait, events, obj, self._patience)
        self._stack.push_async_callback(following.stop)
        return following

    async def outcome(self, expected, obj, **options):
        """The report of a whole wait."""
        return await (await self.follow(obj, **options)).ends(expected)

    async def until(self, condition):
        async with asyncio.timeout(self._patience):
            while not (found := condition()):
                await asyncio.sleep(self._patience / 600)
        return found

    async def pods(self, count=1, where=lambda pod: pods.statuses(pod) or _is_manual(pod)):
        def found():
            matching = [pod for pod in self.api.list("Pod", self.namespace) if where(pod)]
            return len(matching) >= count and matching

        return await self.until(found)

    def own_pod(self, owner, name, image, labels=None):
        """A pod as a custom controller would make it."""
        pod = objects.pod(name, self.namespace, image, labels=labels)
        pod["metadata"]["ownerReferences"] = [owner_reference(owner)]
        return self.api.create(pod)

    def report(self, pod, *states, ready=False, restarts=0, last=None, phase=None):
        """Write the status of a MANUAL pod: a state for each container, init containers first."""
        pod = self.api.get(pod)
        reports = [
            {
                "name": spec["name"],
                "image": spec["image"],
                "imageID": "",
                "containerID": "",
                "restartCount": restarts,
            }
            | {"state": state, "lastState": last or {}, "started": "running" in state}
            | {"ready": ready and "running" in state}
            for spec, state in zip(pods.specs(pod), states, strict=True)
        ]
        return self.api.replace_status({**pod, "status": pods.status(pod, reports, phase=phase)})

    def warn(self, about, reason, message, *, age=0, type="Warning", container=None):
        metadata = about["metadata"]
        event = objects.custom("v1", "Event", f"event-{next(self._serial):04}", self.namespace)
        involved = {"apiVersion": about["apiVersion"], "kind": about["kind"]}
        involved |= {key: metadata[key] for key in ("name", "namespace", "uid")}
        if container:
            involved["fieldPath"] = f"spec.containers{{{container}}}"
        details = {"type": type, "reason": reason, "message": message, "lastTimestamp": stamp(-age)}
        return self.api.create({**event, **details, "involvedObject": involved})


def running(age=0):
    return {"running": {"startedAt": stamp(-age)}}


def waiting(reason, message=""):
    return {"waiting": {"reason": reason, "message": message}}


def exited(code, *, after=0, ago=0, reason=None, **details):
    """A run that lasted `after` seconds."""
    times = {"startedAt": stamp(-ago - after), "finishedAt": stamp(-ago)}
    reason = reason or ("Error" if code else "Completed")
    return {"terminated": {"exitCode": code, "reason": reason, **times, **details}}


def reasons(state):
    return [cause.reason for cause in state.causes]


def _is_manual(pod):
    return pod["spec"]["containers"][0]["image"] == MANUAL and "nodeName" in pod["spec"]


def _is_available(obj):
    status = obj.get("status", {})
    if obj["kind"] == "DaemonSet":
        return status.get("numberAvailable", -1) == status.get("desiredNumberScheduled")
    return status.get("availableReplicas") == obj["spec"]["replicas"]
