"""Small models of the workload controllers. They know no quota, admission or progress deadline."""

import json
import math
import zlib

from tests.harness import pods as pod_status
from tests.harness.objects import custom
from tests.virtual.api import owner_reference
from tests.virtual.clock import seconds_since, stamp

NODES = ("node-1", "node-2")
REVISION = "deployment.kubernetes.io/revision"
TEMPLATE_GENERATION = "deprecated.daemonset.template.generation"
HASH = "controller-revision-hash"


def workloads(api):
    for kind, sync in _CONTROLLERS.items():
        for obj in api.list(kind):
            if not _is_deleted(obj):
                status = sync(api, obj, obj["spec"])
                if kind != "Job":
                    status["observedGeneration"] = obj["metadata"]["generation"]
                api.replace_status({**obj, "status": status})


def _deployment(api, obj, spec):
    sets, desired, digest = api.list("ReplicaSet", owner=obj), spec["replicas"], _digest(spec["template"])
    new = next((each for each in sets if each["metadata"]["labels"]["pod-template-hash"] == digest), None)
    old = [each for each in sets if each is not new]
    recreates = spec.get("strategy", {}).get("type") == "Recreate"
    if recreates and not spec.get("paused"):
        for each in old:
            api.patch(each, {"spec": {"replicas": 0}})
    pods_remain = any(not pod_status.is_over(pod) for each in old for pod in api.list("Pod", owner=each))
    if not spec.get("paused") and not (recreates and pods_remain):
        new = _newest_replica_set(api, obj, new, old)
        _roll(api, spec, new, old)
    counters = {
        name: _total(sets, "status", name) for name in ("replicas", "readyReplicas", "availableReplicas")
    }
    available = {
        "type": "Available",
        "status": str(counters["availableReplicas"] >= desired - _limits(spec)[1]),
    }
    updated = _total([new] if new else [], "status", "replicas")
    return {**counters, "updatedReplicas": updated, "conditions": [available]}


def _newest_replica_set(api, obj, new, old):
    spec, digest = obj["spec"], _digest(obj["spec"]["template"])
    revision = 1 + max((int(each["metadata"]["annotations"][REVISION]) for each in old), default=0)
    if new is None:
        template = _labelled(spec["template"], {"pod-template-hash": digest})
        own = {
            "replicas": 0,
            "selector": {"matchLabels": template["metadata"]["labels"]},
            "template": template,
        }
        own["minReadySeconds"] = spec.get("minReadySeconds", 0)
        new = _child(obj, "apps/v1", "ReplicaSet", digest, template["metadata"]["labels"], spec=own)
        new["metadata"]["annotations"] = {REVISION: str(revision)}
        new = api.create(new)
    elif int((notes := new["metadata"]["annotations"])[REVISION]) < revision:
        history = ",".join(filter(None, (notes.get(f"{REVISION}-history"), notes[REVISION])))
        notes = {REVISION: str(revision), f"{REVISION}-history": history}
        new = api.patch(new, {"metadata": {"annotations": notes}})
    obj["metadata"].setdefault("annotations", {})[REVISION] = new["metadata"]["annotations"][REVISION]
    return new


def _roll(api, spec, new, old):
    """Scale the new ReplicaSet up, or else the old ones down, their unavailable pods first."""
    desired, (surge, unavailable) = spec["replicas"], _limits(spec)
    size, others = new["spec"]["replicas"], _total(old, "spec", "replicas")
    if (wanted := min(desired, max(size, desired + surge - others))) != size:
        api.patch(new, {"spec": {"replicas": wanted}})
        return
    spare = others + _total([new], "status", "availableReplicas") - (desired - unavailable)
    for each in sorted(old, key=lambda each: _total([each], "status", "availableReplicas")):
        fewer = max(0, min(spare, each["spec"]["replicas"]))
        api.patch(each, {"spec": {"replicas": each["spec"]["replicas"] - fewer}})
        spare -= fewer


def _limits(spec):
    """maxSurge and maxUnavailable, which are numbers here."""
    given, quarter = spec.get("strategy", {}).get("rollingUpdate", {}), spec["replicas"] / 4
    return given.get("maxSurge", math.ceil(quarter)), given.get("maxUnavailable", math.floor(quarter))


def _replica_set(api, obj, spec):
    pods = [pod for pod in api.list("Pod", owner=obj) if not _is_deleted(pod) and not pod_status.is_over(pod)]
    for _ in range(spec["replicas"] - len(pods)):
        _create_pod(api, obj)
    for pod in sorted(pods, key=_ready_since, reverse=True)[spec["replicas"] :]:
        api.delete(pod)
    return _counters(api, spec, pods)


def _stateful_set(api, obj, spec):
    strategy = spec.get("updateStrategy", {})
    newest = _controller_revision(api, obj)
    pods = {int(pod["metadata"]["name"].rpartition("-")[2]): pod for pod in api.list("Pod", owner=obj)}
    blocked, in_order = False, spec.get("podManagementPolicy") != "Parallel"
    for ordinal in range(spec["replicas"]):
        if ordinal not in pods and not (blocked and in_order):
            _create_pod(api, obj, str(ordinal), {HASH: newest})
        elif ordinal in pods and pod_status.is_over(pods[ordinal]):
            api.delete(pods[ordinal])
        blocked |= ordinal not in pods or not _is_available(api, spec, pods[ordinal])
    held = (
        math.inf
        if strategy.get("type") == "OnDelete"
        else strategy.get("rollingUpdate", {}).get("partition", 0)
    )
    updated = [
        n for n, pod in pods.items() if pod["metadata"]["labels"][HASH] == newest and not _is_deleted(pod)
    ]
    for ordinal in sorted(pods, reverse=True):
        if ordinal >= spec["replicas"] or (ordinal >= held and ordinal not in updated and not blocked):
            api.delete(pods[ordinal])
            blocked = True
    is_done = len(updated) == len(pods) and not blocked
    current = newest if is_done else obj.get("status", {}).get("currentRevision", newest)
    revisions = {"currentRevision": current, "updateRevision": newest, "updatedReplicas": len(updated)}
    return {**_counters(api, spec, pods.values()), **revisions}


