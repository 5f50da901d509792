"""Whether an object meets a wait's goal. This is the only place that decides it, and it has no effects."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

from msgspec import Struct
from msgspec.structs import replace

from rollout_watch.base.duration import format_duration
from rollout_watch.base.model import Goal, Result, Status, Verdict
from rollout_watch.waits.release import NO_RELEASE, Release, Successor, judge_release, without_object
from rollout_watch.waits.settling import ROUNDING, Unsettled, unsettled

if TYPE_CHECKING:
    from rollout_watch.base.events import StatusEvent
    from rollout_watch.status.store import Record
    from rollout_watch.targets import Target
    from rollout_watch.waits.options import WaitOptions
    from rollout_watch.waits.queries import ResourceQuery

# Pods must be known up to this part of the grace period, so that failures share one check.
_PROVEN_PART = 0.9
# Pods are followed at least this long after they have settled, so that the wait can confirm it.
_TIME_FOR_PROOF = 10.0
_UNREADABLE = "pods cannot be read, so it is not known whether they stay up"
_OUT_OF_TIME = "time ran out before new pods had stayed up for the settle time; they showed no bad sign"


class Assessment(Struct, frozen=True, gc=False):
    """An object's verdict for one wait, at one moment."""

    verdict: Verdict
    met: bool = False
    failed: bool = False
    # When time alone would change it.
    due: float = math.inf
    # It stands only if the view of the object's pods is current as of then.
    needs_pods_as_of: float | None = None
    # It rests on the object's uptime.
    follows_pods: bool = False
    # Its status says ready, and only settling holds it back.
    is_settling: bool = False
    # What the report should say of it.
    note: str | None = None
    release: Release = NO_RELEASE


class Subject(Struct, eq=False):
    """An object, and what only this wait knows of it."""

    record: Record
    # None for an object that was selected, not named.
    target: Target | None
    query: ResourceQuery
    first_uid: str | None = None
    last: Assessment | None = None
    is_out_of_time: bool = False
    # What the stored revisions have shown the template of some generation to be.
    successor: tuple[int | None, Successor] | None = None


def is_met(state: Verdict | Result | StatusEvent, goal: Goal, strict: bool) -> bool:
    """What a verdict means for a goal. Strictness refuses the assumptions that the user did not ask for."""
    if goal == "ready":
        is_guess = state.assumed and state.rule not in ("assume-ready", "skip")
        return state.status is Status.CURRENT and not (strict and is_guess)
    return (state.status is Status.NOT_FOUND) == (goal == "delete")


def assess(
    subject: Subject, options: WaitOptions, moment: float, server_now: float, *, knows_pods: bool = True
) -> Assessment:
    """Asks in turn: is this the release that was meant, does its status say ready, and has it stayed up?"""
    release = _which_release(subject, options)
    if (verdict := release.verdict) is not None:
        status = verdict.status
        return Assessment(verdict, status is Status.CURRENT, status is Status.FAILED, release=release)
    found = _readiness(subject, options, moment, server_now, knows_pods)
    if release.doubt and found.met:
        found = replace(found, verdict=replace(found.verdict, assumed=True), met=not options.strict)
    return found if release is NO_RELEASE else replace(found, release=release)


def _which_release(subject: Subject, options: WaitOptions) -> Release:
    snapshot, last = subject.record.snapshot, subject.last.release if subject.last else NO_RELEASE
    if options.goal == "delete":
        return NO_RELEASE
    if snapshot is None:
        return without_object(subject, last)
    if subject.target is not None and (other := _other_release(subject)) is not None:
        return Release(other, uses=frozenset(options.image))
    return judge_release(subject, snapshot, last, options) if subject.query.follows_release else NO_RELEASE


