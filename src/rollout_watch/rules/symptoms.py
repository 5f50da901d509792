"""What is wrong with a pod, in words that stay the same while the kubelet retries."""

import re

from msgspec import Struct

from rollout_watch.base.model import Json, Projection
from rollout_watch.base.projection import keys
from rollout_watch.rules.fields import entries, find_condition, integer, section, steady, text, truth


class Symptom(Struct, frozen=True, gc=False):
    """One problem of one pod. Pods with the same problem have the same reason and message.

    One exception: before Kubernetes 1.32, a pod in image back-off does not say why the pull failed.
    Its message is then the start of the full one ("cannot pull IMAGE"), and the longer is worth keeping.
    """

    reason: str
    message: str
    # It fails its workload once it has lasted the grace period.
    fatal: bool = False
    # False while a container that crashed is running again and not yet ready.
    active: bool = True
    # The crashed container, and whether its logs are those of the previous run.
    container: str | None = None
    previous: bool = False


_ENDING = keys("exitCode", "reason", "message")
_CONTAINER_STATUS: Projection = {
    **keys("name", "image", "ready", "restartCount"),
    "state": {"waiting": keys("reason", "message"), "running": keys("startedAt"), "terminated": _ENDING},
    "lastState": {"terminated": _ENDING},
}
POD_READS: Projection = {
    "spec": {
        **keys("restartPolicy", "readinessGates"),
        "initContainers": [keys("name", "restartPolicy")],
    },
    "status": {
        **keys("phase", "reason", "message"),
        "conditions": [keys("type", "status", "reason", "message", "lastTransitionTime")],
        "containerStatuses": [_CONTAINER_STATUS],
        "initContainerStatuses": [_CONTAINER_STATUS],
    },
}

_PULL_REASONS = ("ErrImagePull", "ImagePullBackOff", "RegistryUnavailable", "SignatureValidationFailed")
_IMAGE_PROBLEMS = {
    "InvalidImageName": "not a valid image name",
    "ErrImageNeverPull": "not on the node, and imagePullPolicy is Never",
}
# The runtimes' own texts hold addresses, ports and request ids, which differ with every attempt.
_PULL_PROBLEMS = (
    ("no match for platform|no matching manifest", "no image for the node's platform"),
    ("toomanyrequests|too many requests|rate limit", "the registry's rate limit was reached"),
    ("unauthorized|denied|forbidden|authoriz|no basic auth", "access denied, or no such repository"),
    ("not ?found|manifest unknown|name unknown", "not found"),
    ("no such host|server misbehaving", "the registry's name does not resolve"),
    ("x509|tls: |http response to https", "TLS to the registry failed"),
    ("timeout|deadline exceeded|connection re|unreachable|no route", "the registry cannot be reached"),
    ("no space left", "no space left on the node"),
)
_QUOTED_IMAGE = re.compile(r'image "([^"]+)"')
CONTAINER_OR_POD_ID = re.compile(r"\b[0-9a-f]{64}\b|\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b")
_SIGTERM_EXIT = 143


def pod_symptoms(pod: Json) -> tuple[Symptom, ...]:
    status = section(pod, "status")
    phase = status.get("phase")
    if phase == "Succeeded" or (phase != "Failed" and truth(find_condition(status, "Ready"))):
        return ()
    if phase == "Failed" and (reason := text(status, "reason")):
        # Later sentences give the node's and the pod's usage at that instant.
        why = _steady(text(status, "message"), pod).partition(". ")[0].rstrip(".")
        verb = "evicted" if reason == "Evicted" else f"stopped ({reason})"
        return (Symptom(reason, f"{verb}: {why}" if why else verb),)
    scheduled = find_condition(status, "PodScheduled")
    if scheduled and truth(scheduled) is False:
        why = _steady(text(scheduled, "message"), pod).partition(" preemption:")[0].rstrip(".,")
        reason = text(scheduled, "reason") or "Unschedulable"
        return (Symptom(reason, f"cannot be scheduled: {why or reason}"),)
    found = [
        symptom
        for role, container in _containers(pod)
        if (symptom := _container_symptom(pod, role, container)) is not None
    ]
    return tuple(dict.fromkeys(found)) or _closed_gates(pod)


def _containers(pod: Json) -> list[tuple[str, Json]]:
    status = section(pod, "status")
    specs = entries(section(pod, "spec"), "initContainers")
    sidecars = [spec.get("name") for spec in specs if spec.get("restartPolicy") == "Always"]
    return [
        ("sidecar" if container.get("name") in sidecars else "init container", container)
        for container in entries(status, "initContainerStatuses")
    ] + [("container", container) for container in entries(status, "containerStatuses")]


