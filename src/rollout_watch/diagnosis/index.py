"""Pods, ReplicaSets, Events and nodes, indexed by whom they concern."""

from collections.abc import Collection, Hashable
from functools import partial
from typing import Generic, TypeVar

from msgspec.structs import replace

from rollout_watch.base.clock import now
from rollout_watch.base.model import Kind
from rollout_watch.diagnosis import facts
from rollout_watch.diagnosis.facts import ObjectEvent, Pod, ReplicaSet
from rollout_watch.diagnosis.watches import Listener, Topic
from rollout_watch.rules import Symptom
from rollout_watch.rules.fields import section, text
from rollout_watch.watch.decoder import Detail
from rollout_watch.watch.scope import Key
from rollout_watch.watch.snapshot import Snapshot

_LOSS = (
    "the diagnosis is incomplete: it needs list and watch on pods, replicasets and events "
    "(--no-diagnose does without)"
)

# Streams that few diagnoses need close soon after the last one.
_BRIEFLY = 30.0
_MOST_DEPARTED = 16
_RECOVERY = 10.0

_T = TypeVar("_T")


class Index(Generic[_T]):
    """Values by their own key, grouped under a subject."""

    def __init__(self) -> None:
        self._groups: dict[Hashable, dict[Key, _T]] = {}
        self._subjects: dict[Key, Hashable] = {}

    def of(self, subject: Hashable) -> Collection[_T]:
        return self._groups.get(subject, {}).values()

    def get(self, key: Key) -> _T | None:
        return self._groups[self._subjects[key]][key] if key in self._subjects else None

    def put(self, key: Key, subject: Hashable, value: _T | None) -> set[Hashable]:
        """Store a value, or drop it if there is none. Returns the subjects for which that is news."""
        if value is not None and self._subjects.get(key) == subject and self.get(key) == value:
            return set()
        affected = set()
        if (old := self._subjects.pop(key, None)) is not None:
            affected.add(old)
            del self._groups[old][key]
            if not self._groups[old]:
                del self._groups[old]
        if value is not None:
            affected.add(subject)
            self._subjects[key] = subject
            self._groups.setdefault(subject, {})[key] = value
        return affected


class OwnerIndex:
    def __init__(self) -> None:
        self.pods = Index[Pod]()
        self.replica_sets = Index[ReplicaSet]()
        self.events = Index[ObjectEvent]()
        # The Warnings about pods again, by the start of the pod's name, which outlives its owner reference.
        self.pod_events = Index[ObjectEvent]()
        self.pulls = Index[ObjectEvent]()
        self.kills = Index[ObjectEvent]()
        # Whether each is Ready.
        self.nodes = Index[bool]()
        # By a followed Job's uid: the pods that were removed since it last made one.
        self.departed: dict[Hashable, list[Pod]] = {}
        self._followers: dict[Hashable, list[Listener]] = {}
        self.pod_topic = Topic(Kind("", "v1", "Pod"), Detail(facts.POD_FACT_READS), self._on_pod, _LOSS)
        self.replica_set_topic = Topic(
            Kind("apps", "v1", "ReplicaSet"), Detail(facts.REPLICA_SET_READS), self._on_replica_set, _LOSS
        )
        event, detail = Kind("", "v1", "Event"), Detail(facts.EVENT_READS)
        self.event_topic = Topic(event, detail, partial(self._on_event, self.events), _LOSS, "type=Warning")
        # Two Normal Events, of which a cluster has far too many to read them all.
        self.pull_topic, self.kill_topic = (
            Topic(
                event,
                detail,
                partial(self._on_event, index),
                None,
                f"involvedObject.kind=Pod,reason={reason}",
                _BRIEFLY,
            )
            for index, reason in ((self.pulls, "Pulling"), (self.kills, "Killing"))
        )
        self.node_topic = Topic(Kind("", "v1", "Node"), Detail(facts.NODE_READS), self._on_node, None)

    def follow(self, user: Listener, before: Collection[Hashable], after: Collection[Hashable]) -> None:
        """Change the subjects about which a user gets news."""
        for subject in set(before).difference(after):
            self._followers[subject].remove(user)
            if not self._followers[subject]:
                del self._followers[subject]
                self.departed.pop(subject, None)
        for subject in set(after).difference(before):
            self._followers[subject] = [*self._followers.get(subject, ()), user]

    def _on_pod(self, snapshot: Snapshot, gone: bool) -> None:
        owner, earlier = facts.controller_of(snapshot), self.pods.get(snapshot.key)
        uid = text(owner, "uid")
        pod = continued(facts.read_pod(snapshot), earlier) if uid and not gone else None
        if owner.get("kind") == "Job":
            if earlier is None:
                self.departed.pop(uid, None)
            elif gone and uid in self._followers:
                self.departed[uid] = [earlier, *self.departed.get(uid, ())][:_MOST_DEPARTED]
            elif pod is not None and pod.deleted is not None and pod.uid == earlier.uid:
                # A Job that fails deletes its pods, and from then on their status tells only of that.
                pod = replace(earlier, deleted=pod.deleted, finalizers=pod.finalizers)
        self._tell(self.pods.put(snapshot.key, uid, pod))

    def _on_replica_set(self, snapshot: Snapshot, gone: bool) -> None:
        is_leaving = gone or snapshot.body["metadata"].get("deletionTimestamp")
        owner = None if is_leaving else facts.owner_of(snapshot)
        self._tell(
            self.replica_sets.put(snapshot.key, owner, facts.read_replica_set(snapshot) if owner else None)
        )

    def _on_event(self, index: Index[ObjectEvent], snapshot: Snapshot, gone: bool) -> None:
        about = section(snapshot.body, "involvedObject")
        subject: Hashable = text(about, "uid")
        if about.get("kind") == "PersistentVolumeClaim":
            subject = claim_subject(snapshot.key[0], text(about, "name"))
        event = None if gone else facts.read_event(snapshot)
        self._tell(index.put(snapshot.key, subject, event))
        if index is self.events and about.get("kind") == "Pod":
            prefix = pods_subject(snapshot.key[0], text(about, "name").rpartition("-")[0])
            self._tell(self.pod_events.put(snapshot.key, prefix, event))

    def _on_node(self, snapshot: Snapshot, gone: bool) -> None:
        is_ready = None if gone else facts.node_is_ready(snapshot)
        self._tell(self.nodes.put(snapshot.key, node_subject(snapshot.key[1]), is_ready))

    def _tell(self, subjects: set[Hashable]) -> None:
        for subject in subjects:
            for user in self._followers.get(subject, ()):
                user()


