"""The verdicts on one resource's objects. Each change is judged once, and only differences travel on."""

from collections.abc import Iterable
from functools import partial
from typing import Protocol

from msgspec import Struct

from rollout_watch.base.clock import now
from rollout_watch.base.model import ObjectRef, Status, Verdict
from rollout_watch.base.scheduler import Scheduler, Timer
from rollout_watch.diagnosis.causes import Fault
from rollout_watch.diagnosis.diagnoser import Diagnosis
from rollout_watch.kube.resources import Resource
from rollout_watch.rules import Expression, Rule
from rollout_watch.status.context import ContextReader
from rollout_watch.status.inspection import Inspection
from rollout_watch.watch.informer import Informer
from rollout_watch.watch.scope import FEW, Key, Scope
from rollout_watch.watch.snapshot import Snapshot

_INSPECTED = (Status.IN_PROGRESS, Status.FAILED)


class Policy(Struct, frozen=True):
    """How objects are judged. Waits with the same policy share a store."""

    rule: Rule
    expression: Expression | None
    diagnose: bool
    logs: bool

    def final_rule(self) -> Rule:
        return self.expression.over(self.rule) if self.expression else self.rule


class RecordHandler(Protocol):
    def on_update(self, record: "Record", before: Snapshot | None) -> None: ...

    def on_leave(self, record: "Record") -> None:
        """The object is no longer one of those that the handler selects."""


class Record(Struct, eq=False):
    key: Key
    # The rule's verdict, with the causes that were found.
    verdict: Verdict
    handlers: list[RecordHandler]
    # None while the object does not exist.
    snapshot: Snapshot | None = None
    # Of a deleted object: its last state, and its verdict if that was final.
    deleted: Snapshot | None = None
    outcome: Verdict | None = None
    faults: tuple[Fault, ...] = ()
    inspection: Inspection | None = None


