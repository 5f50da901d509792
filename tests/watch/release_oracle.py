"""What the docs promise of a pass, read from the server's own objects. It uses none of the product's code."""

from datetime import datetime
from typing import NamedTuple

# The API's times are in whole seconds.
ROUNDING = 1


class Question(NamedTuple):
    key: tuple
    # Of a workload: the images that it had before the one that was shipped, and with --pin that one.
    earlier: frozenset = frozenset()
    pinned: str | None = None


class Promise(NamedTuple):
    """A documented exemption sets one of these to 0 or False."""

    settle: float
    await_status: float
    sees_owned: bool
    sees_undo: bool


def conditions(question, objects, time, promise):
    """Those of an object, and those of what it owns."""
    if (obj := objects.get(question.key)) is None:
        return False, False
    if question.key[0] != "databases":
        is_mine = question.pinned in (None, image_of(obj))
        is_undone = promise.sees_undo and image_of(obj) in question.earlier
        return is_mine and not is_undone and _is_up(obj, objects, time, promise.settle), True
    is_weak = "phase" in obj.get("status", {})
    holding = [each for each in _owned(obj, objects) if each["kind"] != "Pod" or is_weak]
    are_up = not promise.sees_owned or all(_is_up(each, objects, time, promise.settle) for each in holding)
    return _says_ready(obj, time, promise.await_status), are_up


def image_of(obj):
    return obj["spec"].get("template", obj)["spec"]["containers"][0]["image"]


def _says_ready(owner, time, patience):
    status, metadata = owner.get("status", {}), owner["metadata"]
    if status.get("phase") != "Running" and status.get("conditions") != [{"type": "Ready", "status": "True"}]:
        return False
    if "observedGeneration" in status:
        return status["observedGeneration"] == metadata["generation"]
    written = {each["manager"]: _seconds(each["time"]) for each in metadata["managedFields"]}
    return not patience or written["user"] <= written["controller"] or time >= written["user"] + patience


def _owned(owner, objects):
    for obj in objects.values():
        metadata = obj["metadata"]
        owners = [each["uid"] for each in metadata.get("ownerReferences", ())]
        if owner["metadata"]["uid"] in owners and "deletionTimestamp" not in metadata:
            if obj["kind"] == "Pool":
                yield from _owned(obj, objects)
            elif obj["spec"].get("replicas") != 0:
                yield obj


def _is_up(obj, objects, time, settle):
    if obj["kind"] == "Pod":
        return any(each["ready"] for each in _containers([obj])) and _has_settled([obj], time, settle)
    status, wanted = obj.get("status", {}), obj["spec"]["replicas"]
    counts = {status.get(name, 0) for name in ("replicas", "updatedReplicas", "availableReplicas")}
    if status.get("observedGeneration") != obj["metadata"]["generation"] or counts != {wanted}:
        return False
    pods = [
        pod
        for key, pod in objects.items()
        if key[0] == "pods" and "deletionTimestamp" not in pod["metadata"] and image_of(pod) == image_of(obj)
    ]
    return not wanted or _has_settled(pods, time, settle)


def _has_settled(pods, time, settle):
    if not settle:
        return True
    ages = []
    for container in _containers(pods):
        state, last = container["state"], container["lastState"].get("terminated")
        if "running" not in state:
            if last:
                return False
            continue
        ages.append(age := time - _seconds(state["running"]["startedAt"]))
        lasted = last and _seconds(last["finishedAt"]) - _seconds(last["startedAt"])
        if last and lasted < 120 - ROUNDING and age < lasted + settle:
            return False
    return max(ages, default=0) >= settle


def _containers(pods):
    return [each for pod in pods for each in pod["status"].get("containerStatuses", ())]


def _seconds(stamp):
    return datetime.fromisoformat(stamp).timestamp()
