"""How a container's status moves, one report at a time. A word in its image picks what it does."""

import time
import zlib
from dataclasses import dataclass
from datetime import UTC, datetime

FAULTS = ("missing", "crash", "oom", "unhealthy")


@dataclass(frozen=True)
class Container:
    spec: dict
    pod: dict
    # One of FAULTS.
    fault: str | None
    # It runs, but neither turns ready nor finishes.
    held: bool
    # Why its environment cannot be built.
    config_error: str | None
    # "Always" for a service or a sidecar; with the others it runs to an end.
    restart_policy: str

    @property
    def field_path(self) -> str:
        group = "containers" if self.spec in self.pod["spec"]["containers"] else "initContainers"
        return f"spec.{group}{{{self.spec['name']}}}"


def now(offset=0) -> str:
    return datetime.fromtimestamp(time.time() + offset, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def unstarted(spec, reason) -> dict:
    status = {"name": spec["name"], "image": spec["image"], "imageID": "", "restartCount": 0, "lastState": {}}
    return _with_state(status, waiting={"reason": reason})


def waiting_reason(status) -> str | None:
    return status["state"].get("waiting", {}).get("reason")


def exit_code(status) -> int | None:
    return status["state"].get("terminated", {}).get("exitCode")


def advance(container: Container, status: dict, retry: bool) -> dict:
    """The next report, or an equal one when it has settled. `retry` ends a back-off."""
    crashes = container.fault in ("crash", "oom")
    if status["image"] != container.spec["image"]:
        return {**stop(status, 0), "image": container.spec["image"]}
    if "running" in status["state"]:
        if crashes:
            return _crash(container, status)
        if container.restart_policy != "Always" and not container.held:
            return stop(status, 0)
        return {**status, "ready": _is_ready(container)}
    if (code := exit_code(status)) is not None:
        if container.restart_policy == "Never" or (container.restart_policy == "OnFailure" and code == 0):
            return status
        status = {**status, "lastState": status["state"]}
        # The first restart comes at once.
        if crashes and status["restartCount"]:
            return _back_off(container, status)
    if waiting_reason(status) == "CrashLoopBackOff" and crashes and not retry:
        return status
    if container.fault == "missing":
        return _fail_pull(status, retry)
    if container.config_error:
        return _wait(status, "CreateContainerConfigError", container.config_error)
    return _start(container, status)


def stop(status, code, reason=None, **details) -> dict:
    if "running" not in status["state"]:
        return status
    terminated = {
        "exitCode": code,
        "reason": reason or ("Error" if code else "Completed"),
        "startedAt": status["state"]["running"]["startedAt"],
        "finishedAt": now(),
        "containerID": status["containerID"],
    }
    return _with_state(status, terminated={**terminated, **details})


def warnings(container: Container, status: dict) -> list[tuple[str, str]]:
    """The reasons and messages of the Events that go with a report."""
    image = container.spec["image"]
    match waiting_reason(status):
        case "ErrImagePull":
            pull = f'Failed to pull image "{image}": {_pull_error(image)}'
            return [("Failed", pull), ("Failed", "Error: ErrImagePull")]
        case "ImagePullBackOff":
            return [("Failed", "Error: ImagePullBackOff")]
        case "CreateContainerConfigError":
            return [("Failed", f"Error: {container.config_error}")]
        case "CrashLoopBackOff":
            return [
                ("BackOff", f"Back-off restarting failed container {status['name']} in pod {_pod(container)}")
            ]
    if container.fault == "unhealthy" and "running" in status["state"]:
        return [("Unhealthy", "Readiness probe failed: HTTP probe failed with statuscode: 503")]
    return []


def _start(container, status):
    restarts = status["restartCount"] + bool(status.get("lastState"))
    is_young = container.fault or restarts or "young" in status["image"]
    identity = f"{container.pod['metadata']['uid']}/{status['name']}/{restarts}"
    return {
        **_with_state(status, running={"startedAt": now(0 if is_young else -3600)}),
        "started": True,
        "ready": _is_ready(container),
        "restartCount": restarts,
        "containerID": f"containerd://{_digest(identity)}",
        "imageID": f"{status['image']}@sha256:{_digest(status['image'])}",
    }


def _is_ready(container):
    # As if it had a readiness probe: a container about to crash is never ready.
    return not container.held and container.fault not in ("crash", "oom", "unhealthy")


def _crash(container, status):
    if container.fault == "oom":
        return stop(status, 137, "OOMKilled")
    return stop(status, 1, message="fatal: cannot connect to the database")


def _back_off(container, status):
    seconds = min(10 * 2 ** (status["restartCount"] - 1), 300)
    delay = f"{seconds // 60}m{seconds % 60}s" if seconds >= 60 else f"{seconds}s"
    message = f"back-off {delay} restarting failed container={status['name']} pod={_pod(container)}"
    return _wait(status, "CrashLoopBackOff", message)


def _fail_pull(status, retry):
    image, error = status["image"], _pull_error(status["image"])
    if waiting_reason(status) in ("ErrImagePull", "ImagePullBackOff") and not retry:
        return _wait(status, "ImagePullBackOff", f'Back-off pulling image "{image}": ErrImagePull: {error}')
    return _wait(status, "ErrImagePull", error)


def _pull_error(image):
    return (
        f'rpc error: code = NotFound desc = failed to pull and unpack image "{image}": '
        f'failed to resolve reference "{image}": {image}: not found'
    )


def _wait(status, reason, message):
    return _with_state(status, waiting={"reason": reason, "message": message})


def _with_state(status, **state):
    return {**status, "state": state, "ready": False, "started": False}


def _pod(container):
    return "{name}_{namespace}({uid})".format(**container.pod["metadata"])


def _digest(text):
    return f"{zlib.crc32(text.encode()):08x}" * 8
