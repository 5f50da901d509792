"""Gathers what pods and Events say into a few grouped causes."""

import math
import time
from collections.abc import Hashable

from msgspec import Struct

from rollout_watch.base.model import Cause
from rollout_watch.diagnosis import warnings
from rollout_watch.diagnosis.facts import Pod, WarningEvent
from rollout_watch.diagnosis.index import OwnerIndex, claim_subject
from rollout_watch.diagnosis.logs import Logs
from rollout_watch.rules import Symptom

_EXAMPLES = 3
_MOST_CAUSES = 8
# A pod that is still there this long after its own grace period is stuck.
_TERMINATION_PATIENCE = 10.0


class Fault(Struct, frozen=True, order=True):
    """What fails an object once it has lasted the grace period."""

    # On the event loop's clock.
    since: float
    reason: str
    # False while a crashed container is running again, and may yet turn ready.
    active: bool
    # False when the object's own status tells of it.
    of_pods: bool = True


class Findings(Struct, frozen=True):
    causes: tuple[Cause, ...] = ()
    hint: str | None = None
    # The oldest that is active, and then the oldest that is not.
    faults: tuple[Fault, ...] = ()
    # Seconds until time alone changes the causes.
    expires_in: float = math.inf


NO_FINDINGS = Findings()


class CauseBuilder:
    def __init__(self, index: OwnerIndex, namespace: str | None) -> None:
        self._index = index
        self._namespace = namespace
        self._now = time.time()
        self._symptomatic: dict[tuple[str, str], tuple[Pod, Symptom]] = {}
        # The names of the pods, by reason and message.
        self._groups: dict[tuple[str, str], set[str]] = {}
        self._oldest: dict[bool, Fault] = {}
        self._expires_in = math.inf
        # The subjects that were consulted: a change to any of them outdates the findings.
        self.follows: set[Hashable] = set()
        # For when there is no cause.
        self.hint: str | None = None

    def is_recent(self, moment: float, life: float = warnings.EVENT_LIFE) -> bool:
        left = moment + life - self._now
        if left > 0:
            self._expires_in = min(self._expires_in, left)
        return left > 0

    def events_about(self, subject: Hashable, *, not_before: float = 0.0) -> list[WarningEvent]:
        self.follows.add(subject)
        events = [event for event in self._index.events.of(subject) if event.time >= not_before]
        return warnings.one_of_each_topic(event for event in events if self.is_recent(event.time))

    def add(self, reason: str, message: str, pod: Pod | None = None) -> None:
        names = self._groups.setdefault((reason, message), set())
        if pod is not None:
            names.add(pod.name)

    def add_symptoms(self, pod: Pod, *, decisive: bool) -> None:
        """Only `decisive` ones can fail the workload."""
        for symptom in pod.symptoms:
            self.add(symptom.reason, symptom.message, pod)
            self._symptomatic.setdefault((symptom.reason, symptom.message), (pod, symptom))
            if decisive and symptom.fatal:
                fault = Fault(
                    pod.sick_since[symptom.reason, symptom.container], symptom.reason, symptom.active
                )
                self._oldest[fault.active] = min(fault, self._oldest.get(fault.active, fault))

    def add_events_of(self, pod: Pod, *, one_of_many: bool) -> None:
        if pod.ended is not None:
            return
        name = pod.name if one_of_many else ""
        for event in self.events_about(pod.uid):
            if warnings.applies_to_pod(event, pod):
                self.add(event.reason, warnings.steady(event.message, name), pod)
        for claim in pod.claims:
            for event in self.events_about(claim_subject(self._namespace, claim)):
                self.add(event.reason, warnings.steady(f"claim {claim}: {event.message}", name), pod)

    def add_if_stuck_terminating(self, pod: Pod) -> None:
        if pod.deleted is not None and not self.is_recent(pod.deleted, _TERMINATION_PATIENCE):
            why = "; check that its node is up"
            if pod.finalizers:
                why = f", held by finalizers: {', '.join(pod.finalizers)}"
            self.add("Terminating", f"stuck terminating{why}", pod)

    def findings(self, logs: Logs | None) -> Findings:
        """What the pods' statuses say comes first, and then what affects the most."""
        if not self._groups and self.hint is None and self._expires_in == math.inf:
            return NO_FINDINGS
        groups = self._groups
        order = sorted(groups, key=lambda key: (key not in self._symptomatic, -len(groups[key]), key))
        causes = tuple(
            Cause(
                *key,
                count=len(groups[key]) or 1,
                examples=tuple(sorted(groups[key])[:_EXAMPLES]),
                logs=logs.of(*self._symptomatic[key]) if logs and key in self._symptomatic else None,
            )
            for key in order[:_MOST_CAUSES]
        )
        hint = None if causes else self.hint
        faults = tuple(self._oldest[active] for active in (True, False) if active in self._oldest)
        return Findings(causes, hint, faults, self._expires_in)
