"""A pod stays Ready while its kubelet changes its image or resources."""

import math

import pytest

from rollout_watch import evaluate
from rollout_watch.base.timestamps import parse_time
from rollout_watch.rules.in_place import old_images_stop_by
from tests.rules.support import build, cached, rule_for

CREATED, STARTED, CHANGED, RESTARTED = (f"2030-01-01T10:0{minute}:00Z" for minute in range(4))
CONTAINERS = {"fieldsV1": {"f:spec": {"f:containers": {'k:{"name":"app"}': {"f:image": {}}}}}}
CREATION, SET_IMAGE = {"time": CREATED, **CONTAINERS}, {"time": CHANGED, **CONTAINERS}
LABEL = {"time": CHANGED, "fieldsV1": {"f:metadata": {"f:labels": {}}}}


def changed_pod(spec, status, *, writes=(CREATION, SET_IMAGE), started=STARTED, conditions="", generation=2):
    state = {"running": {"startedAt": started}}
    return build(
        "core/Pod",
        generation=generation,
        metadata={"creationTimestamp": CREATED, "managedFields": list(writes)},
        spec={"containers": [{"name": "app", **spec}], "terminationGracePeriodSeconds": 30},
        status={"containerStatuses": [{"name": "app", "ready": True, "state": state, **status}]},
        conditions=f"Ready=True {conditions}",
    )


def judge(spec, status, **history):
    pod = changed_pod(spec, status, **history)
    assert evaluate({**pod, **cached(pod, rule_for(pod).reads)}) == evaluate(pod)
    return evaluate(pod)


@pytest.mark.parametrize(
    "history",
    [
        {},
        {"generation": None},
        {"writes": ()},
        {"writes": [SET_IMAGE]},
        {"started": CHANGED},
        {"writes": [CREATION, CREATION], "started": CREATED},
    ],
    ids=["changed", "no-generation", "no-managed-fields", "same-writer", "same-second", "all-in-one-second"],
)
def test_the_old_image_is_not_ready(history):
    verdict = judge({"image": "web:2"}, {"image": "web:1"}, **history)
    assert (verdict.status, verdict.message) == ("InProgress", "container app still runs web:1, not web:2")


@pytest.mark.parametrize(
    "history",
    [
        {"generation": 1},
        {"started": RESTARTED},
        {"writes": [CREATION, LABEL]},
        {"writes": [CREATION, {**SET_IMAGE, "subresource": "resize"}]},
        {"writes": [SET_IMAGE], "generation": None},
        {"writes": [CREATION], "started": CREATED},
    ],
    ids=["never-changed", "restarted", "labelled", "resized", "no-generation", "started-at-once"],
)
def test_another_tag_of_the_same_image_is_ready(history):
    assert judge({"image": "web:2"}, {"image": "web:stable"}, **history).status == "Current"


@pytest.mark.parametrize(
    ("ended", "code", "is_in_doubt"),
    [
        (None, None, True),
        (STARTED, 0, True),
        (CHANGED, 1, True),
        (CHANGED, 143, False),
        (RESTARTED, 1, False),
    ],
    ids=["first-run", "stopped-before", "crashed-in-that-second", "stopped-in-that-second", "ended-later"],
)
def test_another_tag_is_in_doubt_unless_the_change_stopped_its_container(ended, code, is_in_doubt):
    status = {"image": "web:stable", "lastState": {"terminated": {"finishedAt": ended, "exitCode": code}}}
    stop_by = parse_time(RESTARTED) + 30 if is_in_doubt else -math.inf
    pod = changed_pod({"image": "web:2"}, status, started=RESTARTED)
    assert old_images_stop_by(cached(pod, rule_for(pod).reads)) == stop_by


@pytest.mark.parametrize(
    ("wanted", "status"),
    [
        ("nginx", {"image": "docker.io/library/nginx:latest"}),
        ("web@sha256:ab", {"image": "sha256:cd", "imageID": "docker.io/library/web@sha256:ab"}),
    ],
)
def test_the_runtimes_name_for_the_image_is_ready(wanted, status):
    assert judge({"image": wanted}, status).status == "Current"


@pytest.mark.parametrize(
    ("name", "wanted", "given", "reason"),
    [
        ("memory", "64Mi", "32Mi", "Resizing"),
        ("cpu", "1", "500m", "Resizing"),
        ("memory", "1Gi", "1073741824", "Ready"),
        ("cpu", "1m", "10m", "Ready"),
    ],
)
def test_resources_are_compared_by_amount(name, wanted, given, reason):
    spec, status = ({"resources": {"limits": {name: amount}}} for amount in (wanted, given))
    assert judge(spec, status).reason == reason


@pytest.mark.parametrize(
    ("condition", "reason", "failing"),
    [
        ("PodResizeInProgress=True", "Resizing", False),
        ("PodResizePending=True/Deferred", "Resizing", False),
        ("PodResizePending=True/Infeasible", "ResizeInfeasible", True),
    ],
)
def test_the_kubelet_reports_a_resize(condition, reason, failing):
    verdict = judge({}, {}, conditions=condition)
    assert (verdict.status, verdict.reason, verdict.failing) == ("InProgress", reason, failing)