def _container_symptom(pod: Json, role: str, container: Json) -> Symptom | None:
    if container.get("ready") is True:
        return None
    waiting = section(section(container, "state"), "waiting")
    reason, message = text(waiting, "reason"), text(waiting, "message")
    if reason in _PULL_REASONS or reason in _IMAGE_PROBLEMS:
        return _pull_symptom(text(container, "image"), reason, message)
    if reason in ("CreateContainerConfigError", "CreateContainerError"):
        line = f"{role} {text(container, 'name')} cannot be created: {_steady(message, pod) or reason}"
        return Symptom(reason, line, fatal=True)
    return _crash_symptom(pod, role, container, reason)


def _pull_symptom(image: str, reason: str, message: str) -> Symptom:
    if not image and (quoted := _QUOTED_IMAGE.search(message)):
        image = quoted[1]
    said = re.sub(r'"[^"]*"', "", message).replace(image, "").lower()
    why = _IMAGE_PROBLEMS.get(reason) or next(
        (meaning for pattern, meaning in _PULL_PROBLEMS if re.search(pattern, said)), None
    )
    line = f"cannot pull {image or 'its image'}"
    family = reason if reason in _IMAGE_PROBLEMS else "ImagePullBackOff"
    return Symptom(family, f"{line}: {why}" if why else line, fatal=True)


def _crash_symptom(pod: Json, role: str, container: Json, waiting_reason: str) -> Symptom | None:
    name, state = text(container, "name"), section(container, "state")
    policy = "Always" if role == "sidecar" else text(section(pod, "spec"), "restartPolicy") or "Always"
    finished = section(pod, "status").get("phase") == "Failed"
    just_ended = section(state, "terminated")
    ending = just_ended or section(section(container, "lastState"), "terminated")
    code = integer(ending.get("exitCode"))
    backing_off = waiting_reason in ("CrashLoopBackOff", "RunContainerError")
    if not backing_off:
        may_finish = finished or policy != "Always" or role == "init container"
        if not ending or (code == 0 and may_finish) or (finished and role == "sidecar"):
            return None
        if not just_ended and _has_recovered(pod, container, code):
            return None
    how = _ending(ending, pod)
    if finished or policy == "Never":
        return Symptom("ContainerFailed", f"{role} {name} failed{how}", container=name)
    return Symptom(
        "CrashLoopBackOff",
        f"{role} {name} keeps {'exiting' if code == 0 else 'crashing'}{how}",
        fatal=True,
        active=backing_off or bool(just_ended),
        container=name,
        previous=not just_ended,
    )


def _has_recovered(pod: Json, container: Json, code: int | None) -> bool:
    """Whether the container's last exit is not why it is unready now."""
    if code in (0, _SIGTERM_EXIT) and integer(container.get("restartCount")) == 1:
        return True  # one orderly restart, as in an in-place update
    started = text(section(section(container, "state"), "running"), "startedAt")
    ready = find_condition(section(pod, "status"), "Ready") or {}
    return bool(started) and text(ready, "lastTransitionTime") > started


def _ending(ending: Json, pod: Json) -> str:
    if not ending:
        return ""
    line = f" with exit code {integer(ending.get('exitCode')) or 0}"
    if (reason := text(ending, "reason")) not in ("", "Error", "Completed"):
        line += f" ({reason})"
    # With FallbackToLogsOnError the message is the tail of the log.
    last_words = _steady(text(ending, "message").strip().rpartition("\n")[2], pod)
    return f"{line}: {last_words}" if last_words else line


def _closed_gates(pod: Json) -> tuple[Symptom, ...]:
    status = section(pod, "status")
    # Until its containers are ready, nobody is expected to open a pod's gates.
    containers = entries(status, "containerStatuses")
    all_ready = bool(containers) and all(container.get("ready") is True for container in containers)
    if not (all_ready or truth(find_condition(status, "ContainersReady"))):
        return ()
    gates = (text(gate, "conditionType") for gate in entries(section(pod, "spec"), "readinessGates"))
    return tuple(
        Symptom("ReadinessGate", f"readiness gate {gate} is closed")
        for gate in gates
        if not truth(find_condition(status, gate))
    )


def _steady(message: str, pod: Json) -> str:
    """The message without what differs between pods or between attempts."""
    name = text(section(pod, "metadata"), "name")
    # Only generated names: a bare pod called "web" may well miss a ConfigMap called "web".
    if "-" in name and name in message:
        message = re.sub(
            rf'(?<![\w-])(?<!secret ")(?<!configmap "){re.escape(name)}(?![a-z0-9-])', "POD", message
        )
    return steady(CONTAINER_OR_POD_ID.sub("ID", message))
