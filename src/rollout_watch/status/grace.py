"""What time and diagnosis add to a rule's verdict while an object is not ready."""

import math
import time
from typing import Protocol

from msgspec.structs import replace

from rollout_watch.base.clock import now
from rollout_watch.base.duration import format_duration
from rollout_watch.base.model import Cause, Status, Verdict
from rollout_watch.base.scheduler import Scheduler, Timer
from rollout_watch.diagnosis.causes import NO_FINDINGS, FatalSymptom
from rollout_watch.diagnosis.diagnoser import Diagnoser, Diagnosis
from rollout_watch.diagnosis.newest import pod_labels
from rollout_watch.kube.resources import Resource
from rollout_watch.status.options import Policy
from rollout_watch.status.revision import starts_rollout
from rollout_watch.watch.scope import Key
from rollout_watch.watch.snapshot import Snapshot

# Most objects turn ready sooner than this, and then no pod is ever listed.
_DIAGNOSE_AFTER = 1.5
# Forty pods that break together are examined once.
_DEBOUNCE = 0.15
# Pods and Events bring their own news, so an object whose counters alone change can wait longer.
_ROUTINE = 5.0
_SILENCE = 10.0
_CLOCK_SKEW = 2.0
_SILENT_REASONS = ("NoStatus", "NotObserved")
# Pods are known to be current up to this part of the grace period, so that failures share one check.
_PROVEN_PART = 0.9
_WELL = FatalSymptom()


class TroubleOwner(Protocol):
    policy: Policy
    scheduler: Scheduler
    diagnosis: Diagnosis

    @property
    def resource(self) -> Resource: ...

    @property
    def has_few_objects(self) -> bool: ...

    def rejudge(self, key: Key) -> None: ...


