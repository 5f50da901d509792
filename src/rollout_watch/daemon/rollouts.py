"""Turns changes of objects into `rollout` events: started, then completed, failed or superseded."""

import time
from datetime import UTC, datetime

from msgspec import Struct

from rollout_watch.base.clock import now
from rollout_watch.base.events import RolloutEvent, RolloutPhase
from rollout_watch.base.model import Status
from rollout_watch.diagnosis.facts import created_at
from rollout_watch.status.bus import Bus
from rollout_watch.status.revision import starts_rollout
from rollout_watch.status.store import Record, StatusStore
from rollout_watch.watch.snapshot import Snapshot

# An object that turns up unfinished is taken to be new if it is no older than this, nor than the daemon.
_NEWBORN = 60.0
_ENDINGS: dict[Status, RolloutPhase] = {Status.CURRENT: "completed", Status.FAILED: "failed"}


class _Rollout(Struct, frozen=True):
    snapshot: Snapshot
    started_at: float


class Rollouts:
    def __init__(self, bus: Bus) -> None:
        self._bus = bus
        self._daemon_started_at = int(time.time())
        self._under_way: dict[Record, _Rollout] = {}

    def update(
        self, board: StatusStore, record: Record, before: Snapshot | None, *, surely_new: bool
    ) -> None:
        snapshot = record.snapshot
        if snapshot is None:
            self.abandon(board, record, "it was deleted")
            return
        if board.resource.name == "pods":
            return
        if before is not None and before.uid != snapshot.uid:
            # A list after an interruption found another object under the name.
            self.abandon(board, record, "it was deleted")
            before, surely_new = None, True
        if starts_rollout(before, snapshot) if before else self._is_new(snapshot, record, surely_new):
            self.abandon(board, record, "a newer rollout started")
            self._under_way[record] = _Rollout(snapshot, now())
            self._publish(board, snapshot, "started", None, "updated" if before else "created")
        if record in self._under_way and (phase := _ENDINGS.get(record.verdict.status)):
            self._end(board, record, phase, record.verdict.message)

    def abandon(self, board: StatusStore, record: Record, why: str) -> None:
        if record in self._under_way:
            self._end(board, record, "superseded", why)

    def _is_new(self, snapshot: Snapshot, record: Record, surely_new: bool) -> bool:
        if snapshot.generation is None:
            return False  # It has no spec to roll out.
        if surely_new:
            return True
        is_young = created_at(snapshot) >= max(self._daemon_started_at, time.time() - _NEWBORN)
        return is_young and record.verdict.status not in _ENDINGS

    def _end(self, board: StatusStore, record: Record, phase: RolloutPhase, message: str) -> None:
        rollout = self._under_way.pop(record)
        self._publish(board, rollout.snapshot, phase, round(now() - rollout.started_at, 3), message)

    def _publish(
        self,
        board: StatusStore,
        snapshot: Snapshot,
        phase: RolloutPhase,
        duration: float | None,
        message: str,
    ) -> None:
        self._bus.publish(
            RolloutEvent(
                seq=self._bus.next_seq(),
                time=datetime.now(UTC),
                object=board.reference(snapshot.key, snapshot),
                phase=phase,
                duration=duration,
                images=snapshot.images,
                message=message,
            )
        )
