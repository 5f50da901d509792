import asyncio
from functools import partial

from tests.harness import command, pods
from tests.harness.objects import custom
from tests.virtual import CRASH

UNREADY = {"conditions": [{"type": "Ready", "status": "False"}]}
KEEP = {"metadata": {"finalizers": ["example.com/keep"]}}
fleet = partial(custom, "example.com/v1", "Fleet")


def is_backing_off(pod):
    return any("BackOff" in s["state"].get("waiting", {}).get("reason", "") for s in pods.statuses(pod))


async def broken(scene, build, count=1, **options):
    obj = scene.apply(build, image=CRASH, **options)
    await scene.pods(count, is_backing_off)
    return obj


async def survives(scene, obj, **options):
    """The object after a wait that is long enough for a symptom to fail it."""
    wait = await scene.follow(obj, grace=0.1, timeout=2.5, **options)
    (blocker,) = (await wait.ends("timeout")).blocking
    assert "Failed" not in [event.status for event in wait.seen]
    return blocker


def changed_fleet(scene, **status):
    scene.apply(fleet, spec={"version": 1})
    obj = scene.apply(fleet, spec={"version": 2})
    return scene.api.patch_status(obj, {**UNREADY, "observedGeneration": 2, **status})


async def run(scene, *args, kubeconfig=None):
    arguments = (*args, "-n", scene.namespace, "-o", "json")
    return await asyncio.to_thread(command.run, *arguments, kubeconfig=kubeconfig or scene.kubeconfig)
