"""Scenarios that run side by side, each with a namespace and a tracker of its own."""

import asyncio
import secrets
from contextlib import AsyncExitStack
from datetime import UTC, datetime, timedelta

from rollout_watch import RolloutFailed, RolloutTimeout, Tracker
from tests.harness import async_until, objects, pods
from tests.harness.proxy import FaultProxy

GOOD, FIXED = "registry.example.com/app:v1", "registry.example.com/app:v3"
MISSING, CRASH = "registry.example.com/missing:v2", "registry.example.com/crash:v2"
OOM, UNHEALTHY = "registry.example.com/oom:v2", "registry.example.com/unhealthy:v2"
HOLD = "registry.example.com/hold:v3"
PATIENCE = 30


async def play(cluster, *scenarios):
    """Most of a scenario is waiting for timers, so they share that time. All failures are reported."""

    async def run(scenario):
        async with AsyncExitStack() as stack:
            await scenario(Scene(cluster, stack))

    outcomes = await asyncio.gather(*map(run, scenarios), return_exceptions=True)
    errors = []
    for scenario, outcome in zip(scenarios, outcomes, strict=True):
        if isinstance(outcome, BaseException):
            outcome.add_note(f"in scenario {getattr(scenario, '__name__', scenario)}")
            errors.append(outcome)
    if errors:
        raise BaseExceptionGroup("scenarios failed", errors)


class Scene:
    def __init__(self, cluster, stack):
        self.cluster, self.api, self.kubelet = cluster, cluster.api, cluster.kubelet
        self.namespace = cluster.create_namespace()
        self.kubeconfig = cluster.kubeconfig
        self._stack = stack
        self._tracker = None

    def through_proxy(self):
        proxy = self._stack.enter_context(FaultProxy(self.cluster))
        self.kubeconfig = proxy.kubeconfig
        return proxy

    def apply(self, build, name="web", **options):
        return self.api.apply(build(name, self.namespace, **options))

    async def healthy(self, build, name="web", **options):
        obj = self.apply(build, name, **options)
        await self.api.async_until(obj, _is_available)
        return obj

    async def follow(self, obj, *, also=(), **options):
        """Start a wait, and follow one of its objects."""
        if self._tracker is None:
            self._tracker = await self._stack.enter_async_context(Tracker(kubeconfig=self.kubeconfig))
        events = await self._stack.enter_async_context(self._tracker.events())
        wait = self._tracker.wait_all([obj, *also], **{"timeout": None, "grace": None, **options})
        following = Following(wait, events, obj)
        self._stack.push_async_callback(following.stop)
        return following

    async def pods(self, count=1, where=pods.statuses):
        def found():
            matching = [pod for pod in self.api.list("Pod", self.namespace) if where(pod)]
            return len(matching) >= count and matching

        return await async_until(found, timeout=PATIENCE, what=f"{count} pods in {self.namespace}")

    def own_pod(self, owner, name, image, labels=None):
        """A pod as a custom controller would make it."""
        pod = objects.pod(name, self.namespace, image, labels=labels)
        pod["metadata"]["ownerReferences"] = [owner_reference(owner)]
        return self.api.create(pod)

    def warn(self, about, reason, message, *, age=0, type="Warning"):
        metadata = about["metadata"]
        event = objects.custom("v1", "Event", f"event-{secrets.token_hex(4)}", self.namespace)
        involved = {"apiVersion": about["apiVersion"], "kind": about["kind"]}
        involved |= {key: metadata[key] for key in ("name", "namespace", "uid")}
        details = {"type": type, "reason": reason, "message": message, "lastTimestamp": stamp(-age)}
        return self.api.create({**event, **details, "involvedObject": involved})


class Following:
    """A running wait, and the status events of its object."""

    def __init__(self, wait, events, obj):
        self.obj = obj
        self.seen = []
        self._changed = asyncio.Event()
        self._reader = asyncio.create_task(self._read(events))
        self._wait = asyncio.create_task(_report_of(wait))
        self._wait.add_done_callback(lambda _: self._changed.set())

    @property
    def done(self):
        return self._wait.done()

    async def until(self, predicate):
        """The latest event, once it satisfies the predicate."""
        try:
            async with asyncio.timeout(PATIENCE):
                while not (self.seen and predicate(self.seen[-1])):
                    if self._wait.done():
                        self._wait.result()
                    self._changed.clear()
                    await self._changed.wait()
        except TimeoutError:
            raise AssertionError(f"no such event; the last were {self.seen[-3:]}") from None
        return self.seen[-1]

    async def cause(self, reason, count=1):
        def find(event):
            return next((c for c in event.causes if (c.reason, c.count) == (reason, count)), None)

        return find(await self.until(find))

    async def ends(self, outcome):
        done, _ = await asyncio.wait([self._wait], timeout=PATIENCE)
        assert done, f"still waiting; the last events were {self.seen[-3:]}"
        report = self._wait.result()
        assert report.outcome == outcome, report
        return report

    async def stop(self):
        for task in (self._wait, self._reader):
            task.cancel()
        await asyncio.wait([self._wait, self._reader])

    async def _read(self, events):
        async for event in events:
            if event.type == "status" and event.object.name == self.obj["metadata"]["name"]:
                self.seen.append(event)
                self._changed.set()


async def pass_debounce():
    """Changes that follow each other more closely are examined together, which would hide a flood."""
    await asyncio.sleep(0.3)


def reasons(state):
    return [cause.reason for cause in state.causes]


def stamp(offset=0):
    return (datetime.now(UTC) + timedelta(seconds=offset)).strftime("%Y-%m-%dT%H:%M:%SZ")


def owner_reference(owner):
    metadata = owner["metadata"]
    kind = {key: owner[key] for key in ("apiVersion", "kind")}
    return {**kind, "name": metadata["name"], "uid": metadata["uid"], "controller": True}


def is_backing_off(pod):
    return any("BackOff" in s["state"].get("waiting", {}).get("reason", "") for s in pods.statuses(pod))


def _is_available(obj):
    status = obj["status"]
    if obj["kind"] == "DaemonSet":
        return status["numberAvailable"] == status["desiredNumberScheduled"]
    return status["availableReplicas"] == obj["spec"]["replicas"]


async def _report_of(wait):
    try:
        return await wait
    except (RolloutFailed, RolloutTimeout) as error:
        return error.report
