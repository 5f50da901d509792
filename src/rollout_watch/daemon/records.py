"""What is known about one rollout: an item of /v1/rollouts, and the subject of a notification."""

from datetime import datetime
from typing import Literal, TypeAlias, get_args

from msgspec import Struct

from rollout_watch.base.events import RolloutEvent
from rollout_watch.base.model import Cause

Phase: TypeAlias = Literal["started", "stuck", "completed", "failed", "recovered", "superseded"]
PHASES: tuple[Phase, ...] = get_args(Phase)
OPEN_PHASES: tuple[Phase, ...] = ("started", "stuck")


class RolloutRecord(RolloutEvent, frozen=True, kw_only=True, rename="camel"):
    """The rollout's latest event, and more. History files hold it as JSON, so a new field needs a default."""

    phase: Phase  # type: ignore[assignment]
    id: str
    started: datetime
    previous_images: tuple[str, ...] = ()
    # All that were seen, the latest first.
    causes: tuple[Cause, ...] = ()
    manager: str | None = None
    change_cause: str | None = None


class ResumeState(Struct, frozen=True, rename="camel"):
    """What the next daemon needs, beside the record, to go on following a rollout."""

    # These tell a newer rollout from scaling.
    template: int | None = None
    replicas: int | None = None
    # This rollout, or one that it replaced, was failed or stuck, and the object has not been Current since.
    awaits_recovery: bool = False


class HistoryEntry(Struct, frozen=True):
    record: RolloutRecord
    # None once nothing more can happen to the rollout.
    resume: ResumeState | None = None
    # False for a CronJob's Job that has not failed, which is kept only while it runs.
    listed: bool = True
