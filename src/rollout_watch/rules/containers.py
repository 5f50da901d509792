"""A pod's containers, each with its spec beside its status."""

from typing import Literal, NamedTuple

from rollout_watch.base.model import Json, Projection
from rollout_watch.base.projection import keys
from rollout_watch.rules.fields import entries, integer, section, text

STARTING_REASONS = ("ContainerCreating", "PodInitializing")

_ENDING = keys("exitCode", "reason", "message", "startedAt", "finishedAt")
_CONTAINER_SPEC = keys("name", "image", "restartPolicy", "restartPolicyRules")
_CONTAINER_STATUS: Projection = {
    **keys("name", "image", "ready", "restartCount"),
    "state": {"waiting": keys("reason", "message"), "running": keys("startedAt"), "terminated": _ENDING},
    "lastState": {"terminated": _ENDING},
}
CONTAINER_READS: Projection = {
    "spec": {"restartPolicy": True, "containers": [_CONTAINER_SPEC], "initContainers": [_CONTAINER_SPEC]},
    "status": {"containerStatuses": [_CONTAINER_STATUS], "initContainerStatuses": [_CONTAINER_STATUS]},
}


class Container(NamedTuple):
    role: Literal["container", "init container", "sidecar"]
    spec: Json
    status: Json
    # Its own, or else the pod's.
    restart_policy: str

    @property
    def name(self) -> str:
        return text(self.status, "name")

    @property
    def title(self) -> str:
        return f"{self.role} {self.name}"

    @property
    def is_running(self) -> bool:
        return "running" in section(self.status, "state")

    @property
    def waiting(self) -> Json:
        return section(section(self.status, "state"), "waiting")

    @property
    def ending(self) -> Json:
        """How its last finished run ended."""
        ended = section(section(self.status, "state"), "terminated")
        return ended or section(section(self.status, "lastState"), "terminated")

    @property
    def was_lost(self) -> bool:
        """Whether that run ended because the node or the container runtime restarted."""
        return self.ending.get("reason") in ("Unknown", "ContainerStatusUnknown")

    @property
    def exit_code(self) -> int | None:
        return integer(self.ending.get("exitCode"))

    @property
    def is_restarted(self) -> bool:
        """Whether its policy starts it again after that run."""
        for rule in entries(self.spec, "restartPolicyRules"):
            codes = section(rule, "exitCodes")
            is_listed = isinstance(values := codes.get("values"), list) and self.exit_code in values
            if is_listed == (codes.get("operator") == "In"):
                return True
        return self.restart_policy == "Always" or (self.restart_policy != "Never" and self.exit_code != 0)


def containers_of(pod: Json) -> list[Container]:
    """Those that have a status, init containers first."""
    spec, status = section(pod, "spec"), section(pod, "status")
    found = []
    for listed in ("initContainer", "container"):
        specs = {text(each, "name"): each for each in entries(spec, f"{listed}s")}
        for reported in entries(status, f"{listed}Statuses"):
            own = specs.get(text(reported, "name"), {})
            policy = text(own, "restartPolicy") or text(spec, "restartPolicy") or "Always"
            if listed == "container":
                found.append(Container("container", own, reported, policy))
            elif own.get("restartPolicy") == "Always":
                found.append(Container("sidecar", own, reported, policy))
            else:
                found.append(
                    Container("init container", own, reported, policy.replace("Always", "OnFailure"))
                )
    return found