def claim_subject(namespace: str | None, name: str) -> Hashable:
    """Pods know their claims by name alone."""
    return "claim", namespace, name


def pods_subject(namespace: str | None, owner_name: str) -> Hashable:
    return "pods", namespace, owner_name


def node_subject(name: str) -> Hashable:
    return "node", name


def continued(pod: Pod, earlier: Pod | None) -> Pod:
    """The pod, with what only its earlier states tell."""
    # Each symptom has its own clock: a pull that took long must not count against a first crash.
    kinds = [symptom.clock for symptom in pod.symptoms if symptom.fatal]
    # A crash loop's clock runs on while its container is ready between crashes.
    kinds += [
        each.past_crash.clock for each in pod.containers if each.past_crash and each.crashed_after is not None
    ]
    if not kinds:
        return pod
    if earlier is None or (earlier.uid, earlier.images) != (pod.uid, pod.images):
        earlier = pod
    clocks = {
        kind: since for kind, since in earlier.sick_since.items() if not _had_recovered(kind[1], pod, earlier)
    }
    since = {kind: clocks.get(kind, now()) for kind in kinds}
    symptoms = tuple(_fuller(symptom, pod, earlier) for symptom in pod.symptoms)
    return replace(pod, symptoms=symptoms, sick_since=since)


def _had_recovered(name: str | None, pod: Pod, earlier: Pod) -> bool:
    """Whether a ready run has just ended that had well outlived the crash before it."""
    for old, new in zip(earlier.containers, pod.containers, strict=False):
        if old.name == name and earlier.ready and old.last_started != new.last_started:
            return new.crashed_after is None or new.crashed_after > (old.crashed_after or 0.0) + _RECOVERY
    return False


def _fuller(symptom: Symptom, pod: Pod, earlier: Pod) -> Symptom:
    """In back-off the kubelet stops saying that a hook failed, and older ones why a pull did."""
    for old in earlier.symptoms:
        if symptom.step == "pull" and old.message.startswith(symptom.message + ": "):
            return old
        is_same_run = symptom.clock == old.clock and _last_start(pod, symptom) == _last_start(earlier, old)
        if is_same_run and (old.reason, symptom.reason) == ("PostStartHookError", "CrashLoopBackOff"):
            return replace(symptom, reason=old.reason, message=old.message)
    return symptom


def _last_start(pod: Pod, symptom: Symptom) -> list[float]:
    return [each.last_started for each in pod.containers if each.name == symptom.container]
