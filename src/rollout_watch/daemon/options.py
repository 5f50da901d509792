"""The daemon's options for history, notifications and alerts."""

from collections.abc import Sequence
from pathlib import Path

from msgspec import Struct

from rollout_watch.base.duration import parse_duration
from rollout_watch.base.errors import InputError
from rollout_watch.daemon.notify.outbox import Receiver
from rollout_watch.daemon.notify.receivers import make_receivers
from rollout_watch.daemon.records import PHASES


class ReportingOptions(Struct, frozen=True):
    history: Path | None
    retention: float | None
    receivers: Sequence[Receiver]
    notify_on: frozenset[str]
    stuck_after: float | None
    metrics_objects: bool


def parse_reporting(
    history: str | None,
    retention: str,
    notify: Sequence[str],
    notify_file: str | None,
    notify_on: Sequence[str],
    stuck_after: str,
    metrics_objects: bool,
) -> ReportingOptions:
    phases = frozenset(phase for value in notify_on for phase in value.lower().replace(",", " ").split())
    if not phases or not phases.issubset(PHASES):
        # Not quoted, since it may be a URL that was meant for --notify.
        raise InputError(f"--notify-on takes one or more of {', '.join(PHASES)}")
    return ReportingOptions(
        None if history is None else Path(history),
        _positive(retention, "retention"),
        make_receivers(notify, notify_file),
        phases,
        _positive(stuck_after, "stuck-after"),
        metrics_objects,
    )


def _positive(text: str, name: str) -> float | None:
    seconds = parse_duration(text, name=name, allow_none=True)
    if seconds == 0:
        raise InputError(f"{name} cannot be 0; for no limit use none")
    return seconds
