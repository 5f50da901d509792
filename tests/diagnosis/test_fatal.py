"""Each fatal symptom fails after the grace period, unless it clears."""

import asyncio

import pytest

from tests.harness.objects import configmap, daemonset, deployment, job, pod, secret, statefulset
from tests.virtual import (
    CRASH,
    MISSING,
    OOM,
    virtual,
)

CRASHING = "keeps crashing with exit code 1: fatal: cannot connect to the database"
FROM_CONFIGMAP = {"envFrom": [{"configMapRef": {"name": "settings"}}]}
FROM_SECRET = {"env": [{"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "settings", "key": "key"}}}]}
INIT = {"name": "setup", "image": CRASH}
NOT_CREATED = "container app cannot be created: "

SYMPTOMS = [
    ({"image": MISSING}, "ImagePullBackOff", f"cannot pull {MISSING}: not found"),
    ({"image": CRASH}, "CrashLoopBackOff", f"container app {CRASHING}"),
    ({"image": OOM}, "CrashLoopBackOff", "container app keeps crashing with exit code 137 (OOMKilled)"),
    ({"pod": {"initContainers": [INIT]}}, "CrashLoopBackOff", f"init container setup {CRASHING}"),
    (
        {"pod": {"initContainers": [{**INIT, "restartPolicy": "Always"}]}},
        "CrashLoopBackOff",
        f"sidecar setup {CRASHING}",
    ),
    (
        {"container": FROM_CONFIGMAP},
        "CreateContainerConfigError",
        NOT_CREATED + 'configmap "settings" not found',
    ),
    ({"container": FROM_SECRET}, "CreateContainerConfigError", NOT_CREATED + 'secret "settings" not found'),
]
FATAL = dict(zip(["pull", "crash", "oom", "init", "sidecar", "configmap", "secret"], SYMPTOMS, strict=True))
OWNERS = [(statefulset, "pull"), (daemonset, "pull"), (job, "pull"), (pod, "pull"), (pod, "crash")]


@pytest.mark.parametrize(("build", "symptom"), [*((deployment, symptom) for symptom in FATAL), *OWNERS])
@virtual
async def test_a_symptom_that_outlasts_the_grace_period_fails(scene, build, symptom):
    options, reason, message = FATAL[symptom]
    report = await scene.outcome("failed", scene.apply(build, **options), grace=60)
    (blocker,) = report.blocking
    assert (blocker.reason, [cause.message for cause in blocker.causes]) == (reason, [message])
    assert "outlasted the grace period of 1m" in blocker.message
    assert 60 <= report.elapsed < 63


@pytest.mark.parametrize("symptom", FATAL)
@virtual
async def test_a_symptom_that_clears_in_time_passes(scene, symptom):
    options, reason, _ = FATAL[symptom]
    wait = await scene.follow(scene.apply(deployment, replicas=2, **options), grace=60)
    await wait.cause(reason, 2)
    await asyncio.sleep(50)
    scene.kubelet.heal(scene.namespace)
    scene.apply(configmap, "settings")
    scene.apply(secret, "settings", data={"key": "value"})
    assert (await wait.ends("ready")).objects[0].causes == ()
