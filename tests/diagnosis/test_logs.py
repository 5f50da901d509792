"""The last lines of a crashed container."""

import asyncio

import pytest

from tests.harness.objects import deployment, pod
from tests.virtual import (
    CRASH,
    virtual,
)


def has_logs(text):
    return lambda event: [cause.logs for cause in event.causes] == [text]


@virtual
async def test_logs_are_fetched_once_for_each_rollout(scene):
    scene.server.pod_log = lambda _: "starting\npanic: v2\n"
    wait = await scene.follow(scene.apply(deployment, replicas=3, image=CRASH), logs=True)
    await wait.until(has_logs("starting\npanic: v2"))
    scene.kubelet.tick(scene.namespace)
    await asyncio.sleep(10)
    (request,) = scene.server.seen("log")
    assert (request.route.query["container"], request.route.query["previous"]) == ("app", "true")
    scene.server.pod_log = lambda _: "panic: v3\n"
    scene.apply(deployment, replicas=3, image=CRASH + "b")
    await wait.until(has_logs("panic: v3"))


@pytest.mark.parametrize("build", [deployment, pod])
@virtual
async def test_one_look_has_logs(scene, build):
    scene.server.pod_log = lambda _: "panic\n"
    report = await scene.outcome("timeout", scene.apply(build, image=CRASH), logs=True, timeout=0)
    assert [cause.logs for cause in report.blocking[0].causes] == ["panic"]


@virtual
async def test_a_refusal_stands_in_for_the_logs(scene):
    scene.server.denied = {"log"}
    report = await scene.outcome("failed", scene.apply(deployment, image=CRASH), logs=True, grace=0)
    assert report.blocking[0].causes[0].logs == "(no logs: pods is forbidden (HTTP 403))"


@virtual
async def test_logs_are_off_by_default(scene):
    report = await scene.outcome("failed", scene.apply(deployment, image=CRASH), grace=0)
    assert report.blocking[0].causes[0].logs is None
    assert not scene.server.seen("log")
