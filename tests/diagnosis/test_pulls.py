"""The status keeps a pull's error while the next pull runs. Only a Normal Event tells them apart."""

import asyncio

import pytest

from tests.harness.objects import deployment, pod
from tests.virtual import CRASH, MANUAL, MISSING, reasons, running, virtual, waiting


def fail_pull(scene, sick):
    scene.report(sick, waiting("ErrImagePull", "503 Service Unavailable"))
    scene.warn(sick, "Failed", f'Failed to pull image "{MANUAL}": 503 Service Unavailable', container="app")


def start_pull(scene, sick, container="app"):
    scene.warn(sick, "Pulling", f'Pulling image "{MANUAL}"', type="Normal", container=container)


async def first_error(scene, build=deployment):
    obj = scene.apply(build, image=MANUAL)
    (sick,) = await scene.pods()
    start_pull(scene, sick)
    fail_pull(scene, sick)
    return obj, sick


def event_watches(scene):
    return sorted(w.route.query["fieldSelector"] for w in scene.server.watches if w.route.plural == "events")


@pytest.mark.parametrize("build", [deployment, pod])
@virtual
async def test_a_slow_pull_after_a_passing_error_passes(scene, build):
    obj, sick = await first_error(scene, build)
    wait = await scene.follow(obj, grace=60)
    await asyncio.sleep(15)
    start_pull(scene, sick)
    await asyncio.sleep(300)
    assert [cause.message for cause in wait.seen[-1].causes] == [
        f"cannot pull {MANUAL}: 503 Service Unavailable; another pull is under way"
    ]
    scene.report(sick, running(), ready=True)
    await wait.ends("ready")


@pytest.mark.parametrize("build", [deployment, pod])
@virtual
async def test_a_slow_pull_that_fails_too_is_fatal_at_once(scene, build):
    obj, sick = await first_error(scene, build)
    wait = await scene.follow(obj, grace=60)
    await asyncio.sleep(15)
    start_pull(scene, sick)
    await asyncio.sleep(100)
    fail_pull(scene, sick)
    assert 115 <= (await wait.ends("failed")).elapsed < 117


@virtual
async def test_a_pull_that_began_before_the_wait_counts_even_with_no_grace(scene):
    obj, sick = await first_error(scene)
    await asyncio.sleep(15)
    start_pull(scene, sick)
    (blocker,) = (await scene.outcome("timeout", obj, grace=0, timeout=60)).blocking
    assert reasons(blocker) == ["ImagePullBackOff"]


@virtual
async def test_the_pull_of_another_container_excuses_nothing(scene):
    obj, sick = await first_error(scene)
    await asyncio.sleep(15)
    start_pull(scene, sick, container="proxy")
    await scene.outcome("failed", obj, grace=60, timeout=70)


@virtual
async def test_pulls_are_watched_only_while_one_has_failed(scene):
    obj, sick = await first_error(scene)
    wait = await scene.follow(obj)
    await asyncio.sleep(5)
    assert event_watches(scene) == ["involvedObject.kind=Pod,reason=Pulling", "type=Warning"]
    scene.report(sick, running())
    await asyncio.sleep(60)
    assert event_watches(scene) == ["type=Warning"]
    assert not wait.done


@virtual
async def test_a_crash_asks_for_warnings_alone(scene):
    await scene.outcome("failed", scene.apply(deployment, image=CRASH), grace=60)
    assert {r.route.query["fieldSelector"] for r in scene.server.seen(plural="events")} == {"type=Warning"}


@virtual
async def test_one_of_two_containers_with_the_same_image_may_get_it(scene):
    containers = [{"name": name, "image": MANUAL} for name in ("app", "worker")]
    web = scene.apply(deployment, image=MANUAL, pod={"containers": containers})
    (target,) = await scene.pods()
    scene.report(target, *[waiting("ErrImagePull", "rpc error: not found")] * 2)
    wait = await scene.follow(web, grace=30)
    await wait.cause("ImagePullBackOff")
    scene.report(target, running(), waiting("ImagePullBackOff", f'Back-off pulling image "{MANUAL}"'))
    assert "not found" in (await wait.ends("failed")).blocking[0].causes[0].message


@virtual
async def test_a_long_pull_is_known_to_a_wait_that_starts_beside_another(scene):
    obj, sick = await first_error(scene)
    await scene.follow(scene.apply(deployment, "other", image=MISSING))
    await asyncio.sleep(15)
    start_pull(scene, sick)
    await asyncio.sleep(150)
    await scene.outcome("timeout", obj, timeout=200, grace=60)
