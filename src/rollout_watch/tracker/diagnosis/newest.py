"""Which of a workload's pods belong to its newest revision. Only those can be blamed."""

from collections.abc import Collection

from rollout_watch.model import Projection, Verdict
from rollout_watch.rules.fields import integer, section, text
from rollout_watch.tracker.diagnosis.facts import REVISION_ANNOTATION, Pod, ReplicaSet, annotation
from rollout_watch.watch.cache import Snapshot

_TEMPLATE_GENERATION = "deprecated.daemonset.template.generation"
_REVISION_LABEL = "controller-revision-hash"
# Where StatefulSets, Kruise's workloads and Argo Rollouts name their newest revision.
_REVISION_FIELDS = ("updateRevision", "daemonSetHash", "currentPodHash")
_HASH_LABELS = (_REVISION_LABEL, "rollouts-pod-template-hash", "pod-template-hash")

OWNER_READS: Projection = {
    "metadata": {"annotations": {REVISION_ANNOTATION: True, _TEMPLATE_GENERATION: True}},
    "status": dict.fromkeys(_REVISION_FIELDS, True),
}


def newest_replica_set(owner: Snapshot, verdict: Verdict, sets: Collection[ReplicaSet]) -> ReplicaSet | None:
    if revision := annotation(owner, REVISION_ANNOTATION):
        newest = next((each for each in sets if each.revision == revision), None)
        # While it is paused, or Recreate is still clearing away, the annotation names the old one.
        if verdict.progress.get("updated") == 0:
            return None
    elif revision := _stated_revision(owner):
        newest = next((each for each in sets if _is_of(revision, each.labels)), None)
    else:
        newest = max(sets, key=lambda each: (integer(each.revision) or 0, each.created), default=None)
    return newest if newest is not None and newest.desired != 0 else None


def newest_pods(owner: Snapshot, pods: Collection[Pod]) -> list[Pod]:
    """Among the pods that the workload owns directly."""
    if revision := _stated_revision(owner):
        return [pod for pod in pods if _is_of(revision, pod.labels)]
    if generation := annotation(owner, _TEMPLATE_GENERATION):
        latest = [pod for pod in pods if pod.labels.get("pod-template-generation") == generation]
    else:
        last_created = max((pod.created for pod in pods), default=0.0)
        latest = [pod for pod in pods if pod.created == last_created]
    # After a rollback, earlier pods of the same template are up to date too.
    hashes = {_hash(pod.labels) for pod in latest}
    if len(hashes) > 1:
        return []  # Created within the same second: better no blame than the wrong one.
    return [pod for pod in pods if _hash(pod.labels) in hashes]


def _stated_revision(owner: Snapshot) -> str:
    status = section(owner.body, "status")
    return next(filter(None, (text(status, field) for field in _REVISION_FIELDS)), "")


def _hash(labels: dict[str, str]) -> str:
    return next((labels[name] for name in _HASH_LABELS if name in labels), "")


def _is_of(revision: str, labels: dict[str, str]) -> bool:
    """Some controllers label with the revision's name, and some with its hash alone."""
    label = _hash(labels)
    return bool(label) and (revision == label or revision.endswith(f"-{label}"))
