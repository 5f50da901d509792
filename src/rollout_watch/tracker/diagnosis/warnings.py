"""Which Warning Events still apply, in words that are the same for every pod and every retry."""

import re
from collections.abc import Iterable

from rollout_watch.rules.fields import one_line
from rollout_watch.tracker.diagnosis.facts import Pod, WarningEvent

# Controllers retry at least every 17 minutes, and repeat their Event when they do.
EVENT_LIFE = 20 * 60.0

# A pod's status says these things better, and says when they are over.
_SAID_BY_STATUS = frozenset(
    ("BackOff", "Failed", "FailedScheduling", "InspectFailed", "ErrImageNeverPull", "Evicted")
)
_ABOUT_SETUP = frozenset(
    ("FailedMount", "FailedAttachVolume", "FailedMapVolume", "FailedCreatePodSandBox", "NetworkNotReady")
)
_VARYING = (
    (re.compile(r"^\(combined from similar events\): "), ""),
    (re.compile(r"^create Pod \S+ in StatefulSet \S+ failed error: "), "Error creating: "),
    (re.compile(r'\bpods "[^"]+" is '), "pod is "),
    (re.compile(r"\b\d{1,3}(?:\.\d{1,3}){3}(?=:\d)|\[[0-9a-f:]*:[0-9a-f:]+\](?=:\d)"), "POD_IP"),
    (re.compile(r"\b[0-9a-f]{64}\b|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b"), "ID"),
)


def latest_of_each_reason(events: Iterable[WarningEvent], *, not_before: float) -> list[WarningEvent]:
    recent = sorted(
        (event for event in events if event.time >= not_before), key=lambda e: (e.time, e.message)
    )
    return list({event.reason: event for event in recent}.values())


def applies_to_pod(event: WarningEvent, pod: Pod) -> bool:
    return event.reason not in _SAID_BY_STATUS and not (pod.started and event.reason in _ABOUT_SETUP)


def applies_to_owner(event: WarningEvent, pods: Iterable[Pod]) -> bool:
    """A refusal to create pods is over once one has been created since."""
    return event.reason != "FailedCreate" or all(pod.created < int(event.time) for pod in pods)


def steady(message: str, pod_name: str = "") -> str:
    for pattern, replacement in _VARYING:
        message = pattern.sub(replacement, message)
    return one_line(message.replace(pod_name, "POD") if "-" in pod_name else message)
