"""A selection also finds the dead pods that their owners leave behind."""

import asyncio

import pytest

from tests.harness.objects import deployment, job, pod
from tests.virtual import CRASH, HOLD, MANUAL, exited, virtual


@pytest.mark.parametrize("target", ["all", "pods"])
@virtual
async def test_a_replaced_pod_fails_no_selection(scene, target):
    await scene.healthy(deployment, replicas=2)
    scene.kubelet.evict((await scene.pods())[0])
    report = await scene.outcome("ready", target, selector="app=web")
    assert sum(result.object.kind == "Pod" for result in report.objects) == 2


@virtual
async def test_a_pod_that_dies_during_the_wait_fails_no_selection(scene):
    scene.apply(deployment, image=HOLD)
    wait = await scene.follow("pods", selector="app=web")
    await asyncio.sleep(5)
    scene.kubelet.evict((await scene.pods())[0])
    await asyncio.sleep(5)
    assert not wait.done
    scene.kubelet.release(scene.namespace)
    await wait.ends("ready")


@virtual
async def test_a_dead_pod_fails_a_wait_that_names_it(scene):
    await scene.healthy(deployment)
    (dead,) = await scene.pods()
    scene.kubelet.evict(dead)
    await scene.outcome("failed", f"pod/{dead['metadata']['name']}")


@virtual
async def test_a_dead_pod_with_no_owner_fails_a_selection(scene):
    scene.kubelet.evict(scene.apply(pod, labels={"app": "web"}))
    await scene.outcome("failed", "all", selector="app=web")


@pytest.mark.parametrize("target", ["all", "pods"])
@virtual
async def test_a_failed_attempt_that_its_job_made_good_fails_no_selection(scene, target):
    scene.apply(job, image=MANUAL)
    await asyncio.sleep(5)
    scene.report((await scene.pods())[0], exited(1))
    scene.report((await scene.pods(2))[1], exited(0))
    await scene.outcome("ready", target, selector="app=web")


@pytest.mark.parametrize("target", ["all", "pods"])
@virtual
async def test_the_last_attempt_of_a_job_fails_a_selection(scene, target):
    scene.apply(job, image=CRASH, backoffLimit=1)
    await scene.outcome("failed", target, selector="app=web")


@virtual
async def test_a_job_in_the_selection_speaks_for_its_failed_pods(scene):
    scene.apply(job, image=MANUAL)
    wait = await scene.follow("all", selector="app=web")
    await asyncio.sleep(5)
    controllers = scene.api.controllers.pop(0)  # the Job's back-off
    scene.report((await scene.pods())[0], exited(1))
    await asyncio.sleep(10)
    scene.api.controllers.append(controllers)
    scene.api.reconcile()
    scene.report((await scene.pods(2))[1], exited(0))
    await wait.ends("ready")


@virtual
async def test_a_job_outside_the_selection_hides_no_failure(scene):
    scene.apply(job, image=CRASH, backoffLimit=0, labels={"app": "other"})
    await scene.outcome("failed", "all", selector="app=web")
