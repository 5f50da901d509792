"""The final state as the server has it, judged without the product's rules, and as the daemon tells it."""


def on_server(api, namespace) -> dict:
    return {
        (kind, obj["metadata"]["name"]): (
            obj["metadata"]["uid"],
            obj["metadata"]["generation"],
            _is_done(obj),
        )
        for kind in ("Deployment", "StatefulSet", "DaemonSet", "Job")
        for obj in api.list(kind, namespace)
    }


def told_by(events) -> dict:
    state = {}
    for event in (event for event in events if event["type"] == "status"):
        obj = event["object"]
        state[obj["kind"], obj["name"]] = (obj["uid"], obj["generation"], event["status"] == "Current")
        if event["status"] == "NotFound":
            del state[obj["kind"], obj["name"]]
    return state


def differences(expected: dict, found: dict) -> list[str]:
    keys = sorted(key for key in expected.keys() | found.keys() if expected.get(key) != found.get(key))
    return [f"{'/'.join(key)}: {found.get(key)}, but the server has {expected.get(key)}" for key in keys]


def _is_done(obj) -> bool:
    status = obj["status"]
    if obj["kind"] == "Job":
        return "completionTime" in status
    if obj["kind"] == "DaemonSet":
        wanted, counters = status["desiredNumberScheduled"], ("updatedNumberScheduled", "numberAvailable")
    else:
        wanted, counters = obj["spec"]["replicas"], ("replicas", "updatedReplicas", "availableReplicas")
    observed = status.get("observedGeneration") == obj["metadata"]["generation"]
    return observed and all(status.get(counter, 0) == wanted for counter in counters)
