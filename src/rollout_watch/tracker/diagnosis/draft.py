"""Gathers what pods and Events say into a few grouped causes."""

import math
import time
from collections.abc import Callable, Hashable

from rollout_watch.model import Cause
from rollout_watch.rules import Symptom
from rollout_watch.tracker.diagnosis import warnings
from rollout_watch.tracker.diagnosis.evidence import Evidence, claim_subject
from rollout_watch.tracker.diagnosis.facts import Pod, WarningEvent

_EXAMPLES = 3
_MOST_CAUSES = 8


class Draft:
    def __init__(self, evidence: Evidence, namespace: str | None) -> None:
        self._evidence = evidence
        self._namespace = namespace
        self._oldest = time.time() - warnings.EVENT_LIFE
        self._symptomatic: dict[tuple[str, str], tuple[Pod, Symptom]] = {}
        # The names of the pods, by reason and message.
        self.groups: dict[tuple[str, str], set[str]] = {}
        # The subjects that were consulted: a change to any of them outdates this draft.
        self.follows: set[Hashable] = set()
        self.worst: Symptom | None = None
        self.sick_since = math.inf
        self.expires_in = math.inf

    def is_recent(self, moment: float) -> bool:
        if moment > self._oldest:
            self.expires_in = min(self.expires_in, moment - self._oldest)
        return moment > self._oldest

    def events_about(self, subject: Hashable, *, not_before: float = 0.0) -> list[WarningEvent]:
        self.follows.add(subject)
        events = self._evidence.events.of(subject)
        latest = warnings.latest_of_each_reason(events, not_before=not_before) if events else []
        return [event for event in latest if self.is_recent(event.time)]

    def add(self, reason: str, message: str, pod: Pod | None = None) -> None:
        names = self.groups.setdefault((reason, message), set())
        if pod is not None:
            names.add(pod.name)

    def add_symptoms(self, pod: Pod) -> None:
        for symptom in pod.symptoms:
            self.add(symptom.reason, symptom.message, pod)
            self._symptomatic.setdefault((symptom.reason, symptom.message), (pod, symptom))
            if symptom.fatal and pod.sick_since is not None and self._is_worse(symptom, pod.sick_since):
                self.worst, self.sick_since = symptom, pod.sick_since

    def add_events_of(self, pod: Pod) -> None:
        if pod.ended is not None:
            return
        for event in self.events_about(pod.uid):
            if warnings.applies_to_pod(event, pod):
                self.add(event.reason, warnings.steady(event.message, pod.name), pod)
        for claim in pod.claims:
            for event in self.events_about(claim_subject(self._namespace, claim)):
                self.add(event.reason, warnings.steady(f"claim {claim}: {event.message}", pod.name), pod)

    def causes(self, logs_for: Callable[[Pod, Symptom], str | None]) -> tuple[Cause, ...]:
        """What the pods' statuses say comes first, and then what affects the most."""
        order = sorted(
            self.groups, key=lambda key: (key not in self._symptomatic, -len(self.groups[key]), key)
        )
        return tuple(
            Cause(
                *key,
                count=len(self.groups[key]) or 1,
                examples=tuple(sorted(self.groups[key])[:_EXAMPLES]),
                logs=logs_for(*self._symptomatic[key]) if key in self._symptomatic else None,
            )
            for key in order[:_MOST_CAUSES]
        )

    def _is_worse(self, symptom: Symptom, since: float) -> bool:
        return self.worst is None or (not symptom.active, since) < (not self.worst.active, self.sick_since)
