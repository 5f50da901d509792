"""A stand-in for the kubelets: it runs nothing, and reports on scheduled pods as they would.

| Image contains | The container                                                      |
|----------------|--------------------------------------------------------------------|
| missing        | ErrImagePull, then ImagePullBackOff                                |
| crash, oom     | exits with 1 or 137: CrashLoopBackOff, or Failed if never restarted |
| unhealthy      | runs and fails its readiness probe                                 |
| hold           | runs, but neither turns ready nor finishes until it is released    |
| manual         | gets no status, so that a test can write it                        |
| anything else  | turns ready, or succeeds if the restart policy lets it             |

So that a test need not wait for it to settle, a healthy container claims to have run for an hour, unless its
image contains "young".
"""

import threading
from collections import Counter, defaultdict
from contextlib import ExitStack, suppress

from tests.harness import containers, pod_config, pods
from tests.harness.api import Api, ApiError
from tests.harness.objects import custom
from tests.harness.waiting import until
from tests.harness.watcher import Watcher


class Kubelet:
    """A `target` is a namespace or one pod. Existing pods' statuses are written before a call returns."""

    def __init__(self, api: Api) -> None:
        self._api = api
        self._lock = threading.RLock()
        # These two hold namespaces and pod uids.
        self._healed: set[str] = set()
        self._released: set[str] = set()
        self._holding: set[str] = set()
        self._lacking_config: dict[str, str] = {}
        self._written: dict[str, int] = {}
        self._warnings: defaultdict[str, Counter] = defaultdict(Counter)

    def __enter__(self) -> "Kubelet":
        self._stack = ExitStack()
        for resource in ("pods", "configmaps", "secrets"):
            handle = self.on_pod if resource == "pods" else self.on_config
            watcher = Watcher(self._api, f"/api/v1/{resource}", handle)
            watcher.start()
            self._stack.callback(watcher.stop)
        return self

    def __exit__(self, *_) -> None:
        self._stack.close()

    def heal(self, target) -> None:
        """From now on faulty images behave, in later pods too."""
        with self._lock:
            self._healed.add(_key(target))
            self._sync_all(target)

    def hold(self, namespace) -> None:
        """Hold every pod that starts from now on, whatever its image."""
        with self._lock:
            self._holding.add(namespace)
            self._released.discard(namespace)
            self._released.update(_key(pod) for pod in self._pods(namespace) if _has_run(pod))

    def release(self, target, count=None) -> None:
        """End the hold, for later pods too. With `count`, wait for that many held pods and free only them."""
        for _ in range(count or 0):
            self.release(until(lambda: self.held(target), what=f"a held pod in {target}")[0])
        if count is None:
            with self._lock:
                self._released.add(_key(target))
                self._sync_all(target)

    def held(self, namespace) -> list[dict]:
        """The running pods that wait for `release`, oldest first."""
        with self._lock:
            live = [p for p in self._pods(namespace) if "deletionTimestamp" not in p["metadata"]]
            held = [p for p in live if any(self._waits_for_release(p, s) for s in pods.statuses(p))]
        return sorted(held, key=lambda pod: pod["metadata"]["creationTimestamp"])

    def tick(self, target) -> None:
        """Let one back-off run out: pull or restart again, fail again, and repeat the Events."""
        with self._lock:
            self._sync_all(target, retry=True)

    def evict(self, pod) -> None:
        message = "The node was low on resource: memory. Threshold quantity: 100Mi, available: 52Mi."
        self._api.until(pod, pods.statuses)
        with self._lock:
            pod = self._api.get(pod)
            status = pods.status(pod, [containers.stop(s, 137) for s in pods.statuses(pod)], phase="Failed")
            self._warn(pod, "Evicted", message)
            self._api.patch_status(pod, {**status, "reason": "Evicted", "message": message})

    def on_pod(self, event_type, pod) -> None:
        uid = _key(pod)
        with self._lock:
            if event_type == "DELETED":
                for table in (self._written, self._warnings, self._lacking_config):
                    table.pop(uid, None)
            elif int(pod["metadata"]["resourceVersion"]) > self._written.get(uid, 0):
                self._sync({**pod, "apiVersion": "v1", "kind": "Pod"})

    def on_config(self, _, obj) -> None:
        with self._lock:
            if (namespace := obj["metadata"]["namespace"]) in self._lacking_config.values():
                self._sync_all(namespace)

    def _pods(self, target):
        return self._api.list("Pod", target) if isinstance(target, str) else [self._api.get(target)]

    def _sync_all(self, target, retry=False) -> None:
        for pod in self._pods(target):
            self._sync(pod, retry)

    def _sync(self, pod, retry=False) -> None:
        """Send reports until the pod has settled."""
        while pod and pod["spec"].get("nodeName"):
            try:
                if "deletionTimestamp" in pod["metadata"]:
                    return self._terminate(pod)
                if pods.is_over(pod) or "manual" in pod["spec"]["containers"][0]["image"]:
                    return None
                status = pods.status(pod, self._next_reports(pod, retry))
                before, pod, retry = pod, self._report(pod, status), False
                if pod["metadata"]["resourceVersion"] == before["metadata"]["resourceVersion"]:
                    return None
            except ApiError as error:
                if error.status not in (404, 409):
                    raise
                pod = self._api.get(pod)
        return None

    def _next_reports(self, pod, retry):
        before = pods.statuses(pod)
        if not before:
            return pods.accepted(pod)
        if before == pods.accepted(pod) and (error := pod_config.mount_error(self._api, pod)):
            self._lacking_config[_key(pod)] = pod["metadata"]["namespace"]
            self._warn(pod, "FailedMount", error, again=retry)
            return before
        running = [self._container(pod, spec) for spec in pods.specs(pod)]
        reports = pods.advance(pod, running, retry)
        for container, old, new in zip(running, before, reports, strict=True):
            for warning in containers.warnings(container, new) if retry or old != new else ():
                self._warn(pod, *warning, field_path=container.field_path)
        return reports

    def _container(self, pod, spec) -> containers.Container:
        namespace = pod["metadata"]["namespace"]
        faults = () if self._healed & {namespace, _key(pod)} else containers.FAULTS
        if config_error := pod_config.environment_error(self._api, namespace, spec):
            self._lacking_config[_key(pod)] = namespace
        return containers.Container(
            spec=spec,
            pod=pod,
            fault=next((fault for fault in faults if fault in spec["image"]), None),
            held=self._is_held(pod, spec),
            config_error=config_error,
            restart_policy=pods.restart_policy(pod, spec),
        )

    def _is_held(self, pod, spec) -> bool:
        namespace = pod["metadata"]["namespace"]
        wanted = "hold" in spec["image"] or (namespace in self._holding and spec in pod["spec"]["containers"])
        return wanted and not self._released & {namespace, _key(pod)}

    def _waits_for_release(self, pod, status) -> bool:
        spec = next(spec for spec in pods.specs(pod) if spec["name"] == status["name"])
        return "running" in status["state"] and self._is_held(pod, spec)

    def _terminate(self, pod) -> None:
        if pod["metadata"].get("deletionGracePeriodSeconds") == 0:
            return
        if not pods.is_over(pod):
            code = 0 if pod["spec"]["restartPolicy"] == "Always" else 143
            reports = [containers.stop(report, code) for report in pods.statuses(pod) or pods.accepted(pod)]
            clean = all(containers.exit_code(report) == 0 for report in reports)
            self._report(pod, pods.status(pod, reports, phase="Succeeded" if clean else "Failed"))
        # A StatefulSet may already have made another pod of this name.
        self._api.delete(pod, grace=0, uid=_key(pod))

    def _report(self, pod, status):
        if status != pod["status"]:
            pod = self._api.replace_status({**pod, "status": status})
            self._written[_key(pod)] = int(pod["metadata"]["resourceVersion"])
        return pod

    def _warn(self, pod, reason, message, *, field_path=None, again=True) -> None:
        counts, topic = self._warnings[_key(pod)], (reason, message, field_path)
        if counts[topic] and not again:
            return
        counts[topic] += 1
        about = {key: pod["metadata"][key] for key in ("name", "namespace", "uid")}
        name = f"{about['name']}.{about['uid'][:8]}{list(counts).index(topic)}"
        latest = {"count": counts[topic], "lastTimestamp": containers.now()}
        event = custom(
            "v1", "Event", name, about["namespace"], type="Warning", reason=reason, message=message
        )
        event["involvedObject"] = {"apiVersion": "v1", "kind": "Pod", "fieldPath": field_path, **about}
        event["source"] = {"component": "kubelet", "host": pod["spec"]["nodeName"]}
        # Events are best effort: a namespace that is being deleted refuses them.
        with suppress(ApiError):
            if counts[topic] == 1:
                self._api.create({**event, **latest, "firstTimestamp": latest["lastTimestamp"]})
            else:
                self._api.patch(event, latest)


def _key(target) -> str:
    return target if isinstance(target, str) else target["metadata"]["uid"]


def _has_run(pod) -> bool:
    return any(status["ready"] for status in pod["status"].get("containerStatuses", ()))