class StatusStore:
    def __init__(
        self, informer: Informer, policy: Policy, scheduler: Scheduler, diagnosis: Diagnosis
    ) -> None:
        self.informer = informer
        self.policy = policy
        self._scheduler = scheduler
        self._diagnosis = diagnosis if policy.diagnose else None
        self._rule = policy.final_rule()
        self._records: dict[Key, Record] = {}
        self._selections: dict[RecordHandler, list[Scope]] = {}
        self._named: dict[RecordHandler, frozenset[Key]] = {}
        self._absent = Verdict(Status.NOT_FOUND, "NotFound", "does not exist", self._rule.name)
        self._context_timer = Timer(scheduler, self._rejudge_all)
        self._context_reader = ContextReader(informer.source, diagnosis.watches)
        self._context_reader.changed.add(lambda: self._context_timer.set(now()))
        informer.cache.listeners.append(self._on_change)

    @property
    def resource(self) -> Resource:
        return self.informer.source.resource

    def reference(self, key: Key, snapshot: Snapshot | None) -> ObjectRef:
        api_version, kind = self.informer.source.api_version, self.informer.source.resource.kind
        if snapshot is None:
            return ObjectRef(api_version, kind, *key)
        return ObjectRef(
            api_version, kind, key[0], key[1], snapshot.uid, snapshot.generation, snapshot.version
        )

    def close(self) -> None:
        self.informer.cache.listeners.remove(self._on_change)
        self._context_reader.close()
        self._context_timer.discard()

    def attach(self, handler: RecordHandler, names: Iterable[Key], selections: list[Scope]) -> None:
        """The handler hears of each of these objects now, and at each change. The cache must be in sync."""
        cache = self.informer.cache
        keys = dict.fromkeys(names)
        self._named[handler] = frozenset(keys)
        if selections:
            self._selections[handler] = selections
        for scope in selections:
            keys.update(
                (each.key, None)
                for each in cache.within(scope)
                if scope.labels is None or scope.selects(each.labels)
            )
        for key in keys:
            if (record := self._records.get(key)) is None:
                record = self._records[key] = Record(key, self._absent, [])
                if (snapshot := cache.objects.get(key)) is not None:
                    self._judge(record, snapshot)
            record.handlers.append(handler)
            handler.on_update(record, record.snapshot)

    def detach(self, handler: RecordHandler, keys: Iterable[Key]) -> None:
        self._selections.pop(handler, None)
        self._named.pop(handler, None)
        for key in keys:
            record = self._records.get(key)
            if record is not None and handler in record.handlers:
                record.handlers.remove(handler)
                self._forget_if_unwanted(record)

    def explain(self, records: Iterable[Record]) -> bool:
        """Diagnose these objects now, however briefly they were unready. True once nothing is missing."""
        is_complete = self._context_reader.is_complete
        for record in records:
            if (inspection := record.inspection) is not None:
                inspection.hurry()
                self._examine(record)
                is_complete &= inspection.is_complete
        return is_complete

    def _examine(self, record: Record) -> None:
        inspection, snapshot = record.inspection, record.snapshot
        if inspection is None or snapshot is None:
            return
        verdict = self._rule.judge(snapshot.body, self._context_reader.context)
        is_one_of_few = not self._selections and len(self._records) <= FEW
        inspection.examine(verdict, is_one_of_few=is_one_of_few, logs=self.policy.logs)
        # A handler may be waiting for proof that the faults are not stale.
        self._publish(record, snapshot, verdict, always=bool(record.faults))

    def _on_change(self, snapshot: Snapshot, gone: bool) -> None:
        record = self._records.get(snapshot.key)
        if gone:
            if record is not None and record.snapshot is not None:
                self._on_deletion(record, snapshot)
        elif snapshot.relabelled:
            self._on_new_labels(record, snapshot)
        elif record is not None:
            self._judge(record, snapshot)

    def _judge(self, record: Record, snapshot: Snapshot) -> None:
        verdict = self._rule.judge(snapshot.body, self._context_reader.context)
        if verdict.awaits is not None:
            self._context_reader.provide(verdict.awaits)
        before, is_inspected = record.snapshot, verdict.status in _INSPECTED
        if record.inspection is not None and (not is_inspected or (before and before.uid != snapshot.uid)):
            self._end_inspection(record)
        if is_inspected:
            if record.inspection is None:
                timer = Timer(self._scheduler, partial(self._examine, record))
                just_changed = before is not None and before.generation != snapshot.generation
                record.inspection = Inspection(
                    self.resource, snapshot, self._diagnosis, timer, just_changed=just_changed
                )
            record.inspection.update(snapshot, verdict)
        self._publish(record, snapshot, verdict, always=snapshot.after_gap and snapshot is not before)

    def _publish(self, record: Record, snapshot: Snapshot, verdict: Verdict, *, always: bool) -> None:
        faults: tuple[Fault, ...] = ()
        if record.inspection is not None:
            verdict, faults = record.inspection.with_causes(verdict), record.inspection.faults
        before, record.snapshot = record.snapshot, snapshot
        if (
            always
            or before is None
            or verdict != record.verdict
            or faults != record.faults
            or before.generation != snapshot.generation
            or before.uid != snapshot.uid
        ):
            record.verdict, record.faults, record.deleted, record.outcome = verdict, faults, None, None
            for handler in record.handlers:
                handler.on_update(record, before)

    def _on_new_labels(self, record: Record | None, snapshot: Snapshot) -> None:
        key, labels = snapshot.key, snapshot.labels
        selecting = [
            handler
            for handler, scopes in self._selections.items()
            if any(scope.spans(key) and scope.selects(labels) for scope in scopes)
        ]
        if record is None:
            if not selecting:
                return
            record = self._records[key] = Record(key, self._absent, [])
        had = set(record.handlers)
        leaving = {handler for handler in had.difference(selecting) if key not in self._named[handler]}
        record.handlers = [handler for handler in record.handlers if handler not in leaving]
        self._judge(record, snapshot)
        for handler in selecting:
            if handler not in had:
                record.handlers.append(handler)
                handler.on_update(record, None)
        for handler in leaving:
            handler.on_leave(record)
        self._forget_if_unwanted(record)

    def _on_deletion(self, record: Record, last: Snapshot) -> None:
        if is_final := self._rule.judge(last.body, self._context_reader.context).final:
            self._judge(record, last)
        self._end_inspection(record)
        before = record.snapshot
        record.snapshot, record.deleted, record.faults = None, last, ()
        record.outcome = record.verdict if is_final else None
        record.verdict = Verdict(Status.NOT_FOUND, "Deleted", "deleted", self._rule.name)
        for handler in list(record.handlers):
            handler.on_update(record, before)
            if record.key not in self._named[handler]:
                record.handlers.remove(handler)
                handler.on_leave(record)
        self._forget_if_unwanted(record)

    def _rejudge_all(self) -> None:
        for record in list(self._records.values()):
            if record.snapshot is not None:
                self._judge(record, record.snapshot)

    def _end_inspection(self, record: Record) -> None:
        if record.inspection is not None:
            record.inspection.close()
            record.inspection = None

    def _forget_if_unwanted(self, record: Record) -> None:
        if not record.handlers:
            self._end_inspection(record)
            del self._records[record.key]
