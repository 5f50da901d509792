"""The verdicts on one resource's objects. Each change is judged once, and only differences travel on."""

from collections.abc import Iterable
from typing import Protocol

from msgspec import Struct

from rollout_watch.kube.resources import Resource
from rollout_watch.model import ObjectRef, Status, Verdict
from rollout_watch.rules import Context, Rule
from rollout_watch.tracker.agenda import Agenda, Alarm
from rollout_watch.tracker.bus import Bus
from rollout_watch.tracker.diagnosis.case import Diagnosis
from rollout_watch.tracker.diagnosis.storage import StorageClasses
from rollout_watch.tracker.options import Policy
from rollout_watch.tracker.trouble import Trouble
from rollout_watch.watch.cache import Snapshot
from rollout_watch.watch.feed import Feed
from rollout_watch.watch.scope import Key, Scope
from rollout_watch.watch.wakeup import now

_DIAGNOSED = (Status.IN_PROGRESS, Status.FAILED)


class Watcher(Protocol):
    # Whether its objects are the subject of status events.
    audible: bool
    # Whether, for it, a finished Job's verdict stands after the Job is deleted.
    keeps_outcomes: bool
    hint_if_missing: str | None

    def update(self, record: "Record", before: Snapshot | None) -> None: ...

    def drop(self, record: "Record") -> None:
        """The object has left the watcher's selection."""


class Record(Struct, eq=False):
    key: Key
    verdict: Verdict
    watchers: list[Watcher]
    # None while the object does not exist.
    snapshot: Snapshot | None = None
    # The final verdict of an object that has been deleted.
    outcome: Verdict | None = None
    trouble: Trouble | None = None
    announced: bool = False


