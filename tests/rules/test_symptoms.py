import pytest

from rollout_watch.rules import POD_READS, Symptom, pod_symptoms
from tests.rules.support import build, cached

IMAGE = "registry.example.com/web:v42"
NOT_FOUND = f'rpc error: code = NotFound desc = failed to pull and unpack image "{IMAGE}": {IMAGE}: not found'
OOM = {"terminated": {"exitCode": 137, "reason": "OOMKilled"}}


def symptoms(container=None, *, name="web-abc12", listed="containerStatuses", status=None, **fields):
    containers = {listed: [{"name": "app", "image": IMAGE, **container}]} if container else {}
    pod = build("core/Pod", metadata={"name": name}, status={**containers, **(status or {})}, **fields)
    assert pod_symptoms(cached(pod, POD_READS)) == pod_symptoms(pod)
    return pod_symptoms(pod)


def waiting(reason, message=""):
    return {"state": {"waiting": {"reason": reason, "message": message}}}


def test_a_pull_error_and_its_back_off_are_one_symptom():
    expected = (Symptom("ImagePullBackOff", f"cannot pull {IMAGE}: not found", fatal=True),)
    back_off = f'Back-off pulling image "{IMAGE}"'
    assert symptoms(waiting("ErrImagePull", NOT_FOUND)) == expected
    assert symptoms(waiting("ImagePullBackOff", f"{back_off}: ErrImagePull: {NOT_FOUND}")) == expected
    assert symptoms(waiting("ImagePullBackOff", back_off))[0].message == f"cannot pull {IMAGE}"


@pytest.mark.parametrize(
    ("said", "meant"),
    [
        ("401 Unauthorized", "access denied"),
        ("dial tcp: lookup registry.example.com on 10.0.0.10:53: no such host", "does not resolve"),
        ("read tcp 10.0.0.4:51234->192.0.2.1:443: i/o timeout", "cannot be reached"),
        ("no match for platform in manifest: not found", "platform"),
    ],
)
def test_pull_errors_are_put_in_steady_words(said, meant):
    assert meant in symptoms(waiting("ErrImagePull", said))[0].message


def test_the_three_states_of_a_crash_loop_are_one_symptom():
    states = [
        {**waiting("CrashLoopBackOff", "back-off 40s"), "lastState": OOM, "restartCount": 3},
        {"state": {"running": {"startedAt": "2025-01-01T10:00:00Z"}}, "lastState": OOM, "restartCount": 4},
        {"state": OOM, "lastState": OOM, "restartCount": 4},
    ]
    found = [symptoms(state)[0] for state in states]
    assert {(each.reason, each.message, each.fatal, each.container) for each in found} == {
        ("CrashLoopBackOff", "container app keeps crashing with exit code 137 (OOMKilled)", True, "app")
    }
    assert [(each.active, each.previous) for each in found] == [(True, True), (False, True), (True, False)]


def test_a_termination_message_loses_the_pod_name_and_the_time():
    def crash(name, time):
        ending = {"exitCode": 2, "message": f"starting\n{time} {name}: no database\n"}
        return symptoms({"state": {"terminated": ending}}, name=name)

    assert crash("web-a1", "2025-01-01T10:00:00.5Z") == crash("web-b2", "2025/01/01 10:00:40")
    assert crash("web-a1", "E0101 10:00:00.123")[0].message.endswith("code 2: TIME POD: no database")


@pytest.mark.parametrize(("policy", "role"), [(None, "init container"), ("Always", "sidecar")])
def test_init_containers_and_sidecars_are_named_as_such(policy, role):
    spec = {"initContainers": [{"name": "app", "restartPolicy": policy}]}
    (symptom,) = symptoms({"state": OOM}, listed="initContainerStatuses", spec=spec)
    assert symptom.message.startswith(f"{role} app keeps crashing")


def test_exit_code_zero_is_a_symptom_only_where_the_container_should_stay_up():
    done = {"state": {"terminated": {"exitCode": 0, "reason": "Completed"}}}
    assert symptoms(done, listed="initContainerStatuses") == ()
    assert symptoms(done, spec={"restartPolicy": "OnFailure"}) == ()
    assert symptoms(done)[0].message == "container app keeps exiting with exit code 0"


def test_a_failed_attempt_of_a_job_is_not_fatal():
    (symptom,) = symptoms({"state": OOM}, spec={"restartPolicy": "Never"}, status={"phase": "Failed"})
    assert symptom == Symptom(
        "ContainerFailed", "container app failed with exit code 137 (OOMKilled)", container="app"
    )


def test_a_crash_from_before_the_pod_was_last_ready_is_not_blamed():
    container = {"state": {"running": {"startedAt": "2025-01-01T10:00:00Z"}}, "lastState": OOM}
    unready = {"type": "Ready", "status": "False", "lastTransitionTime": "2025-01-03T10:00:00Z"}
    assert symptoms(container, status={"conditions": [unready]}) == ()


def test_a_missing_secret_is_fatal_and_keeps_its_name():
    (symptom,) = symptoms(waiting("CreateContainerConfigError", 'secret "web-0" not found'), name="web-0")
    assert symptom.fatal
    assert symptom.message == 'container app cannot be created: secret "web-0" not found'


def test_a_gate_is_blamed_only_once_the_containers_are_ready():
    spec = {"readinessGates": [{"conditionType": "example.com/lb"}]}
    assert symptoms({"ready": False}, spec=spec) == ()
    assert symptoms({"ready": True}, spec=spec) == (
        Symptom("ReadinessGate", "readiness gate example.com/lb is closed"),
    )


def test_an_eviction_drops_the_figures_of_the_moment():
    said = "The node was low on resource: memory. Threshold quantity: 100Mi, available: 52Mi."
    assert symptoms(status={"phase": "Failed", "reason": "Evicted", "message": said}) == (
        Symptom("Evicted", "evicted: The node was low on resource: memory"),
    )


def test_a_ready_pod_has_no_symptom():
    assert symptoms({"state": {"running": {}}, "lastState": OOM}, conditions="Ready=True") == ()
