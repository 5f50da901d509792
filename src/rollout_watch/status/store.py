"""The verdicts on one resource's objects. Each change is judged once, and only differences travel on."""

from collections.abc import Iterable
from typing import Protocol

from msgspec import Struct

from rollout_watch.base.clock import now
from rollout_watch.base.model import Status, Verdict
from rollout_watch.base.scheduler import Scheduler, Timer
from rollout_watch.diagnosis.diagnoser import Diagnosis
from rollout_watch.diagnosis.storage import StorageClasses
from rollout_watch.kube.resources import Resource
from rollout_watch.rules import Context, Rule
from rollout_watch.status.announcer import Announcer
from rollout_watch.status.grace import GraceTimer
from rollout_watch.status.options import Policy
from rollout_watch.watch.informer import Informer
from rollout_watch.watch.scope import FEW, Key, Scope
from rollout_watch.watch.snapshot import Snapshot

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
    trouble: GraceTimer | None = None


class StatusStore:
    def __init__(
        self,
        feed: Informer,
        rule: Rule,
        policy: Policy,
        announcer: Announcer,
        scheduler: Scheduler,
        diagnosis: Diagnosis,
    ) -> None:
        self.feed = feed
        self.policy = policy
        self.scheduler = scheduler
        self.diagnosis = diagnosis
        # Boards of other policies on the same feed.
        self.siblings: list[StatusStore] = []
        self.records: dict[Key, Record] = {}
        self.users = 0
        self._rule = rule
        self.announcer = announcer
        self.reference = announcer.reference
        self._selections: dict[Watcher, list[Scope]] = {}
        self._named: dict[Watcher, frozenset[Key]] = {}
        self._storage_news = Timer(scheduler, self.rejudge_all)
        self.storage = StorageClasses(diagnosis.taps, lambda: self._storage_news.set(now()))
        self._context = Context(self.resource.has_status, self.storage.binding_mode)
        feed.cache.listeners.append(self._on_change)
        feed.on_redefinition.append(self._on_redefinition)

    @property
    def resource(self) -> Resource:
        return self.feed.source.resource

    @property
    def has_few_objects(self) -> bool:
        return not self._selections and len(self.records) <= FEW

    def close(self) -> None:
        self.feed.cache.listeners.remove(self._on_change)
        self.feed.on_redefinition.remove(self._on_redefinition)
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
            keys.update(
                (each.key, None)
                for each in cache.within(scope)
                if scope.labels is None or scope.selects(each.labels)
            )
        for key in keys:
            record = self.records.get(key)
            if record is None:
                record = self.records[key] = Record(key, self._not_found(watcher), [])
                if (snapshot := cache.objects.get(key)) is not None:
                    record.verdict, record.snapshot = self._judge(record, snapshot), snapshot
            record.watchers.append(watcher)
            self._welcome(watcher, record, before=record.snapshot)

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

    def _on_redefinition(self) -> None:
        self._context = Context(self.resource.has_status, self.storage.binding_mode)
        self.rejudge_all()

    def _on_change(self, snapshot: Snapshot, gone: bool) -> None:
        record = self.records.get(snapshot.key)
        if gone:
            if record is not None and record.snapshot is not None:
                self._on_deletion(record, snapshot)
            return
        if snapshot.relabelled:
            self._on_new_labels(record, snapshot)
        elif record is not None:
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
        had = set(record.watchers)
        joining = [watcher for watcher in selecting if watcher not in had]
        leaving = {watcher for watcher in had.difference(selecting) if key not in self._named[watcher]}
        record.watchers = [watcher for watcher in record.watchers if watcher not in leaving]
        staying = record.watchers + joining
        if any(w.audible for w in leaving) and not any(w.audible for w in staying):
            left = Verdict(Status.NOT_FOUND, "NotSelected", "no longer matches the selector", self._rule.name)
            self.announcer.announce(key, snapshot, left)
        for watcher in leaving:
            watcher.drop(record)
        if staying:
            self._settle(record, snapshot, self._judge(record, snapshot))
        for watcher in joining:
            record.watchers.append(watcher)
            self._welcome(watcher, record, before=None)
        self._forget_if_unwatched(record)

    def _on_deletion(self, record: Record, last: Snapshot) -> None:
        verdict = self._rule.judge(last.body, self._context)
        if verdict.final:
            self._settle(record, last, self._judge(record, last))
        self._end_trouble(record)
        before = record.snapshot
        record.outcome = record.verdict if verdict.final else None
        record.snapshot = None
        record.verdict = Verdict(Status.NOT_FOUND, "Deleted", "deleted", self._rule.name)
        if not (
            verdict.final and all(watcher.keeps_outcomes for watcher in record.watchers if watcher.audible)
        ):
            self._announce(record, last)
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
            record.trouble = GraceTimer(self, snapshot, just_changed=just_changed)
        return record.trouble.adorn(snapshot, verdict)

    def _settle(self, record: Record, snapshot: Snapshot, verdict: Verdict) -> None:
        before, record.snapshot = record.snapshot, snapshot
        if (
            before is None
            or verdict != record.verdict
            or before.generation != snapshot.generation
            or before.uid != snapshot.uid
            or (snapshot.after_gap and snapshot is not before)
        ):
            record.verdict, record.outcome = verdict, None
            self._announce(record, snapshot)
            for watcher in record.watchers:
                watcher.update(record, before)

    def _welcome(self, watcher: Watcher, record: Record, before: Snapshot | None) -> None:
        if watcher.audible and (record.snapshot is not None or record.verdict.reason != "Deleted"):
            self.announcer.announce(record.key, record.snapshot, record.verdict)
        watcher.update(record, before)

    def _announce(self, record: Record, snapshot: Snapshot | None) -> None:
        for watcher in record.watchers:
            if watcher.audible:
                self.announcer.announce(record.key, snapshot, record.verdict)
                return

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
            if not any(record.key in sibling.records for sibling in self.siblings):
                self.announcer.forget(record.key)
