"""Whether a workload's newest revision is an earlier one, brought back."""

from collections.abc import Callable, Collection

from msgspec import Struct

from rollout_watch.base.clock import now
from rollout_watch.base.model import Kind
from rollout_watch.base.projection import keys, union
from rollout_watch.base.timestamps import parse_time
from rollout_watch.diagnosis.facts import REPLICA_SET_READS, REVISION_ANNOTATIONS, annotation, owner_of
from rollout_watch.diagnosis.grouped import Index
from rollout_watch.diagnosis.newest import pod_labels
from rollout_watch.diagnosis.watches import OwnedWatches, Topic
from rollout_watch.kube.resources import Resource
from rollout_watch.rules.fields import entries, integer, text
from rollout_watch.watch.decoder import Detail
from rollout_watch.watch.snapshot import Snapshot

_CONTROLLER_REVISION_READS = union(
    keys("revision", "metadata.ownerReferences"), {"metadata": {"managedFields": [keys("time")]}}
)
_LINGER = 30.0


class StoredRevision(Struct, frozen=True, gc=False):
    """A ReplicaSet or a ControllerRevision."""

    number: int
    created: float
    # It had another number before. None where nothing says so, or the opposite.
    is_renumbered: bool | None = None
    # When it was last written to, as it is for a new number.
    written: float = 0.0


def is_rollback(revisions: Collection[StoredRevision]) -> bool:
    """Controllers go back to a template by giving its old revision the next number."""
    if not revisions:
        return False
    *others, newest = sorted(revisions, key=lambda each: each.number)
    if newest.is_renumbered is not None or not others:
        return bool(newest.is_renumbered)
    latest, is_rewritten = max(each.created for each in others), newest.written > newest.created
    if newest.created < latest:
        return True
    if newest.created > latest:
        # The youngest comes back too, once an older one has had a turn after it.
        return is_rewritten and any(each.written >= newest.created for each in others)
    # Both were made within one second. A short history has a gap only where a number was given up.
    return is_rewritten or newest.number == len(revisions) + 1


class RevisionHistory:
    """Every workload's revisions, read only while someone asks about one."""

    def __init__(self, watches: OwnedWatches) -> None:
        self.watches = watches
        self._replica_sets, self._controller_revisions = Index[StoredRevision](), Index[StoredRevision]()
        self._replica_set_topic, self._controller_revision_topic = (
            Topic(Kind("apps", "v1", kind), Detail(reads), listener, None, linger=_LINGER)
            for kind, reads, listener in (
                ("ReplicaSet", REPLICA_SET_READS, self._on_replica_set),
                ("ControllerRevision", _CONTROLLER_REVISION_READS, self._on_controller_revision),
            )
        )

    def topics(self, resource: Resource) -> list[Topic]:
        if resource.group != "apps":
            return [self._replica_set_topic, self._controller_revision_topic]
        return [self._replica_set_topic if resource.kind == "Deployment" else self._controller_revision_topic]

    def of(self, owner: str | None, topic: Topic) -> Collection[StoredRevision]:
        return (self._replica_sets if topic is self._replica_set_topic else self._controller_revisions).of(
            owner
        )

    def _on_replica_set(self, snapshot: Snapshot, gone: bool) -> None:
        revision = None
        for name in () if gone else REVISION_ANNOTATIONS:
            if number := integer(annotation(snapshot, name)):
                revision = StoredRevision(
                    number, snapshot.created, bool(annotation(snapshot, f"{name}-history"))
                )
        owner = owner_of(snapshot)
        self._replica_sets.put(snapshot.key, owner, revision if owner else None)

    def _on_controller_revision(self, snapshot: Snapshot, gone: bool) -> None:
        body, created, owner = snapshot.body, snapshot.created, owner_of(snapshot)
        writes = (parse_time(text(write, "time")) for write in entries(body["metadata"], "managedFields"))
        revision = StoredRevision(
            integer(body.get("revision")) or 0, created, None, max(writes, default=created)
        )
        self._controller_revisions.put(snapshot.key, owner, revision if owner and not gone else None)


class RollbackLookup:
    """The question about one workload, whose controller has acted on its template. `news` is for `answer`."""

    def __init__(
        self, history: RevisionHistory, resource: Resource, workload: Snapshot, news: Callable[[], None]
    ) -> None:
        self._history, self._news, self._uid = history, news, workload.uid
        self.asked_at = now()
        labels = pod_labels(workload, resource)
        self._watches = [
            history.watches.join(topic, workload.key[0], news, labels) for topic in history.topics(resource)
        ]

    def answer(self) -> bool | None:
        """None until the revisions are known to be current, and for good if they are forbidden."""
        readable = [watch for watch in self._watches if watch.held and not watch.is_forbidden]
        answers = [watch.is_fresh(self.asked_at, self._news) for watch in readable]
        # What a stream brought before it was refused is out of date.
        revisions = next(filter(None, (self._history.of(self._uid, watch.topic) for watch in readable)), ())
        if not all(answers) or (not revisions and any(watch.is_forbidden for watch in self._watches)):
            return None
        return is_rollback(revisions)

    @property
    def is_forbidden(self) -> bool:
        """Nothing more can be learnt."""
        forbidden = [watch for watch in self._watches if watch.is_forbidden]
        others = (watch for watch in self._watches if watch.held and not watch.is_forbidden)
        return bool(forbidden) and all(watch.is_fresh(self.asked_at, self._news) for watch in others)

    def close(self) -> None:
        for watch in self._watches:
            watch.leave(self._news)