class GraceTimer:
    __slots__ = (
        "_alarm",
        "_case",
        "_changed_at",
        "_diagnose_at",
        "_failed_by_itself",
        "_failed_by_pods",
        "_failing",
        "_findings",
        "_is_plain",
        "_may_examine",
        "_owner",
        "_reason",
        "_rollout_since",
        "_silent_since",
        "_snapshot",
    )

    def __init__(self, owner: TroubleOwner, snapshot: Snapshot, *, just_changed: bool) -> None:
        self._owner = owner
        self._snapshot = snapshot
        self._alarm = Timer(owner.scheduler, self.revisit)
        self._case: Diagnoser | None = None
        self._diagnose_at = now() + _DIAGNOSE_AFTER if owner.policy.diagnose else math.inf
        self._may_examine = self._is_plain = False
        self._reason = ""
        self._begin_rollout(just_changed)
        self._begin_generation()

    @property
    def settled(self) -> bool:
        return self._case is None or self._case.settled

    def hurry(self) -> None:
        """Diagnose now, because the wait is about to end."""
        if self._owner.policy.diagnose:
            self._diagnose_at = -math.inf
        self.revisit()

    def revisit(self) -> None:
        self._may_examine = True
        self._owner.rejudge(self._snapshot.key)

    def close(self) -> None:
        self._alarm.discard()
        if self._case is not None:
            self._case.close()

    def adorn(self, snapshot: Snapshot, verdict: Verdict) -> Verdict:
        before, self._snapshot = self._snapshot, snapshot
        is_routine = verdict.reason == self._reason and snapshot.generation == before.generation
        if (
            is_routine
            and self._is_plain
            and self._alarm.due < math.inf
            and not (self._may_examine or verdict.failing)
        ):
            return verdict
        # Which revision is the newest may be unknown until one of its pods exists.
        self._reason = verdict.reason if verdict.progress.get("updated") != 0 else ""
        if snapshot.generation != before.generation:
            self._begin_generation()
            if starts_rollout(before, snapshot):
                self._begin_rollout(just_changed=True)
        self._diagnose(verdict, _ROUTINE if is_routine and self._findings is NO_FINDINGS else _DEBOUNCE)
        if verdict.failing or self._failing is not _WELL:
            self._time_own_failure(verdict)
        is_unusual = self._failing is not _WELL or verdict.reason in _SILENT_REASONS
        # Nothing is added to its verdict, and nothing will be before the next examination.
        self._is_plain = self._findings is NO_FINDINGS and not is_unusual
        if self._findings is not NO_FINDINGS:
            verdict = self._with_findings(verdict)
        if verdict.reason in _SILENT_REASONS:
            return self._with_silence(verdict)
        self._silent_since = math.inf
        reason = self._failed_by_pods or self._failed_by_itself
        return self._failed(verdict, reason) if reason and verdict.status is Status.IN_PROGRESS else verdict

    def _begin_rollout(self, just_changed: bool) -> None:
        # A pod that is updated in place brings the symptoms of its old revision along.
        self._rollout_since = now()
        self._changed_at = time.time() - _CLOCK_SKEW if just_changed else 0.0
        self._findings = NO_FINDINGS
        if self._case is not None:
            self._case.forget_logs()

    def _begin_generation(self) -> None:
        self._silent_since = math.inf
        self._failing: FatalSymptom = _WELL
        # The reasons that have outlasted the grace period.
        self._failed_by_pods: str = ""
        self._failed_by_itself: str = ""

    def _diagnose(self, verdict: Verdict, delay: float) -> None:
        # An examination reads every pod of the object, so a change to it only ever schedules one.
        may_examine, self._may_examine = self._may_examine, False
        moment = now()
        if moment < self._diagnose_at:
            self._alarm.set(self._diagnose_at)
        elif not may_examine:
            self._alarm.set(moment + delay)
        else:
            owner = self._owner
            if self._case is None:
                namespace = self._snapshot.key[0]
                labels = pod_labels(self._snapshot, owner.resource) if owner.has_few_objects else {}
                self._case = Diagnoser(
                    owner.diagnosis, owner.resource, namespace, self._news, owner.policy.logs, labels
                )
            self._findings = self._case.examine(self._snapshot, verdict, changed_at=self._changed_at)
            self._alarm.set(moment + self._findings.expires_in)
            self._time_pods(self._case)

    def _news(self) -> None:
        self._alarm.set(now() + _DEBOUNCE)

    def _time_pods(self, case: Diagnoser) -> None:
        """A container that runs again fails nothing, but neither does it undo a failure."""
        active = self._findings.oldest_active
        since = max(active.since, self._rollout_since)
        if not self._outlasts_grace(max(self._findings.oldest.since, self._rollout_since)):
            self._failed_by_pods = ""
        elif self._outlasts_grace(since) and (
            self._failed_by_pods or case.knows_pods(since + _PROVEN_PART * (self._owner.policy.grace or 0))
        ):
            self._failed_by_pods = active.reason

    def _time_own_failure(self, verdict: Verdict) -> None:
        # A crashing Pod is not `failing` while its container runs again, but it keeps the cause.
        has_symptom = bool(verdict.causes) and self._owner.resource.name == "pods"
        reason = verdict.causes[0].reason if has_symptom else verdict.reason
        if reason != self._failing.reason or not (verdict.failing or has_symptom):
            self._failing = FatalSymptom(now(), reason) if verdict.failing else _WELL
            self._failed_by_itself = ""
        if verdict.failing and self._outlasts_grace(self._failing.since):
            self._failed_by_itself = reason

    def _with_findings(self, verdict: Verdict) -> Verdict:
        findings = self._findings
        repeated = {cause.reason for cause in findings.causes if cause.examples}
        own = tuple(cause for cause in verdict.causes if cause.reason not in repeated)
        said = {verdict.reason, *(cause.reason for cause in own)}
        causes = own + tuple(cause for cause in findings.causes if cause.examples or cause.reason not in said)
        return replace(verdict, causes=causes, hint=findings.hint or verdict.hint)

    def _with_silence(self, verdict: Verdict) -> Verdict:
        self._silent_since = min(self._silent_since, now())
        if now() < self._silent_since + _SILENCE:
            self._alarm.set(self._silent_since + _SILENCE)
            return verdict
        message = (
            "no controller seems to be acting on it; check that the controller of "
            f"{self._owner.resource.name} is running, watches this namespace, and logs no errors"
        )
        return replace(verdict, causes=(*verdict.causes, Cause("NoController", message, 1)))

    def _outlasts_grace(self, since: float) -> bool:
        """If not yet, the object is looked at again when it would."""
        grace = self._owner.policy.grace
        if grace is not None and now() < since + grace:
            self._alarm.set(since + grace)
            return False
        return grace is not None

    def _failed(self, verdict: Verdict, reason: str) -> Verdict:
        lasted = f"{reason} outlasted the grace period of {format_duration(self._owner.policy.grace or 0)}"
        return replace(
            verdict, status=Status.FAILED, reason=reason, message=f"{verdict.message.rstrip('.')}; {lasted}"
        )