class Board:
    def __init__(
        self, feed: Feed, rule: Rule, policy: Policy, bus: Bus, agenda: Agenda, diagnosis: Diagnosis
    ) -> None:
        self.feed = feed
        self.policy = policy
        self.agenda = agenda
        self.diagnosis = diagnosis
        # Boards of other policies on the same feed, whose events this one does not repeat.
        self.siblings: list[Board] = []
        self.records: dict[Key, Record] = {}
        self.users = 0
        self._rule = rule
        self._bus = bus
        self._selections: dict[Watcher, list[Scope]] = {}
        self._named: dict[Watcher, frozenset[Key]] = {}
        self._storage_news = Alarm(agenda, self.rejudge_all)
        self.storage = StorageClasses(diagnosis.taps, lambda: self._storage_news.set(now()))
        self._context = Context(self.resource.has_status, self.storage.binding_mode)
        feed.cache.listeners.append(self._on_change)

    @property
    def resource(self) -> Resource:
        return self.feed.source.resource

    def close(self) -> None:
        self.feed.cache.listeners.remove(self._on_change)
        self.storage.close()
        self._storage_news.discard()

    def attach(self, watcher: Watcher, names: Iterable[Key], selections: list[Scope]) -> None:
        """The cache must be in sync for these objects."""
        cache = self.feed.cache
        keys = dict.fromkeys(names)
        self._named[watcher] = frozenset(keys)
        if selections:
            self._selections[watcher] = selections
        for scope in selections:
            keys.update((each.key, None) for each in cache.within(scope) if scope.selects(each.labels))
        for key in keys:
            record = self.records.get(key)
            if record is None:
                record = self.records[key] = Record(key, self._not_found(watcher), [])
                if (snapshot := cache.objects.get(key)) is not None:
                    record.verdict, record.snapshot = self._judge(record, snapshot), snapshot
            record.watchers.append(watcher)
            if not record.announced:
                self._announce(record, record.snapshot, None)
            watcher.update(record, record.snapshot)

    def detach(self, watcher: Watcher, keys: Iterable[Key]) -> None:
        self._selections.pop(watcher, None)
        self._named.pop(watcher, None)
        for key in keys:
            record = self.records.get(key)
            if record is not None and watcher in record.watchers:
                record.watchers.remove(watcher)
                self._forget_if_unwatched(record)

    def rejudge(self, key: Key) -> None:
        record = self.records[key]
        if record.snapshot is not None:
            self._settle(record, record.snapshot, self._judge(record, record.snapshot))

    def rejudge_all(self) -> None:
        for key in self.records:
            self.rejudge(key)

    def reference(self, key: Key, snapshot: Snapshot | None) -> ObjectRef:
        resource = self.feed.source.resource
        if snapshot is None:
            return ObjectRef(resource.api_version, resource.kind, *key)
        return ObjectRef(
            resource.api_version,
            resource.kind,
            key[0],
            key[1],
            snapshot.uid,
            snapshot.generation,
            snapshot.version,
        )

    def _on_change(self, snapshot: Snapshot, gone: bool) -> None:
        record = self.records.get(snapshot.key)
        if gone:
            if record is not None and record.snapshot is not None:
                self._on_deletion(record, snapshot)
            return
        if record is None or record.snapshot is None or record.snapshot.labels != snapshot.labels:
            self._on_new_labels(record, snapshot)
        else:
            self._settle(record, snapshot, self._judge(record, snapshot))

    def _on_new_labels(self, record: Record | None, snapshot: Snapshot) -> None:
        key, labels = snapshot.key, snapshot.labels
        selecting = [
            watcher
            for watcher, scopes in self._selections.items()
            if any(scope.spans(key) and scope.selects(labels) for scope in scopes)
        ]
        if record is None:
            if not selecting:
                return
            record = self.records[key] = Record(key, self._not_found(selecting[0]), [])
        leaving = [w for w in record.watchers if w not in selecting and key not in self._named[w]]
        joining = [watcher for watcher in selecting if watcher not in record.watchers]
        staying = [watcher for watcher in record.watchers if watcher not in leaving] + joining
        if record.announced and not any(watcher.audible for watcher in staying):
            left = Verdict(Status.NOT_FOUND, "NotSelected", "no longer matches the selector", self._rule.name)
            self._bus.publish_status(self.reference(key, snapshot), left, record.verdict.status)
            record.announced = False
        record.watchers = staying
        for watcher in leaving:
            watcher.drop(record)
        if staying:
            self._settle(record, snapshot, self._judge(record, snapshot), newcomers=joining)
        self._forget_if_unwatched(record)

    def _on_deletion(self, record: Record, last: Snapshot) -> None:
        verdict = self._rule.judge(last.body, self._context)
        if verdict.final:
            self._settle(record, last, self._judge(record, last))
        self._end_trouble(record)
        before, previous = record.snapshot, record.verdict.status
        record.outcome = record.verdict if verdict.final else None
        record.snapshot = None
        record.verdict = Verdict(Status.NOT_FOUND, "Deleted", "deleted", self._rule.name)
        if not (
            verdict.final and all(watcher.keeps_outcomes for watcher in record.watchers if watcher.audible)
        ):
            self._announce(record, last, previous)
        for watcher in list(record.watchers):
            watcher.update(record, before)
            if record.key not in self._named[watcher]:
                record.watchers.remove(watcher)
                watcher.drop(record)
        self._forget_if_unwatched(record)

    def _judge(self, record: Record, snapshot: Snapshot) -> Verdict:
        verdict = self._rule.judge(snapshot.body, self._context)
        before = record.snapshot
        if record.trouble is not None and (
            verdict.status not in _DIAGNOSED or (before and before.uid != snapshot.uid)
        ):
            self._end_trouble(record)
        if verdict.status not in _DIAGNOSED:
            return verdict
        if record.trouble is None:
            just_changed = before is not None and before.generation != snapshot.generation
            record.trouble = Trouble(self, snapshot, just_changed=just_changed)
        return record.trouble.adorn(snapshot, verdict)

    def _settle(
        self, record: Record, snapshot: Snapshot, verdict: Verdict, newcomers: Iterable[Watcher] = ()
    ) -> None:
        before, previous = record.snapshot, record.verdict
        record.snapshot = snapshot
        if (
            before is not None
            and verdict == previous
            and before.generation == snapshot.generation
            and before.uid == snapshot.uid
        ):
            for watcher in newcomers:
                if not record.announced:
                    self._announce(record, snapshot, None)
                watcher.update(record, snapshot)
            return
        record.verdict, record.outcome = verdict, None
        self._announce(record, snapshot, previous.status if record.announced else None)
        for watcher in record.watchers:
            watcher.update(record, before)

    def _announce(self, record: Record, snapshot: Snapshot | None, previous: Status | None) -> None:
        for watcher in record.watchers:
            if watcher.audible:
                break
        else:
            return
        record.announced = True
        for sibling in self.siblings:
            same = sibling.records.get(record.key)
            if (
                same
                and same.announced
                and same.snapshot is record.snapshot
                and same.verdict == record.verdict
            ):
                return
        self._bus.publish_status(self.reference(record.key, snapshot), record.verdict, previous)

    def _not_found(self, watcher: Watcher) -> Verdict:
        return Verdict(
            Status.NOT_FOUND, "NotFound", "does not exist", self._rule.name, hint=watcher.hint_if_missing
        )

    def _end_trouble(self, record: Record) -> None:
        if record.trouble is not None:
            record.trouble.close()
            record.trouble = None

    def _forget_if_unwatched(self, record: Record) -> None:
        if not record.watchers:
            self._end_trouble(record)
            del self.records[record.key]
