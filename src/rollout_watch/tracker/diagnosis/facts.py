"""The little that a diagnosis needs to know of a pod, a ReplicaSet or an Event."""

from datetime import UTC, datetime

from msgspec import Struct

from rollout_watch.model import Json, Projection
from rollout_watch.projection import keys, union
from rollout_watch.rules import POD_READS, Symptom, pod_symptoms
from rollout_watch.rules.fields import entries, find_condition, integer, section, text, truth
from rollout_watch.watch.cache import Snapshot

REVISION_ANNOTATION = "deployment.kubernetes.io/revision"

_OWNERS: Projection = {"metadata": {"ownerReferences": [keys("uid", "controller")]}}
CLAIM_READS: Projection = {"spec": {"volumes": [keys("persistentVolumeClaim.claimName")]}}
POD_FACT_READS = union(union(POD_READS, _OWNERS), CLAIM_READS)
REPLICA_SET_READS = union(
    _OWNERS,
    {
        "metadata": {"annotations": {REVISION_ANNOTATION: True}},
        "spec": {"replicas": True},
        "status": {"conditions": [keys("type", "status", "reason", "message")]},
    },
)
EVENT_READS: Projection = {
    **keys("type", "reason", "message", "lastTimestamp", "eventTime", "series.lastObservedTime"),
    "involvedObject": keys("kind", "name", "uid"),
}


class Pod(Struct, frozen=True):
    name: str
    uid: str
    created: float
    labels: dict[str, str]
    symptoms: tuple[Symptom, ...]
    ready: bool
    # Whether any of its containers has ever run.
    started: bool
    # When it ran to its end, if it has.
    ended: float | None
    # The claims of a pod that is not scheduled yet.
    claims: tuple[str, ...]
    # Since when, on the event loop's clock, it has had a fatal symptom without a break.
    sick_since: float | None = None


class ReplicaSet(Struct, frozen=True):
    uid: str
    created: float
    labels: dict[str, str]
    revision: str
    desired: int | None
    # The reason and message of its ReplicaFailure condition.
    refusal: tuple[str, str] | None


class WarningEvent(Struct, frozen=True):
    reason: str
    message: str
    time: float


def owner_of(snapshot: Snapshot) -> str | None:
    """The uid of its controller. What is being deleted belongs to nobody."""
    metadata = snapshot.body["metadata"]
    owners = [] if metadata.get("deletionTimestamp") else entries(metadata, "ownerReferences")
    controllers = [owner for owner in owners if owner.get("controller")] or owners
    return text(controllers[0], "uid") if controllers else None


def read_pod(snapshot: Snapshot) -> Pod:
    status = section(snapshot.body, "status")
    containers = entries(status, "initContainerStatuses") + entries(status, "containerStatuses")
    ready = find_condition(status, "Ready")
    ended = None
    if status.get("phase") in ("Failed", "Succeeded"):
        changes = (
            _time(text(condition, "lastTransitionTime")) for condition in entries(status, "conditions")
        )
        ended = max(changes, default=created_at(snapshot))
    scheduled = bool(containers) or truth(find_condition(status, "PodScheduled"))
    volumes = [] if scheduled else entries(section(snapshot.body, "spec"), "volumes")
    claims = (text(section(volume, "persistentVolumeClaim"), "claimName") for volume in volumes)
    return Pod(
        name=snapshot.key[1],
        uid=snapshot.uid or "",
        created=created_at(snapshot),
        labels=snapshot.labels or {},
        symptoms=pod_symptoms(snapshot.body),
        ready=bool(truth(ready)),
        started=any(_is_past_setup(container) for container in containers),
        ended=ended,
        claims=tuple(filter(None, claims)),
    )


def read_replica_set(snapshot: Snapshot) -> ReplicaSet:
    failure = find_condition(section(snapshot.body, "status"), "ReplicaFailure")
    return ReplicaSet(
        uid=snapshot.uid or "",
        created=created_at(snapshot),
        labels=snapshot.labels or {},
        revision=annotation(snapshot, REVISION_ANNOTATION),
        desired=integer(section(snapshot.body, "spec").get("replicas")),
        refusal=(text(failure, "reason"), text(failure, "message")) if failure and truth(failure) else None,
    )


def read_event(snapshot: Snapshot) -> WarningEvent:
    event = snapshot.body
    times = (
        text(section(event, "series"), "lastObservedTime"),
        text(event, "lastTimestamp"),
        text(event, "eventTime"),
    )
    last = max(map(_time, times)) or created_at(snapshot)
    return WarningEvent(text(event, "reason") or "Warning", text(event, "message"), last)


def annotation(snapshot: Snapshot, name: str) -> str:
    return text(section(snapshot.body["metadata"], "annotations"), name)


def _is_past_setup(container: Json) -> bool:
    waiting = section(section(container, "state"), "waiting")
    return text(waiting, "reason") not in ("ContainerCreating", "PodInitializing")


def created_at(snapshot: Snapshot) -> float:
    return _time(text(snapshot.body["metadata"], "creationTimestamp"))


def _time(stamp: str) -> float:
    try:
        parsed = datetime.fromisoformat(stamp)
        return parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()
    except ValueError:
        return 0.0
