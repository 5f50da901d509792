"""Claims that wait for their first consumer."""

import json
import secrets
from functools import partial

import pytest

from tests.diagnosis.support import run
from tests.harness.objects import custom
from tests.harness.rbac import rule
from tests.virtual import real, virtual


def claim(scene, mode):
    name = f"class-{secrets.token_hex(4)}"
    details = {"provisioner": "example.com/disk", "volumeBindingMode": mode}
    scene.api.create(custom("storage.k8s.io/v1", "StorageClass", name, **details))
    size = {"requests": {"storage": "1Gi"}}
    spec = {"accessModes": ["ReadWriteOnce"], "storageClassName": name, "resources": size}
    return scene.apply(
        partial(custom, "v1", "PersistentVolumeClaim"), "data", spec=spec, status={"phase": "Pending"}
    )


@pytest.mark.parametrize("options", [{}, {"timeout": 0, "diagnose": False}], ids=["wait", "one-look"])
@virtual
async def test_an_unused_claim_is_assumed_ready(scene, options):
    wait = await scene.follow(claim(scene, "WaitForFirstConsumer"), **options)
    (result,) = (await wait.ends("ready")).objects
    assert (result.reason, result.assumed) == ("WaitForFirstConsumer", True)


@real
async def test_status_passes_an_unused_claim(scene):
    claim(scene, "WaitForFirstConsumer")
    assert (await run(scene, "status", "pvc/data")).code == 0


@virtual
async def test_a_claim_that_binds_at_once_is_not_excused(scene):
    (blocker,) = (await scene.outcome("timeout", claim(scene, "Immediate"), timeout=0)).blocking
    assert "--assume-ready" not in blocker.hint


@real
async def test_without_storage_classes_the_hint_offers_assume_ready(scene):
    claim(scene, "WaitForFirstConsumer")
    user = scene.cluster.user(scene.namespace, [rule("persistentvolumeclaims,events")])
    result = await run(scene, "status", "pvc/data", kubeconfig=user.kubeconfig)
    assert result.code == 3
    assert "--assume-ready pvc" in result.summary["blocking"][0]["hint"]
    (note,) = result.stderr.splitlines()
    assert json.loads(note)["forbidden"] == "storageclasses.storage.k8s.io"
