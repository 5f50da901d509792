"""What time and diagnosis add to a rule's verdict while an object is not ready."""

import math
import time
from typing import Protocol

from msgspec.structs import replace

from rollout_watch.kube.resources import Resource
from rollout_watch.model import Cause, Status, Verdict
from rollout_watch.targets import format_duration
from rollout_watch.tracker.agenda import Agenda, Alarm
from rollout_watch.tracker.diagnosis.case import NO_FINDINGS, Case, Diagnosis
from rollout_watch.tracker.options import Policy
from rollout_watch.watch.cache import Snapshot
from rollout_watch.watch.scope import Key
from rollout_watch.watch.wakeup import now

# Most objects turn ready sooner than this, and then no pod is ever listed.
_DIAGNOSE_AFTER = 1.5
# Forty pods that break together are examined once.
_DEBOUNCE = 0.15
_SILENCE = 10.0
_CLOCK_SKEW = 2.0
_SILENT_REASONS = ("NoStatus", "NotObserved")


class TroubleOwner(Protocol):
    policy: Policy
    agenda: Agenda
    diagnosis: Diagnosis

    @property
    def resource(self) -> Resource: ...

    def rejudge(self, key: Key) -> None: ...


class Trouble:
    __slots__ = (
        "_alarm",
        "_case",
        "_changed_at",
        "_diagnose_at",
        "_doomed",
        "_failing_since",
        "_findings",
        "_generation",
        "_key",
        "_may_examine",
        "_owner",
        "_silent_since",
    )

    def __init__(self, owner: TroubleOwner, snapshot: Snapshot, *, just_changed: bool) -> None:
        self._owner = owner
        self._key = snapshot.key
        self._alarm = Alarm(owner.agenda, self.revisit)
        self._case: Case | None = None
        self._diagnose_at = now() + _DIAGNOSE_AFTER if owner.policy.diagnose else math.inf
        self._may_examine = self._doomed = False
        self._failing_since = math.inf
        self._start_over(snapshot, just_changed)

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
        self._owner.rejudge(self._key)

    def close(self) -> None:
        self._alarm.discard()
        if self._case is not None:
            self._case.close()

    def adorn(self, snapshot: Snapshot, verdict: Verdict) -> Verdict:
        moment = now()
        if snapshot.generation != self._generation:
            self._start_over(snapshot, just_changed=True)
        self._diagnose(snapshot, verdict, moment)
        if self._findings is not NO_FINDINGS:
            verdict = self._with_findings(verdict, moment)
        if verdict.reason in _SILENT_REASONS:
            return self._with_silence(verdict, moment)
        self._silent_since = math.inf
        if verdict.failing:
            self._failing_since = min(self._failing_since, moment)
            self._doomed = self._doomed or self._outlasts_grace(self._failing_since, moment)
        elif not (self._findings.worst or (verdict.causes and self._failing_since < math.inf)):
            self._failing_since, self._doomed = math.inf, False
        return self._failed(verdict) if self._doomed and verdict.status is Status.IN_PROGRESS else verdict

    def _start_over(self, snapshot: Snapshot, just_changed: bool) -> None:
        self._generation = snapshot.generation
        self._changed_at = time.time() - _CLOCK_SKEW if just_changed else 0.0
        self._findings = NO_FINDINGS
        self._silent_since = self._failing_since = math.inf
        self._doomed = False

    def _diagnose(self, snapshot: Snapshot, verdict: Verdict, moment: float) -> None:
        # An examination reads every pod of the object, so a change to it only ever schedules one.
        may_examine, self._may_examine = self._may_examine, False
        if moment < self._diagnose_at:
            self._alarm.set(self._diagnose_at)
        elif not may_examine:
            self._alarm.set(moment + _DEBOUNCE)
        else:
            owner = self._owner
            if self._case is None:
                self._case = Case(
                    owner.diagnosis, owner.resource, self._key[0], self._news, owner.policy.logs
                )
            self._findings = self._case.examine(snapshot, verdict, changed_at=self._changed_at)
            self._alarm.set(moment + self._findings.expires_in)
            worst = self._findings.worst
            if worst is not None and self._outlasts_grace(self._findings.sick_since, moment):
                self._doomed = self._doomed or (worst.active and self._case.sees_pods)

    def _news(self) -> None:
        self._alarm.set(now() + _DEBOUNCE)

    def _with_findings(self, verdict: Verdict, moment: float) -> Verdict:
        findings = self._findings
        if findings.worst is not None and not self._outlasts_grace(findings.sick_since, moment):
            self._doomed = False
        repeated = {cause.reason for cause in findings.causes if cause.examples}
        own = tuple(cause for cause in verdict.causes if cause.reason not in repeated)
        said = {verdict.reason, *(cause.reason for cause in own)}
        causes = own + tuple(cause for cause in findings.causes if cause.examples or cause.reason not in said)
        return replace(verdict, causes=causes, hint=findings.hint or verdict.hint)

    def _with_silence(self, verdict: Verdict, moment: float) -> Verdict:
        self._silent_since = min(self._silent_since, moment)
        if moment < self._silent_since + _SILENCE:
            self._alarm.set(self._silent_since + _SILENCE)
            return verdict
        message = (
            "no controller seems to be acting on it; check that the controller of "
            f"{self._owner.resource.name} is running, watches this namespace, and logs no errors"
        )
        return replace(verdict, causes=(*verdict.causes, Cause("NoController", message, 1)))

    def _outlasts_grace(self, since: float, moment: float) -> bool:
        grace = self._owner.policy.grace
        if grace is not None and moment < since + grace:
            self._alarm.set(since + grace)
        return grace is not None and moment >= since + grace

    def _failed(self, verdict: Verdict) -> Verdict:
        lasted = f"outlasted the grace period of {format_duration(self._owner.policy.grace or 0)}"
        reason = self._findings.worst.reason if self._findings.worst else verdict.reason
        return replace(
            verdict, status=Status.FAILED, reason=reason, message=f"{verdict.message}; {reason} {lasted}"
        )
