"""Causes are grouped, and retries send no event."""

import asyncio

import pytest

from tests.diagnosis.support import UNREADY, fleet
from tests.harness.objects import deployment
from tests.virtual import (
    CRASH,
    HOLD,
    MISSING,
    UNHEALTHY,
    stamp,
    virtual,
)


@virtual
async def test_forty_pods_with_one_problem_are_one_cause(scene):
    wait = await scene.follow(scene.apply(deployment, replicas=40, image=MISSING))
    assert len((await wait.cause("ImagePullBackOff", 40)).examples) == 3
    assert len(wait.seen[-1].causes) == 1


@pytest.mark.parametrize(
    ("image", "reason"),
    [(MISSING, "ImagePullBackOff"), (CRASH, "CrashLoopBackOff"), (UNHEALTHY, "Unhealthy")],
    ids=["pull", "crash", "probe"],
)
@virtual
async def test_a_retry_sends_nothing(scene, image, reason):
    owner = scene.apply(fleet)
    scene.api.patch_status(owner, UNREADY)
    for name in "abc":
        scene.own_pod(owner, f"web-{name}", image)
    wait = await scene.follow(owner)
    await wait.cause(reason, 3)
    before = len(wait.seen)
    for _ in range(3):
        scene.kubelet.tick(scene.namespace)
        await asyncio.sleep(10)
    assert wait.seen[before:] == []
    scene.own_pod(owner, "another", MISSING + "-too")
    await wait.until(lambda event: len(event.causes) == 2)


@virtual
async def test_probes_that_take_turns_send_nothing(scene):
    wait = await scene.follow(scene.apply(deployment, replicas=2, image=HOLD))
    events = []
    for number, each in enumerate(await scene.pods(2)):
        peer = f"10.0.0.{number}:8080"
        for message in (
            f"Liveness probe failed: read tcp 10.0.1.1:4000{number}->{peer}: connection reset by peer",
            f"Readiness probe failed: 2030-01-02T03:04:0{number}Z database at {peer} is down",
        ):
            events.append(scene.warn(each, "Unhealthy", message))
    settled = await wait.until(lambda event: [cause.count for cause in event.causes] == [2, 2])
    for event in events:
        scene.api.patch(event, {"lastTimestamp": stamp()})
        await asyncio.sleep(10)
    assert wait.seen[-1] is settled
