"""A pod's phase and conditions, as a kubelet derives them from its containers."""

from tests.harness import containers
from tests.harness.containers import exit_code, now, waiting_reason

_NOT_BEGUN = ("PodInitializing", "ContainerCreating")


def specs(pod) -> list[dict]:
    return [*pod["spec"].get("initContainers", ()), *pod["spec"]["containers"]]


def statuses(pod) -> list[dict]:
    """In the order of `specs`; empty before the first report."""
    return [*pod["status"].get("initContainerStatuses", ()), *pod["status"].get("containerStatuses", ())]


def is_over(pod) -> bool:
    return pod["status"]["phase"] in ("Succeeded", "Failed")


def restart_policy(pod, spec) -> str:
    policy = spec.get("restartPolicy", pod["spec"]["restartPolicy"])
    plain_init = spec not in pod["spec"]["containers"] and "restartPolicy" not in spec
    return "OnFailure" if plain_init and policy == "Always" else policy


def accepted(pod) -> list[dict]:
    reason = "PodInitializing" if pod["spec"].get("initContainers") else "ContainerCreating"
    return [containers.unstarted(spec, reason) for spec in specs(pod)]


def advance(pod, running: list[containers.Container], retry: bool) -> list[dict]:
    """Move every container on whose turn has come."""
    reports, its_turn = [], True
    for container, status in zip(running, statuses(pod), strict=True):
        begun = waiting_reason(status) not in _NOT_BEGUN
        reports.append(containers.advance(container, status, retry) if its_turn or begun else status)
        if container.spec not in pod["spec"]["containers"]:
            its_turn = its_turn and _lets_others_start(container.spec, status)
    return reports


def status(pod, reports, *, phase=None) -> dict:
    """The pod's whole status, given its containers'."""
    init_specs = pod["spec"].get("initContainers", [])
    count = len(init_specs)
    phase = phase or _phase(pod, reports, count)
    if phase in ("Succeeded", "Failed"):
        reports = [containers.stop(report, 0) for report in reports]
    inits = [
        report if _is_sidecar(spec) else {**report, "ready": exit_code(report) == 0}
        for spec, report in zip(init_specs, reports, strict=False)
    ]
    return {
        "startTime": now(),
        **pod["status"],
        "observedGeneration": pod["metadata"]["generation"],
        "phase": phase,
        "conditions": _conditions(pod, phase, inits, reports[count:]),
        "containerStatuses": reports[count:],
        **({"initContainerStatuses": inits} if inits else {}),
    }


def _phase(pod, reports, init_count):
    codes = [exit_code(report) for report in reports[init_count:]]
    policy = pod["spec"]["restartPolicy"]
    inits = zip(pod["spec"].get("initContainers", ()), reports, strict=False)
    if policy == "Never" and any(exit_code(report) for spec, report in inits if not _is_sidecar(spec)):
        return "Failed"
    if policy != "Always" and all(code == 0 for code in codes):
        return "Succeeded"
    if policy == "Never" and None not in codes:
        return "Failed"
    unstarted = any(waiting_reason(report) and not report.get("lastState") for report in reports[init_count:])
    return "Pending" if unstarted else "Running"


def _conditions(pod, phase, inits, mains):
    known = {condition["type"]: condition for condition in pod["status"].get("conditions", ())}
    init_pairs = list(zip(pod["spec"].get("initContainers", ()), inits, strict=True))
    begun = any(waiting_reason(report) not in _NOT_BEGUN for report in mains)
    incomplete = [r["name"] for spec, r in init_pairs if not begun and not _lets_others_start(spec, r)]
    unready = [
        r["name"] for r in (*(r for spec, r in init_pairs if _is_sidecar(spec)), *mains) if not r["ready"]
    ]
    ended = {"Succeeded": {"reason": "PodCompleted"}, "Failed": {"reason": "PodFailed"}}.get(phase)
    not_ready = ended or _naming("ContainersNotReady", "unready", unready)
    has_sandbox = not ended and any(waiting_reason(r) not in _NOT_BEGUN for r in (*inits, *mains))
    objections = {
        "PodReadyToStartContainers": None if has_sandbox else {},
        "Initialized": _naming("ContainersNotInitialized", "incomplete", incomplete),
        "Ready": not_ready or _closed_gates(pod, known),
        "ContainersReady": not_ready,
        "PodScheduled": None,
    }
    for name, objection in objections.items():
        value, before = "True" if objection is None else "False", known.get(name, {})
        since = before["lastTransitionTime"] if before.get("status") == value else now()
        known[name] = {"type": name, "status": value, "lastProbeTime": None, "lastTransitionTime": since}
        known[name] |= objection or {}
    if phase == "Succeeded":
        known["Initialized"] |= ended
    return list(known.values())


def _naming(reason, adjective, names):
    message = f"containers with {adjective} status: [{' '.join(names)}]"
    return {"reason": reason, "message": message} if names else None


def _closed_gates(pod, conditions):
    messages = []
    for gate in (gate["conditionType"] for gate in pod["spec"].get("readinessGates", ())):
        if gate not in conditions:
            messages.append(f'corresponding condition of pod readiness gate "{gate}" does not exist.')
        elif (value := conditions[gate]["status"]) != "True":
            messages.append(f'the status of pod readiness gate "{gate}" is not "True", but {value}')
    return {"reason": "ReadinessGatesNotReady", "message": ", ".join(messages)} if messages else None


def _is_sidecar(init_spec):
    return init_spec.get("restartPolicy") == "Always"


def _lets_others_start(init_spec, report):
    return report["started"] if _is_sidecar(init_spec) else exit_code(report) == 0
