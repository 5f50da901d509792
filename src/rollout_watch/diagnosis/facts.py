"""The little that a diagnosis needs to know of a pod, a ReplicaSet or an Event."""

from msgspec import Struct, field

from rollout_watch.base.clock import parse_time
from rollout_watch.base.model import Json, Projection
from rollout_watch.base.projection import keys, union
from rollout_watch.rules import POD_READS, Symptom, pod_symptoms
from rollout_watch.rules.fields import entries, find_condition, integer, section, text, truth
from rollout_watch.watch.snapshot import Snapshot

REVISION_ANNOTATION = "deployment.kubernetes.io/revision"
_HASH_LABELS = ("controller-revision-hash", "rollouts-pod-template-hash", "pod-template-hash")

_OWNERS: Projection = {"metadata": {"ownerReferences": [keys("uid", "controller")]}}
CLAIM_READS: Projection = {"spec": {"volumes": [keys("persistentVolumeClaim.claimName")]}}
_IMAGES: Projection = {"spec": {"containers": [keys("image")]}}
POD_FACT_READS = union(union(POD_READS, _OWNERS), union(CLAIM_READS, _IMAGES))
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
    # What tells its revision.
    hash: str
    template_generation: str
    images: tuple[str, ...]
    symptoms: tuple[Symptom, ...]
    ready: bool
    containers_ready: bool
    # Whether any of its containers has ever run.
    started: bool
    # When it ran to its end, if it has.
    ended: float | None
    # The claims of a pod that is not scheduled yet.
    claims: tuple[str, ...]
    # When it should be gone, if it is being deleted, and what keeps it.
    deleted: float | None
    finalizers: tuple[str, ...]
    # By reason and container: since when, on the event loop's clock, each fatal symptom has lasted.
    sick_since: dict[tuple[str, str | None], float] = field(default_factory=dict)


class ReplicaSet(Struct, frozen=True):
    uid: str
    created: float
    hash: str
    revision: str
    desired: int | None
    # The reason and message of its ReplicaFailure condition.
    refusal: tuple[str, str] | None


class WarningEvent(Struct, frozen=True):
    name: str
    reason: str
    message: str
    first_time: float
    time: float


def owner_of(snapshot: Snapshot) -> str | None:
    """The uid of its controller, or failing that, of its first owner."""
    owners = entries(snapshot.body["metadata"], "ownerReferences")
    controllers = [owner for owner in owners if owner.get("controller")] or owners
    return text(controllers[0], "uid") if controllers else None


def read_pod(snapshot: Snapshot) -> Pod:
    metadata, spec, status = (section(snapshot.body, part) for part in ("metadata", "spec", "status"))
    deletion = text(metadata, "deletionTimestamp")
    containers = entries(status, "initContainerStatuses") + entries(status, "containerStatuses")
    ready = find_condition(status, "Ready")
    ended = None
    if status.get("phase") in ("Failed", "Succeeded"):
        changes = (
            parse_time(text(condition, "lastTransitionTime")) for condition in entries(status, "conditions")
        )
        ended = max(changes, default=snapshot.created)
    scheduled = bool(containers) or truth(find_condition(status, "PodScheduled"))
    volumes = [] if scheduled else entries(spec, "volumes")
    claims = (text(section(volume, "persistentVolumeClaim"), "claimName") for volume in volumes)
    return Pod(
        name=snapshot.key[1],
        uid=snapshot.uid or "",
        created=snapshot.created,
        hash=_hash(snapshot),
        template_generation=text(snapshot.labels or {}, "pod-template-generation"),
        images=tuple(text(container, "image") for container in entries(spec, "containers")),
        symptoms=pod_symptoms(snapshot.body),
        ready=bool(truth(ready)),
        containers_ready=bool(truth(find_condition(status, "ContainersReady"))),
        started=any(_is_past_setup(container) for container in containers),
        ended=ended,
        claims=tuple(filter(None, claims)),
        deleted=parse_time(deletion) if deletion else None,
        finalizers=tuple(metadata.get("finalizers") or ()) if deletion else (),
    )


def read_replica_set(snapshot: Snapshot) -> ReplicaSet:
    failure = find_condition(section(snapshot.body, "status"), "ReplicaFailure")
    return ReplicaSet(
        uid=snapshot.uid or "",
        created=snapshot.created,
        hash=_hash(snapshot),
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
    first, reason = snapshot.created, text(event, "reason") or "Warning"
    last = max(map(parse_time, times)) or first
    return WarningEvent(snapshot.key[1], reason, text(event, "message"), first, last)


def annotation(snapshot: Snapshot, name: str) -> str:
    return text(section(snapshot.body["metadata"], "annotations"), name)


def _hash(snapshot: Snapshot) -> str:
    labels = snapshot.labels or {}
    return next((labels[name] for name in _HASH_LABELS if name in labels), "")


def _is_past_setup(container: Json) -> bool:
    waiting = section(section(container, "state"), "waiting")
    return text(waiting, "reason") not in ("ContainerCreating", "PodInitializing")
