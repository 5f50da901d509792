"""Pods, ReplicaSets and Warning Events, indexed by whom they concern."""

from collections.abc import Collection, Hashable
from typing import Generic, TypeVar

from msgspec.structs import replace

from rollout_watch.base.clock import now
from rollout_watch.base.model import Kind
from rollout_watch.diagnosis import facts
from rollout_watch.diagnosis.facts import Pod, ReplicaSet, WarningEvent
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
        self.events = Index[WarningEvent]()
        self._followers: dict[Hashable, list[Listener]] = {}
        self.pod_topic = Topic(Kind("", "v1", "Pod"), Detail(facts.POD_FACT_READS), self._on_pod, _LOSS)
        self.replica_set_topic = Topic(
            Kind("apps", "v1", "ReplicaSet"), Detail(facts.REPLICA_SET_READS), self._on_replica_set, _LOSS
        )
        self.event_topic = Topic(
            Kind("", "v1", "Event"), Detail(facts.EVENT_READS), self._on_event, _LOSS, "type=Warning"
        )

    def follow(self, user: Listener, before: Collection[Hashable], after: Collection[Hashable]) -> None:
        """Change the subjects about which a user gets news."""
        for subject in set(before).difference(after):
            self._followers[subject].remove(user)
            if not self._followers[subject]:
                del self._followers[subject]
        for subject in set(after).difference(before):
            self._followers[subject] = [*self._followers.get(subject, ()), user]

    def _on_pod(self, snapshot: Snapshot, gone: bool) -> None:
        owner = None if gone else facts.owner_of(snapshot)
        pod = _continued(facts.read_pod(snapshot), self.pods.get(snapshot.key)) if owner else None
        self._tell(self.pods.put(snapshot.key, owner, pod))

    def _on_replica_set(self, snapshot: Snapshot, gone: bool) -> None:
        is_leaving = gone or snapshot.body["metadata"].get("deletionTimestamp")
        owner = None if is_leaving else facts.owner_of(snapshot)
        self._tell(
            self.replica_sets.put(snapshot.key, owner, facts.read_replica_set(snapshot) if owner else None)
        )

    def _on_event(self, snapshot: Snapshot, gone: bool) -> None:
        about = section(snapshot.body, "involvedObject")
        subject: Hashable = text(about, "uid")
        if about.get("kind") == "PersistentVolumeClaim":
            subject = claim_subject(snapshot.key[0], text(about, "name"))
        counts = not gone and snapshot.body.get("type") == "Warning"
        self._tell(self.events.put(snapshot.key, subject, facts.read_event(snapshot) if counts else None))

    def _tell(self, subjects: set[Hashable]) -> None:
        for subject in subjects:
            for user in self._followers.get(subject, ()):
                user()


def claim_subject(namespace: str | None, name: str) -> Hashable:
    """Pods know their claims by name alone."""
    return "claim", namespace, name


def _continued(pod: Pod, earlier: Pod | None) -> Pod:
    if not any(symptom.fatal for symptom in pod.symptoms):
        return pod
    if earlier is None or (earlier.uid, earlier.images) != (pod.uid, pod.images):
        earlier = pod
    # Each symptom has its own clock: a pull that took long must not count against a first crash.
    kinds = [(symptom.reason, symptom.container) for symptom in pod.symptoms if symptom.fatal]
    since = {kind: earlier.sick_since.get(kind, now()) for kind in kinds}
    symptoms = tuple(_fuller(symptom, earlier.symptoms) for symptom in pod.symptoms)
    return replace(pod, symptoms=symptoms, sick_since=since)


def _fuller(symptom: Symptom, earlier: tuple[Symptom, ...]) -> Symptom:
    """In back-off, older kubelets stop saying why a pull failed."""
    if symptom.reason != "ImagePullBackOff":
        return symptom
    return next((old for old in earlier if old.message.startswith(symptom.message + ": ")), symptom)
