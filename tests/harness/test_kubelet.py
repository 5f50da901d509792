import pytest

from tests.harness import objects, until


def is_ready(pod):
    return any(c["type"] == "Ready" and c["status"] == "True" for c in pod["status"]["conditions"])


def waits_for(reason, group="containerStatuses"):
    return lambda pod: pod["status"][group][0]["state"]["waiting"]["reason"] == reason


def warnings(api, namespace):
    return {event["reason"]: event for event in api.list("Event", namespace, fields="type=Warning")}


def test_a_held_rollout_moves_one_release_at_a_time(cluster, kubelet, namespace):
    api = cluster.api
    agent = api.apply(objects.daemonset("agent", namespace))
    api.until(agent, lambda o: o["status"]["numberAvailable"] == 2)
    kubelet.hold(namespace)
    api.apply(objects.daemonset("agent", namespace, image="app:v2"))

    kubelet.release(namespace, count=1)
    api.until(agent, lambda o: (o["status"]["updatedNumberScheduled"], o["status"]["numberReady"]) == (2, 1))
    until(lambda: len(kubelet.held(namespace)) == 1)
    kubelet.release(namespace)
    api.until(agent, lambda o: o["status"]["numberAvailable"] == 2)


@pytest.mark.parametrize(
    ("image", "reason", "event"),
    [("app:missing", "ImagePullBackOff", "Failed"), ("app:oom", "CrashLoopBackOff", "BackOff")],
)
def test_a_fault_repeats_until_healed(cluster, kubelet, namespace, image, reason, event):
    api = cluster.api
    pod = api.until(api.create(objects.pod("p", namespace, image)), waits_for(reason))
    kubelet.tick(pod)
    assert waits_for(reason)(api.get(pod))
    assert warnings(api, namespace)[event]["count"] == 2
    kubelet.heal(namespace)
    assert is_ready(api.get(pod))


def test_a_crashing_init_container_keeps_the_pod_pending(cluster, kubelet, namespace):
    api = cluster.api
    inits = [
        {"name": "migrate", "image": "db:crash"},
        {"name": "mesh", "image": "m", "restartPolicy": "Always"},
    ]
    pod = api.create(objects.pod("p", namespace, initContainers=inits))
    api.until(pod, waits_for("CrashLoopBackOff", "initContainerStatuses"))
    kubelet.tick(namespace)

    status = api.get(pod)["status"]
    migrate = status["initContainerStatuses"][0]
    assert (status["phase"], migrate["restartCount"]) == ("Pending", 2)
    assert migrate["lastState"]["terminated"]["exitCode"] == 1
    kubelet.heal(pod)
    assert is_ready(api.get(pod))


def test_jobs_end(cluster, namespace):
    api = cluster.api
    good = api.create(objects.job("good", namespace))
    bad = api.create(objects.job("bad", namespace, "app:crash", backoffLimit=0))
    assert api.until(good, lambda o: o["status"]["completionTime"])["status"]["succeeded"] == 1
    assert api.until(bad, lambda o: o["status"]["failed"])["status"]["conditions"]


def test_a_pod_waits_for_its_volume_its_environment_and_its_gate(cluster, kubelet, namespace):
    api = cluster.api
    pod = objects.pod(
        "p",
        namespace,
        container={"envFrom": [{"configMapRef": {"name": "settings"}}]},
        volumes=[{"name": "keys", "secret": {"secretName": "keys"}}],
        readinessGates=[{"conditionType": "example.com/open"}],
    )
    api.create(pod)
    assert 'secret "keys" not found' in until(lambda: warnings(api, namespace).get("FailedMount"))["message"]
    api.create(objects.secret("keys", namespace))
    api.until(pod, waits_for("CreateContainerConfigError"))
    api.create(objects.configmap("settings", namespace))
    gated = api.until(pod, lambda o: o["status"]["phase"] == "Running")
    assert not is_ready(gated)
    opened = {"type": "example.com/open", "status": "True"}
    api.patch_status(pod, {"conditions": [*gated["status"]["conditions"], opened]})
    api.until(pod, is_ready)

    kubelet.evict(pod)
    assert (api.get(pod)["status"]["reason"], is_ready(api.get(pod))) == ("Evicted", False)


def test_a_failing_probe_is_an_event(cluster, namespace):
    pod = cluster.api.create(objects.pod("p", namespace, "app:unhealthy"))
    assert not is_ready(cluster.api.until(pod, lambda o: o["status"]["phase"] == "Running"))
    assert warnings(cluster.api, namespace)["Unhealthy"]["involvedObject"]["uid"] == pod["metadata"]["uid"]
