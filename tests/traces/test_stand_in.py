"""The stand-in kubelet reports nothing that the real one would not."""

import re
from functools import cache
from typing import NamedTuple

import pytest

from tests.harness import objects
from tests.node.releases import RELEASES
from tests.traces import trace
from tests.virtual import CRASH, GOOD, MISSING, OOM, UNHEALTHY, virtual

_MIGRATE = {"name": "migrate", "image": GOOD}
_PROXY = {"name": "proxy", "image": GOOD, "restartPolicy": "Always"}
# For a recorded release, the pod with which the stand-in plays it.
_PODS = {
    "plain": {},
    "init-containers": {"initContainers": [_MIGRATE | {"name": "fetch"}, _MIGRATE]},
    "sidecar": {"initContainers": [_PROXY]},
    "job": {"restartPolicy": "Never"},
    "job-sidecar": {"restartPolicy": "Never", "initContainers": [_PROXY]},
    "job-fails": {"restartPolicy": "Never", "image": CRASH},
    "crash-before-ready": {"image": CRASH},
    "out-of-memory": {"image": OOM},
    "init-crash": {"initContainers": [_MIGRATE | {"image": CRASH}]},
    "readiness": {"image": UNHEALTHY},
    "missing-image": {"image": MISSING},
    "missing-secret": {"container": {"envFrom": [{"secretRef": {"name": "login"}}]}},
    "missing-volume": {"volumes": [{"name": "state", "configMap": {"name": "settings"}}]},
}
# Images, pods, back-off times and what a probe said.
_INCIDENTAL = re.compile(
    r"[\w.:]+/\w+:\w+|[\w-]+_\w+\([\w-]+\)|\b\d[\dm]*s\b|(?<=probe failed: ).*", re.DOTALL
)

each_release = pytest.mark.parametrize("name", _PODS)


class Shape(NamedTuple):
    """A pod's status, less its names, times and counts."""

    pod: tuple
    containers: tuple


@each_release
@virtual
async def test_the_stand_in_comes_to_rest_in_a_real_status(scene, name):
    pod = scene.apply(objects.pod, **_PODS[name])
    assert _shape(scene.api.get(pod)) in _real_shapes(name)


# The real kubelet skips steps that pass quickly. Many traces have a crash, but only one runs out of memory.
@pytest.mark.parametrize("name", [name for name in _PODS if name != "out-of-memory"])
@virtual
async def test_each_container_status_on_the_way_is_a_real_one(scene, name):
    scene.apply(objects.pod, **_PODS[name])
    scene.kubelet.tick(scene.namespace)
    reported = {container for shape in _shapes(_written(scene)) for container in shape.containers}
    real = {container for each in RELEASES for shape in _real_shapes(each) for container in shape.containers}
    assert reported
    assert reported - real == set()


@each_release
@virtual
async def test_the_stand_in_sends_the_real_warnings(scene, name):
    scene.apply(objects.pod, **_PODS[name])
    assert _warnings(_written(scene)) == _warnings(_recorded(name))


@virtual
async def test_a_deleted_pod_ends_as_a_real_one_does(scene):
    scene.api.delete(scene.apply(objects.pod))
    last = next(change.object for change in trace.load("plain") if change.type == "DELETED")
    assert _shapes(_written(scene))[-1] == _shape(last)


def _written(scene):
    return [new for *_, new in scene.server.log if new]


def _recorded(name):
    return [change.object for change in trace.load(name)]


@cache
def _real_shapes(name):
    return _shapes(_recorded(name))


def _shapes(written):
    return [_shape(obj) for obj in written if obj["kind"] == "Pod" and "containerStatuses" in obj["status"]]


def _shape(pod):
    status = pod["status"]
    conditions = sorted(
        (c["type"], c["status"], c.get("reason", ""), c.get("message", "")) for c in status["conditions"]
    )
    is_observed = status.get("observedGeneration") == pod["metadata"]["generation"]
    reports = (*status.get("initContainerStatuses", ()), *status["containerStatuses"])
    return Shape((status["phase"], is_observed, *conditions), tuple(map(_container_shape, reports)))


def _container_shape(report):
    flags = {
        "ready": report["ready"],
        "started": report["started"],
        "restarted": report["restartCount"],
        "pulled": report["imageID"],
        "created": report.get("containerID"),
    }
    return _state(report["state"]), _state(report["lastState"]), *(flag for flag in flags if flags[flag])


def _state(state):
    for kind, details in state.items():
        # A container writes its own termination message, if any.
        message = details.get("message", "") if kind == "waiting" else ""
        return (
            kind,
            details.get("reason"),
            _INCIDENTAL.sub("*", message),
            *sorted(details.keys() - {"message"}),
        )
    return None


def _warnings(written):
    return {
        (event["reason"], _INCIDENTAL.sub("*", event["message"]), event["involvedObject"].get("fieldPath"))
        for event in written
        if event["kind"] == "Event" and (event["type"], event["involvedObject"]["kind"]) == ("Warning", "Pod")
    }
