"""Ends of a container that look like a crash in its status, and are none."""

import asyncio

import pytest

from tests.harness.objects import deployment, pod
from tests.virtual import MANUAL, exited, reasons, running, virtual, waiting

BACK_OFF = waiting("CrashLoopBackOff", "back-off 40s")


async def looping(scene, last, build=deployment):
    obj = scene.apply(build, image=MANUAL)
    (sick,) = await scene.pods()
    scene.report(sick, BACK_OFF, restarts=3, last=last)
    return obj, sick


def fail_probe(scene, sick, probe, *, kills=True, age=0):
    scene.warn(sick, "Unhealthy", f"{probe} probe failed: statuscode: 500", container="app", age=age)
    if kills:
        said = f"Container app failed {probe.lower()} probe, will be restarted"
        scene.warn(sick, "Killing", said, type="Normal", container="app", age=age)


@pytest.mark.parametrize("build", [deployment, pod])
@pytest.mark.parametrize(("probe", "code"), [("Liveness", 0), ("Liveness", 1), ("Startup", 137)])
@virtual
async def test_a_kill_names_its_probe(scene, build, probe, code):
    obj, sick = await looping(scene, exited(code, after=30), build)
    fail_probe(scene, sick, probe)
    (blocker,) = (await scene.outcome("failed", obj, grace=60)).blocking
    assert blocker.reason == f"{probe}ProbeFailed"
    assert [cause.message for cause in blocker.causes] == [
        f"container app is killed because its {probe.lower()} probe fails: statuscode: 500"
    ]


@virtual
async def test_a_signal_after_a_failed_probe_is_a_kill_although_its_event_is_lost(scene):
    obj, sick = await looping(scene, exited(137, after=30))
    fail_probe(scene, sick, "Liveness", kills=False)
    assert reasons((await scene.outcome("timeout", obj, timeout=0)).blocking[0]) == ["LivenessProbeFailed"]


@pytest.mark.parametrize(
    ("ending", "failure"),
    [
        ({"code": 1}, {"kills": False}),
        ({"code": 1}, {"age": 300}),
        ({"code": 137, "reason": "OOMKilled"}, {"kills": False}),
    ],
    ids=["while-starting", "after-an-earlier-kill", "out-of-memory"],
)
@virtual
async def test_a_crash_beside_a_failing_probe_is_still_a_crash(scene, ending, failure):
    obj, sick = await looping(scene, exited(after=5, **ending))
    fail_probe(scene, sick, "Startup", **failure)
    (blocker,) = (await scene.outcome("failed", obj, grace=60)).blocking
    assert (blocker.reason, reasons(blocker)) == ("CrashLoopBackOff", ["CrashLoopBackOff", "Unhealthy"])


@pytest.mark.parametrize("build", [deployment, pod])
@virtual
async def test_a_failing_hook_is_one_cause_with_one_grace_period(scene, build):
    obj = scene.apply(build, image=MANUAL)
    (sick,) = await scene.pods()
    wait = await scene.follow(obj, grace=60)
    for restarts in range(4):
        last = exited(0)
        scene.warn(sick, "FailedPostStartHook", "PostStartHook failed", container="app")
        for state in (waiting("PostStartHookError", "hook failed - error: exited with 3"), BACK_OFF):
            scene.report(sick, state, restarts=restarts, last=last)
            await asyncio.sleep(10)
    report = await wait.ends("failed")
    assert (report.blocking[0].reason, report.elapsed // 10) == ("PostStartHookError", 6)
    assert {cause.message for event in wait.seen for cause in event.causes} == {
        "container app is killed because its postStart hook fails: exited with 3"
    }


@virtual
async def test_a_failing_hook_is_known_from_its_event_during_the_back_off(scene):
    obj, sick = await looping(scene, exited(0))
    scene.warn(sick, "FailedPostStartHook", "PostStartHook failed", container="app")
    assert reasons((await scene.outcome("timeout", obj, timeout=0)).blocking[0]) == ["PostStartHookError"]


@virtual
async def test_a_reboot_fails_nothing_and_shows_what_the_pod_waits_for(scene):
    setup = {"initContainers": [{"name": "setup", "image": MANUAL}]}
    web = scene.apply(deployment, image=MANUAL, pod=setup)
    (sick,) = await scene.pods()
    scene.warn(sick, "FailedMount", "before its first start", age=600)
    scene.report(sick, exited(0, ago=500), exited(255, after=500, reason="Unknown"))
    scene.warn(sick, "FailedCreatePodSandBox", "the network is not up")
    wait = await scene.follow(web, grace=60)
    await asyncio.sleep(200)
    assert reasons(wait.seen[-1]) == ["ContainerLost", "FailedCreatePodSandBox"]
    scene.report(sick, exited(0), running(), ready=True)
    await wait.ends("ready")