def _readiness(
    subject: Subject, options: WaitOptions, moment: float, server_now: float, knows_pods: bool
) -> Assessment:
    record, goal = subject.record, options.goal
    verdict = record.verdict
    if record.snapshot is None:
        return Assessment(_with_hint(subject, goal), is_met(verdict, goal, options.strict))
    if goal == "delete":
        # As in kubectl, a new object under the same name shows that the old one is gone.
        return Assessment(verdict, subject.target is not None and record.snapshot.uid != subject.first_uid)
    if is_met(verdict, goal, options.strict):
        if not options.settle_time or record.steady_since == -math.inf:
            return Assessment(verdict, True)
        found = _stayed_up(subject, options.settle_time, moment, server_now)
    elif verdict.status is Status.CURRENT:
        hint = "--strict accepts no assumption; give a rule, or use --assume-ready"
        return Assessment(replace(verdict, hint=hint))
    else:
        found = Assessment(verdict, False, verdict.status is Status.FAILED)
    if record.faults and options.grace is not None and found.verdict.status is Status.IN_PROGRESS:
        return _against_grace(subject, found, options.grace, moment, knows_pods)
    return found


def _stayed_up(subject: Subject, settle: float, moment: float, server_now: float) -> Assessment:
    record, last = subject.record, subject.last or Assessment(subject.record.verdict)
    verdict, uptime = record.verdict, record.uptime
    recent_for = record.steady_since + ROUNDING + settle - server_now
    if recent_for <= 0 and not last.follows_pods:
        return Assessment(verdict, True)
    if uptime is None:
        held = Unsettled("reading its pods")
    elif (found := unsettled(uptime, settle, server_now, had_settled=last.met)) is not None:
        held = found
    else:
        is_confirmed = last.met and moment >= last.due and not uptime.is_stale
        due = last.due if last.met and moment < last.due else moment + max(recent_for, _TIME_FOR_PROOF)
        note = _UNREADABLE if uptime.is_forbidden else None
        verdict = replace(verdict, assumed=True) if note else verdict
        if is_confirmed and recent_for <= 0:
            return Assessment(verdict, True, note=note)
        return Assessment(verdict, True, due=due, follows_pods=True, note=note)
    if subject.is_out_of_time and not held.is_bad_sign:
        return Assessment(replace(verdict, assumed=True), True, follows_pods=True, note=_OUT_OF_TIME)
    message = f"{verdict.message}; settling, {held.why}"
    causes = uptime.causes if uptime is not None else ()
    settling = replace(
        verdict, status=Status.IN_PROGRESS, reason="Settling", message=message, assumed=False, causes=causes
    )
    return Assessment(settling, due=moment + held.left, follows_pods=True, is_settling=True)


def _with_hint(subject: Subject, goal: Goal) -> Verdict:
    verdict, target = subject.record.verdict, subject.target
    if goal != "delete" and target is not None and target.uid is not None:
        hint = "its manifest has a uid, so it existed once; apply --prune or a Job's TTL may have removed it"
        return replace(verdict, hint=hint)
    return verdict if subject.record.deleted else replace(verdict, hint=subject.query.hint_if_missing)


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


def _against_grace(
    subject: Subject, found: Assessment, grace: float, moment: float, knows_pods: bool
) -> Assessment:
    """A container that runs again fails nothing, but neither does it undo a failure."""
    verdict, faults = found.verdict, subject.record.faults
    had_failed = subject.last is not None and subject.last.failed
    due = min([found.due, *(fault.since + grace for fault in faults if fault.since + grace > moment)])
    for fault in faults:
        needs_proof = fault.of_pods and not had_failed
        if fault.since + grace <= moment and (fault.active or had_failed) and (knows_pods or not needs_proof):
            lasted = f"{fault.reason} outlasted the grace period of {format_duration(grace)}"
            message = f"{verdict.message.rstrip('.')}; {lasted}"
            failed = replace(verdict, status=Status.FAILED, reason=fault.reason, message=message)
            as_of = fault.since + _PROVEN_PART * grace if needs_proof else None
            return replace(found, verdict=failed, failed=True, due=due, needs_pods_as_of=as_of)
    return replace(found, due=due)
