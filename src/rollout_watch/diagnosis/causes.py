"""Gathers what pods and Events say into a few grouped causes."""

import math
from collections.abc import Hashable

from msgspec import Struct

from rollout_watch.base.model import Cause
from rollout_watch.diagnosis import warnings
from rollout_watch.diagnosis.facts import ObjectEvent, Pod
from rollout_watch.diagnosis.index import OwnerIndex
from rollout_watch.diagnosis.logs import Logs
from rollout_watch.rules import Symptom
from rollout_watch.rules.symptoms import NODE_NOT_READY

_EXAMPLES = 3
_MOST_NODES = 10
_MOST_CAUSES = 8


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
    # The object is a pod, and these causes and faults refine those of its rule.
    of_own_pod: bool = False


NO_FINDINGS = Findings()


class CauseBuilder:
    def __init__(self, index: OwnerIndex, server_now: float) -> None:
        self._index = index
        self._now = server_now
        self._symptomatic: dict[tuple[str, str], tuple[Pod, Symptom]] = {}
        # By reason and message: the pods' names, and their nodes.
        self._groups: dict[tuple[str, str], dict[str, str]] = {}
        self._oldest: dict[bool, Fault] = {}
        self._expires_in = math.inf
        # The subjects that were consulted: a change to any of them outdates the findings.
        self.follows: set[Hashable] = set()
        # For when there is no cause.
        self.hint: str | None = None

    @property
    def has_causes(self) -> bool:
        return bool(self._groups)

    def is_recent(self, moment: float, life: float = warnings.EVENT_LIFE) -> bool:
        left = moment + life - self._now
        if left > 0:
            self._expires_in = min(self._expires_in, left)
        return left > 0

    def recent_events(self, subject: Hashable, *, not_before: float = 0.0) -> list[ObjectEvent]:
        self.follows.add(subject)
        events = self._index.events.of(subject)
        return [event for event in events if event.time >= not_before and self.is_recent(event.time)]

    def events_about(self, subject: Hashable, *, not_before: float = 0.0) -> list[ObjectEvent]:
        return warnings.one_of_each_topic(self.recent_events(subject, not_before=not_before))

    def add(self, reason: str, message: str, pod: Pod | None = None) -> None:
        pods = self._groups.setdefault((reason, message), {})
        if pod is not None:
            pods[pod.name] = pod.node

    def add_symptom(self, pod: Pod, symptom: Symptom, *, decisive: bool = False) -> None:
        """Only a `decisive` one can fail the object."""
        self.add(symptom.reason, symptom.message, pod)
        self._symptomatic.setdefault((symptom.reason, symptom.message), (pod, symptom))
        if decisive and symptom.fatal:
            fault = Fault(pod.sick_since[symptom.clock], symptom.reason, symptom.active)
            self._oldest[fault.active] = min(fault, self._oldest.get(fault.active, fault))

    def findings(self, logs: Logs | None) -> Findings:
        """What the pods' statuses say comes first, and then what affects the most."""
        if not self._groups and self.hint is None and self._expires_in == math.inf:
            return NO_FINDINGS
        groups = self._groups
        order = sorted(groups, key=lambda key: (key not in self._symptomatic, -len(groups[key]), key))
        causes = tuple(
            Cause(
                key[0],
                _naming_nodes(groups[key])
                if key == (NODE_NOT_READY.reason, NODE_NOT_READY.message)
                else key[1],
                count=len(groups[key]) or 1,
                examples=tuple(sorted(groups[key])[:_EXAMPLES]),
                logs=logs.of(*self._symptomatic[key]) if logs and key in self._symptomatic else None,
                nodes=tuple(sorted(set(groups[key].values()) - {""})[:_MOST_NODES]),
            )
            for key in order[:_MOST_CAUSES]
        )
        hint = None if causes else self.hint
        faults = tuple(self._oldest[active] for active in (True, False) if active in self._oldest)
        return Findings(causes, hint, faults, min(self._expires_in, logs.retry_in() if logs else math.inf))


def _naming_nodes(nodes_by_pod: dict[str, str]) -> str:
    nodes = sorted(set(nodes_by_pod.values()))
    if len(nodes) == 1:
        return f"node {nodes[0]} is NotReady"
    more = f" and {len(nodes) - _EXAMPLES} more" if len(nodes) > _EXAMPLES else ""
    return f"nodes {', '.join(nodes[:_EXAMPLES])}{more} are NotReady"
