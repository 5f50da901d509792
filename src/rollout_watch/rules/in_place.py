"""Changes to a running pod that its kubelet has yet to carry out. The pod stays Ready meanwhile."""

import math
import re

from rollout_watch.base.model import Json, Projection, Verdict
from rollout_watch.base.projection import keys
from rollout_watch.base.timestamps import parse_time
from rollout_watch.rules.containers import Container, containers_of
from rollout_watch.rules.fields import (
    describe,
    entries,
    find_condition,
    integer,
    scalar,
    section,
    text,
    truth,
)
from rollout_watch.rules.images import is_same_image
from rollout_watch.rules.verdicts import waiting

_LISTS = ("f:containers", "f:initContainers")
_RESOURCES = keys("resources.requests", "resources.limits")
IN_PLACE_READS: Projection = {
    "metadata": {
        "creationTimestamp": True,
        "managedFields": [
            {**keys("time", "subresource"), "fieldsV1": {"f:spec": {name: {} for name in _LISTS}}}
        ],
    },
    "spec": {
        "containers": [_RESOURCES],
        "initContainers": [_RESOURCES],
        "terminationGracePeriodSeconds": True,
    },
    "status": {
        "resize": True,
        "containerStatuses": [{**_RESOURCES, "imageID": True}],
        "initContainerStatuses": [{**_RESOURCES, "imageID": True}],
    },
}

_QUANTITY = re.compile(r"(\d+\.?\d*(?:e\d+)?)(m|[kKMGTPE]?)(i?)")
# The least CPU that a cgroup can be limited to.
_SMALLEST_CPU = 0.01


def pending_change(pod: Json) -> Verdict | None:
    running = [each for each in containers_of(pod) if each.is_running]
    for container in running:
        if _runs_old_image(pod, container):
            old, new = text(container.status, "image"), text(container.spec, "image")
            return waiting("Updating", f"{container.title} still runs {old}, not {new}")
    if (verdict := _reported_resize(section(pod, "status"))) is not None:
        return verdict
    if (integer(section(pod, "metadata").get("generation")) or 0) > 1:
        for container in filter(_has_old_resources, running):
            return waiting("Resizing", f"{container.title} does not have its new resources yet")
    return None


def old_images_stop_by(pod: Json) -> float:
    """The server's time by which the kubelet will have stopped any container that may run an old image.

    One that started after the change has the old image if that was being pulled, and else the new one under
    another name. The status looks the same.
    """
    grace = integer(section(pod, "spec").get("terminationGracePeriodSeconds")) or 0
    changed = max(_container_writes(pod), default="")
    starts = [
        max(_started(each), changed)
        for each in containers_of(pod)
        if each.is_running and _may_run_old_image(pod, each) and not _was_stopped_since(each, changed)
    ]
    return parse_time(max(starts)) + grace if starts else -math.inf


def has_changed_containers(pod: Json) -> bool:
    """False also where their first writer changed them within the second of the pod's creation."""
    return _container_writes(pod) != [text(section(pod, "metadata"), "creationTimestamp")]


def _may_run_old_image(pod: Json, container: Container) -> bool:
    """The status may give any name of the image, so another name counts only after a change of the spec."""
    wanted, reported = text(container.spec, "image"), text(container.status, "image")
    if not (wanted and reported) or is_same_image(wanted, reported):
        return False
    if "@" in wanted and text(container.status, "imageID").endswith(wanted.rpartition("@")[2]):
        return False
    # Before Kubernetes 1.33 a pod has no generation, and only a second writer shows a change.
    return (integer(section(pod, "metadata").get("generation")) or len(_container_writes(pod))) > 1


def _runs_old_image(pod: Json, container: Container) -> bool:
    """A new image restarts its container."""
    if not _may_run_old_image(pod, container):
        return False
    never_restarted = not container.status.get("restartCount")
    if not (writes := _container_writes(pod)):
        return never_restarted
    if (started := _started(container)) != (changed := max(writes)):
        return started < changed
    return never_restarted and has_changed_containers(pod)


def _started(container: Container) -> str:
    return text(section(section(container.status, "state"), "running"), "startedAt")


def _was_stopped_since(container: Container, moment: str) -> bool:
    ended = text(container.ending, "finishedAt")
    return bool(moment) and (ended > moment or (ended == moment and container.was_stopped))


def _container_writes(pod: Json) -> list[str]:
    """When each of their managers last wrote. RFC 3339 times in UTC sort as text."""
    writes = entries(section(pod, "metadata"), "managedFields")
    return [text(write, "time") for write in writes if _sets_containers(write)]


def _sets_containers(write: Json) -> bool:
    spec = section(section(write, "fieldsV1"), "f:spec")
    return not write.get("subresource") and ("fieldsV1" not in write or any(name in spec for name in _LISTS))


def _reported_resize(status: Json) -> Verdict | None:
    # Before Kubernetes 1.33, status.resize says what the conditions say now.
    stage = text(status, "resize")
    message = f"status.resize is {stage}"
    for name in ("PodResizeInProgress", "PodResizePending"):
        if (condition := find_condition(status, name)) and truth(condition):
            stage, message = text(condition, "reason") or name, describe(condition)
    if stage == "Infeasible":
        return waiting("ResizeInfeasible", message, hint="ask for less, or recreate the pod", failing=True)
    return waiting("Resizing", message) if stage else None


def _has_old_resources(container: Container) -> bool:
    for part in ("requests", "limits"):
        wanted, given = (
            section(section(each, "resources"), part) for each in (container.spec, container.status)
        )
        for name in wanted.keys() & given.keys() & {"cpu", "memory"}:
            amounts = (max(_amount(each[name]), _SMALLEST_CPU) for each in (wanted, given))
            if not math.isclose(*amounts, rel_tol=1e-3):
                return True
    return False


def _amount(quantity: object) -> float:
    if (parts := _QUANTITY.fullmatch(scalar(quantity))) is None:
        return 0.0
    number, prefix, binary = parts.groups()
    power = -1 if prefix == "m" else " KMGTPE".index(prefix.upper() or " ")
    return float(number) * math.pow(1024 if binary else 1000, power)