def _daemon_set(api, obj, spec):
    digest, strategy = _controller_revision(api, obj).rpartition("-")[2], spec.get("updateStrategy", {})
    generation = str(max(each["revision"] for each in api.list("ControllerRevision", owner=obj)))
    obj["metadata"].setdefault("annotations", {})[TEMPLATE_GENERATION] = generation
    pods = api.list("Pod", owner=obj)
    available = [pod for pod in pods if _is_available(api, spec, pod)]
    updated = [pod for pod in pods if pod["metadata"]["labels"][HASH] == digest]
    may_stop = len(available) == len(NODES)
    for node in NODES:
        pod = next((pod for pod in pods if pod["spec"]["nodeName"] == node), None)
        if pod is None:
            _create_pod(api, obj, None, {HASH: digest, "pod-template-generation": generation}, nodeName=node)
        elif pod not in updated and strategy.get("type") != "OnDelete" and (may_stop or pod not in available):
            api.delete(pod)
            may_stop = False
    counters = {"updatedNumberScheduled": len(updated), "numberAvailable": len(available)}
    return {"desiredNumberScheduled": len(NODES), **counters}


def _job(api, obj, spec):
    status = {"startTime": stamp(), **obj.get("status", {})}
    if status.get("conditions"):
        return status
    pods = api.list("Pod", owner=obj)
    active = [pod for pod in pods if not pod_status.is_over(pod)]
    succeeded = sum(pod["status"]["phase"] == "Succeeded" for pod in pods)
    failed, limit = len(pods) - len(active) - succeeded, spec.get("backoffLimit", 6)
    restarts = sum(each["restartCount"] for pod in active for each in pod_status.statuses(pod))
    left = spec.get("activeDeadlineSeconds", math.inf) - seconds_since(status["startTime"])
    status |= {"active": len(active), "succeeded": succeeded, "failed": failed}
    if succeeded >= spec.get("completions", 1):
        ending = {"type": "Complete"}
    elif failed > limit or restarts >= max(limit, 1):
        message = "Job has reached the specified backoff limit"
        ending = {"type": "Failed", "reason": "BackoffLimitExceeded", "message": message}
    elif left <= 0:
        message = "Job was active longer than specified deadline"
        ending = {"type": "Failed", "reason": "DeadlineExceeded", "message": message}
    else:
        if not active:
            _create_pod(api, obj)
        if left < math.inf:
            api.reconcile(after=left)
        return status
    for pod in active:
        api.delete(pod)
    return {
        **status,
        "active": 0,
        "conditions": [{**ending, "status": "True", "lastTransitionTime": stamp()}],
    }


def _controller_revision(api, obj):
    """The name of the template's revision, which is made the newest."""
    digest, history = _digest(obj["spec"]["template"]), api.list("ControllerRevision", owner=obj)
    labels = {**obj["spec"]["template"]["metadata"]["labels"], HASH: digest}
    data = {"spec": {"template": obj["spec"]["template"]}}
    revision = _child(obj, "apps/v1", "ControllerRevision", digest, labels, data=data)
    others = (each["revision"] for each in history if each["data"] != data)
    return api.apply({**revision, "revision": 1 + max(others, default=0)})["metadata"]["name"]


def _create_pod(api, owner, suffix=None, labels=None, **spec):
    template = _labelled(owner["spec"]["template"], labels or {})
    suffix = suffix or _digest([api.version, owner["metadata"]["uid"]])[:5]
    api.create(
        _child(owner, "v1", "Pod", suffix, template["metadata"]["labels"], spec=template["spec"] | spec)
    )


def _child(owner, api_version, kind, suffix, labels, **fields):
    name, namespace = owner["metadata"]["name"], owner["metadata"]["namespace"]
    child = custom(api_version, kind, f"{name}-{suffix}", namespace, labels=labels, **fields)
    child["metadata"]["ownerReferences"] = [owner_reference(owner)]
    return child


def _counters(api, spec, pods):
    ready = sum(bool(_ready_since(pod)) for pod in pods)
    available = sum(_is_available(api, spec, pod) for pod in pods)
    return {"replicas": len(pods), "readyReplicas": ready, "availableReplicas": available}


def _is_available(api, spec, pod):
    if _is_deleted(pod) or not (since := _ready_since(pod)):
        return False
    if (left := spec.get("minReadySeconds", 0) - seconds_since(since)) > 0:
        api.reconcile(after=left)
    return left <= 0


def _ready_since(pod):
    ready = (c for c in pod["status"].get("conditions", ()) if (c["type"], c["status"]) == ("Ready", "True"))
    return next((condition["lastTransitionTime"] for condition in ready), "")


def _labelled(template, labels):
    metadata = template.get("metadata", {})
    return {**template, "metadata": {**metadata, "labels": {**metadata.get("labels", {}), **labels}}}


def _total(objs, part, name):
    return sum(obj.get(part, {}).get(name, 0) for obj in objs)


def _is_deleted(obj):
    return "deletionTimestamp" in obj["metadata"]


def _digest(value):
    return f"{zlib.crc32(json.dumps(value, sort_keys=True).encode()):08x}"


_CONTROLLERS = {
    "ReplicaSet": _replica_set,
    "Deployment": _deployment,
    "StatefulSet": _stateful_set,
    "DaemonSet": _daemon_set,
    "Job": _job,
}
