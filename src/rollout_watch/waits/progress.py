"""One wait's objects of one resource, as counters that each change adjusts."""

import math
from collections.abc import Callable

from msgspec.structs import replace

from rollout_watch.base.clock import now
from rollout_watch.base.model import Result, Status, Verdict
from rollout_watch.rules import Rule
from rollout_watch.status.cluster import Cluster
from rollout_watch.status.grace import GraceTimer
from rollout_watch.status.options import Options
from rollout_watch.status.revision import starts_rollout
from rollout_watch.status.store import Record
from rollout_watch.waits.goal import Criteria
from rollout_watch.waits.queries import ResourceQuery
from rollout_watch.waits.report import result_of
from rollout_watch.watch.scope import Key
from rollout_watch.watch.snapshot import Snapshot


class Progress:
    def __init__(
        self,
        engine: Cluster,
        demand: ResourceQuery,
        rule: Rule,
        options: Options,
        *,
        audible: bool,
        wake: Callable[[], None],
        note: Callable[[str], None],
    ) -> None:
        self._engine = engine
        self.demand = demand
        self._criteria = Criteria(demand.names, options)
        self._goal = options.goal
        self._wake, self._note = wake, note
        self.audible = audible
        self.keeps_outcomes = options.goal == "ready"
        self.hint_if_missing = demand.hint_if_missing
        self.members: dict[Key, Record] = {}
        self.failed: set[Key] = set()
        # Stays in the far past for failures that the first look found.
        self.failed_since = -math.inf
        # When each member that meets the goal came to meet it.
        self._met: dict[Key, float] = {}
        self.met_since = self._attached_at = now()
        # Whether that moment was the end of a list, which needs no proof of being current.
        self.met_by_list = False
        # Members that a lagging stream shows although they are gone.
        self._ghosts: set[Key] = set()
        self.attached = False
        self.subscription, self.board = engine.lease(demand.resource, demand.scopes, rule, options.policy)
        self.subscription.notify = self._on_streams
        self._on_streams()

    @property
    def unmet(self) -> int:
        return len(self.members) - len(self._met)

    @property
    def has_waited(self) -> bool:
        return self.met_since > self._attached_at

    def selects_any(self) -> bool:
        if not self.demand.names:
            return bool(self.members)
        return any(
            record.snapshot is not None and scope.spans(key) and scope.selects(record.snapshot.labels)
            for key, record in self.members.items()
            for scope in self.demand.selections
        )

    def close(self) -> None:
        self.board.detach(self, self.members)
        self._engine.release(self.subscription, self.board)

    def update(self, record: Record, before: Snapshot | None) -> None:
        key, snapshot = record.key, record.snapshot
        if snapshot is None:
            if before is not None and record.outcome and self.keeps_outcomes and key not in self._ghosts:
                self.members[key] = Record(key, record.outcome, [], before)
                return
            self._ghosts.discard(key)
        elif before is None or key in self._ghosts:
            (self._ghosts.add if self.subscription.is_ghost(snapshot) else self._ghosts.discard)(key)
        elif self._goal == "ready" and starts_rollout(before, snapshot):
            self._note(f"a newer rollout of {self.board.reference(key, snapshot)} started; following it")
        # A newcomer that is ready does not disturb a set that was.
        disturbs = key in self.members or not self.members
        self.members[key] = record
        is_real = key not in self._ghosts
        if is_real and self._criteria.is_met(record):
            if key in self._met and not _may_have_lapsed(before, snapshot):
                return
            self._met[key] = moment = now()
            self.failed.discard(key)
            if disturbs:
                self.met_since, self.met_by_list = moment, snapshot is not None and snapshot.after_gap
        else:
            self._met.pop(key, None)
            if is_real and self._criteria.has_failed(record):
                if self.attached and not self.failed:
                    self.failed_since = now()
                self.failed.add(key)
                self._wake()
            else:
                self.failed.discard(key)
        if self.unmet == len(self.failed):
            self._wake()

    def drop(self, record: Record) -> None:
        # A Job's outcome, which stands in for its record, stays.
        if self.members.get(record.key) is record:
            del self.members[record.key]
            self.failed.discard(record.key)
            if self._met.pop(record.key, None) is None:
                self.met_since, self.met_by_list = now(), False
            if self.unmet == len(self.failed):
                self._wake()

    def troubles(self) -> list[GraceTimer]:
        return [record.trouble for record in self.members.values() if record.trouble is not None]

    def results(self, started_at: float) -> list[Result]:
        stale = next((stream for stream in self.subscription.streams if not stream.in_sync), None)
        why = (stale and stale.message) or "no answer yet"
        if not self.attached:
            verdict = Verdict(Status.UNKNOWN, "Unobserved", why)
            keys: list[Key] = [*self.demand.names]
            refs = [self.board.reference(key, None) for key in keys]
            refs += [
                replace(self.board.reference((s.namespace, ""), None), name=None)
                for s in self.demand.selections
            ]
            return [result_of(ref, verdict, None) for ref in refs]
        results = []
        for key, record in self.members.items():
            verdict, met_at = self._criteria.verdict_on(record), self._met.get(key)
            if stale is not None:
                message = f"last seen {verdict.status} ({verdict.message}); since then: {why}"
                verdict, met_at = Verdict(Status.UNKNOWN, "Unobserved", message, verdict.rule), None
            elapsed = None if met_at is None else round(met_at - started_at, 3)
            if met_at is not None and met_at <= self._attached_at:
                elapsed = 0.0
            results.append(result_of(self.board.reference(key, record.snapshot), verdict, elapsed))
        return results

    def _on_streams(self) -> None:
        # Objects are looked at only once the cache is known to hold the caller's writes.
        if not self.attached and self.subscription.is_fresh():
            self.board.attach(self, self.demand.names, self.demand.selections)
            self.attached, self._attached_at = True, now()
        self._wake()


def _may_have_lapsed(before: Snapshot | None, snapshot: Snapshot | None) -> bool:
    if before is None or snapshot is None or before is snapshot:
        return False
    return snapshot.after_gap or before.uid != snapshot.uid
