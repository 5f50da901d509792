"""Turns changes of objects into `rollout` events: started, then completed, failed or superseded."""

import time
from datetime import UTC, datetime

from msgspec import Struct

from rollout_watch.base.clock import now
from rollout_watch.base.events import RolloutEvent, RolloutPhase
from rollout_watch.base.model import Identity, ObjectRef, Status, identity
from rollout_watch.tracker import Change, ServiceTracker

# An object that turns up unfinished is taken to be new if it is no older than this, nor than the daemon.
_NEWBORN = 60.0
_ENDINGS: dict[Status, RolloutPhase] = {Status.CURRENT: "completed", Status.FAILED: "failed"}


class _Rollout(Struct, frozen=True):
    ref: ObjectRef
    images: tuple[str, ...]
    started_at: float


class Rollouts:
    def __init__(self, tracker: ServiceTracker, *, has_selector: bool) -> None:
        self._bus = tracker.bus
        self._has_selector = has_selector
        self._daemon_started_at = int(time.time())
        self._under_way: dict[Identity, _Rollout] = {}

    def on_change(self, change: Change) -> None:
        key, snapshot, before = identity(change.ref), change.snapshot, change.before
        if change.seen == "at the start" or key[:2] == ("", "Pod"):
            return
        if snapshot is None:
            self._end(key, "superseded", "it is no longer watched" if change.has_left else "it was deleted")
            return
        # A list after an interruption can find another object under the name.
        if is_another := before is not None and before.uid != snapshot.uid:
            self._end(key, "superseded", "it was deleted")
        if change.starts_rollout or (before is None and self._is_new(change)):
            self._end(key, "superseded", "a newer rollout started")
            rollout = self._under_way[key] = _Rollout(change.ref, snapshot.images, now())
            self._publish(rollout, "started", None, "created" if before is None or is_another else "updated")
        if phase := _ENDINGS.get(change.verdict.status):
            self._end(key, phase, change.verdict.message)

    def _is_new(self, change: Change) -> bool:
        if change.snapshot is None or change.snapshot.generation is None:
            return False  # It has no spec to roll out.
        # An object can also appear by gaining a label, or because it could not be seen before.
        if change.seen == "live" and not self._has_selector:
            return True
        is_young = change.snapshot.created >= max(self._daemon_started_at, time.time() - _NEWBORN)
        return is_young and change.verdict.status not in _ENDINGS

    def _end(self, key: Identity, phase: RolloutPhase, message: str) -> None:
        if (rollout := self._under_way.pop(key, None)) is not None:
            self._publish(rollout, phase, round(now() - rollout.started_at, 3), message)

    def _publish(self, rollout: _Rollout, phase: RolloutPhase, duration: float | None, message: str) -> None:
        self._bus.publish(
            RolloutEvent(
                seq=self._bus.next_seq(),
                time=datetime.now(UTC),
                object=rollout.ref,
                phase=phase,
                duration=duration,
                images=rollout.images,
                message=message,
            )
        )
