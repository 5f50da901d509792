"""A wait follows a newer rollout, and says so."""

import asyncio

from tests.harness import command
from tests.harness.objects import deployment
from tests.virtual import (
    FIXED,
    HOLD,
    real,
    virtual,
)


@real
async def test_the_command_notes_a_newer_rollout_once(scene):
    scene.apply(deployment, image=HOLD)
    arguments = ("wait", "deploy/web", "-n", scene.namespace, "-o", "json")
    with command.start(*arguments, kubeconfig=scene.kubeconfig) as process:
        await asyncio.to_thread(process.until, type="status")
        scene.apply(deployment, image=FIXED)
        result = await asyncio.to_thread(process.finish)
    (note,) = result.summary["notes"]
    assert (result.code, result.stderr.count(note)) == (0, 1)
    assert "a newer rollout of Deployment" in note


@virtual
async def test_scaling_is_no_rollout(scene):
    wait = await scene.follow(scene.apply(deployment, image=HOLD))
    await wait.until(bool)
    scene.apply(deployment, replicas=2, image=HOLD)
    await wait.until(lambda event: event.object.generation == 2)
    scene.kubelet.release(scene.namespace)
    assert (await wait.ends("ready")).notes == ()
