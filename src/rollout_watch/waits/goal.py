"""Whether an object meets a wait's goal. This is the only place that decides it, and it has no effects."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from rollout_watch.base.duration import format_duration
from rollout_watch.base.model import Goal, Result, Status, Verdict

if TYPE_CHECKING:
    from rollout_watch.base.events import StatusEvent
    from rollout_watch.status.store import Record
    from rollout_watch.targets import Target
    from rollout_watch.waits.options import WaitOptions

# Pods must be known up to this part of the grace period, so that failures share one check.
_PROVEN_PART = 0.9


class Assessment(Struct, frozen=True, gc=False):
    """An object's verdict for one wait, at one moment."""

    verdict: Verdict
    met: bool = False
    failed: bool = False
    # When time alone would change it.
    due: float = math.inf
    # It stands only if the view of the object's pods is current as of then.
    needs_pods_as_of: float | None = None


class Subject(Struct, eq=False):
    """An object, and what only this wait knows of it."""

    record: Record
    # None for an object that was selected, not named.
    target: Target | None
    hint_if_missing: str | None
    first_uid: str | None = None
    last: Assessment | None = None


def is_met(state: Verdict | Result | StatusEvent, goal: Goal, strict: bool) -> bool:
    """What a verdict means for a goal. Strictness refuses the assumptions that the user did not ask for."""
    if goal == "ready":
        is_guess = state.assumed and state.rule not in ("assume-ready", "skip")
        return state.status is Status.CURRENT and not (strict and is_guess)
    return (state.status is Status.NOT_FOUND) == (goal == "delete")


def assess(subject: Subject, options: WaitOptions, moment: float, *, knows_pods: bool = True) -> Assessment:
    """Asks in turn: is this the release that was meant, does its status say ready, and has a fault lasted?"""
    record, goal = subject.record, options.goal
    verdict = record.verdict
    if record.snapshot is None:
        return Assessment(_with_hint(subject, goal), is_met(verdict, goal, options.strict))
    if goal == "delete":
        # As in kubectl, a new object under the same name shows that the old one is gone.
        return Assessment(verdict, subject.target is not None and record.snapshot.uid != subject.first_uid)
    if subject.target is not None and (other := _other_release(subject)) is not None:
        return Assessment(other)
    if is_met(verdict, goal, options.strict):
        return Assessment(verdict, True)
    if verdict.status is Status.CURRENT:
        hint = "--strict accepts no assumption; give a rule, or use --assume-ready"
        return Assessment(replace(verdict, hint=hint))
    if record.faults and options.grace is not None and verdict.status is Status.IN_PROGRESS:
        return _against_grace(subject, options.grace, moment, knows_pods)
    return Assessment(verdict, False, verdict.status is Status.FAILED)


def _with_hint(subject: Subject, goal: Goal) -> Verdict:
    verdict, target = subject.record.verdict, subject.target
    if subject.record.deleted is not None:
        return verdict
    if goal != "delete" and target is not None and target.uid is not None:
        hint = "its manifest has a uid, so it existed once; a Job's TTL may have removed it"
        return replace(verdict, hint=hint)
    return replace(verdict, hint=subject.hint_if_missing)


def _other_release(subject: Subject) -> Verdict | None:
    target, snapshot = subject.target, subject.record.snapshot
    # Another uid is another object, as in a manifest that was saved from another cluster.
    if target is None or snapshot is None or target.uid not in (None, snapshot.uid):
        return None
    if snapshot.generation is None or snapshot.generation >= (target.generation or 0):
        return None
    message = f"waiting for generation {target.generation}, which the manifest gives"
    hint = "apply that manifest, or remove its metadata.generation"
    return Verdict(Status.IN_PROGRESS, "OldGeneration", message, subject.record.verdict.rule, hint=hint)


def _against_grace(subject: Subject, grace: float, moment: float, knows_pods: bool) -> Assessment:
    """A container that runs again fails nothing, but neither does it undo a failure."""
    verdict, faults = subject.record.verdict, subject.record.faults
    had_failed = subject.last is not None and subject.last.failed
    due = min((fault.since + grace for fault in faults if fault.since + grace > moment), default=math.inf)
    for fault in faults:
        needs_proof = fault.of_pods and not had_failed
        if fault.since + grace <= moment and (fault.active or had_failed) and (knows_pods or not needs_proof):
            lasted = f"{fault.reason} outlasted the grace period of {format_duration(grace)}"
            message = f"{verdict.message.rstrip('.')}; {lasted}"
            failed = replace(verdict, status=Status.FAILED, reason=fault.reason, message=message)
            as_of = fault.since + _PROVEN_PART * grace if needs_proof else None
            return Assessment(failed, False, True, due, as_of)
    return Assessment(verdict, due=due)
