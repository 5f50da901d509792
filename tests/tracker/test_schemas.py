"""Kinds whose schema leaves no room for a status."""

import asyncio

import pytest

from rollout_watch.kube.failures import ApiError, TransportError
from rollout_watch.rules.schema import room_for_status
from tests.harness import objects, until
from tests.harness.command import run
from tests.harness.rbac import rule
from tests.virtual import virtual

EMPTY = {"type": "object"}
OPEN = {**EMPTY, "x-kubernetes-preserve-unknown-fields": True}


def holding(**fields):
    return {**EMPTY, "properties": fields}


SCHEMAS = {
    "Empty": holding(spec=OPEN, status=EMPTY),
    "Absent": holding(spec=OPEN),
    "Hollow": holding(status=holding(detail=EMPTY)),
    "Closed": {**OPEN, **holding(status=EMPTY)},
    "Named": holding(status=holding(phase={"type": "string"})),
    "Mapped": holding(status={**EMPTY, "additionalProperties": {"type": "string"}}),
    "Open": holding(status=OPEN),
    "Loose": {**OPEN, **holding(spec=OPEN)},
}


def create(cluster, namespace, kind, schema):
    group = f"{namespace}.example.com"
    cluster.api.install_crd(group, kind, schema=schema)
    return cluster.api.create(objects.custom(f"{group}/v1", kind, "x", namespace))


def test_there_is_room_exactly_where_the_server_keeps_a_status(cluster, namespace):
    kept = {}
    # The server delays the first writes to each new kind.
    for kind, schema in SCHEMAS.items():
        cluster.api.apply(objects.crd(f"{namespace}.example.com", kind, schema=schema))
    for kind, schema in SCHEMAS.items():
        obj = cluster.api.patch_status(create(cluster, namespace, kind, schema), {"phase": "Ready"})
        kept[kind] = bool(obj.get("status"))

    def published():
        room = room_for_status(cluster.api.request("GET", f"/openapi/v3/apis/{obj['apiVersion']}"))
        return room.keys() >= kept.keys() and {kind: room[kind] for kind in kept}

    assert until(published) == kept
    assert sum(kept.values()) == 4


@pytest.mark.parametrize("command", [("status",), ("wait", "--timeout", "0")], ids=" ".join)
def test_one_look_reads_the_schema_with_no_extra_rights(cluster, namespace, command):
    group = create(cluster, namespace, "Output", SCHEMAS["Empty"])["apiVersion"].partition("/")[0]
    kubeconfig = cluster.user(namespace, [rule(f"outputs.{group}")]).kubeconfig
    result = run(*command, f"outputs.{group}/x", "-o", "json", kubeconfig=kubeconfig)
    assert result.code == 0
    assert [each["assumed"] for each in result.events if each.get("status") == "Current"] == [True]


async def test_a_crd_that_gains_or_loses_room_for_a_status_is_followed(cluster, namespace, seen):
    output = create(cluster, namespace, "Output", SCHEMAS["Empty"])
    seen.wait([output, objects.custom(output["apiVersion"], "Output", "never", namespace)])
    await seen.until("x", status="Current")
    for schema, reason in (("Named", "NoStatus"), ("Empty", "Exists")):
        group = f"{namespace}.example.com"
        await asyncio.to_thread(cluster.api.install_crd, group, "Output", schema=SCHEMAS[schema])
        await seen.until("x", reason=reason)


def custom(scene, kind="Output", name="x", group="example.com", **fields):
    return scene.api.apply(objects.custom(f"{group}/v1", kind, name, "a", **fields))


@virtual
async def test_the_kinds_of_a_group_share_one_request(scene):
    scene.server.kinds.statusless |= {"Output", "Flow"}
    made = [custom(scene, kind, f"x{number}") for kind in ("Output", "Flow") for number in range(20)]
    assert (await (await scene.tracker()).wait_all(made)).outcome == "ready"
    assert len(scene.server.seen("schema")) == 1


@pytest.mark.parametrize(
    ("group", "spec"), [("example.com", {"suspend": True}), ("eventing.knative.dev", {})]
)
@virtual
async def test_a_paused_object_and_a_kind_of_the_catalog_pass_too(scene, group, spec):
    scene.server.kinds.statusless.add("Output")
    await (await scene.follow(custom(scene, group=group, spec=spec))).ends("ready")


@virtual
async def test_no_schema_is_read_for_a_built_in_kind_or_an_object_with_a_status(scene):
    scene.api.controllers.clear()
    output = scene.api.patch_status(custom(scene), {"phase": "Pending"})
    web = scene.api.apply(objects.deployment("web", "a"))
    await (await scene.follow(output, also=[web], timeout=60)).ends("timeout")
    assert not scene.server.seen("schema")


@virtual
async def test_a_kind_with_room_is_asked_about_once_and_waited_for(scene):
    await (await scene.follow(custom(scene), timeout=900)).ends("timeout")
    assert len(scene.server.seen("schema")) == 1


@pytest.mark.parametrize(
    "error", [ApiError(403, "Forbidden"), ApiError(404, "NotFound"), TransportError("reset")], ids=str
)
@virtual
async def test_a_schema_that_cannot_be_read_proves_nothing_until_it_can(scene, error):
    scene.server.kinds.statusless.add("Output")
    scene.server.broken["schema"] = error, 0
    report = await (await scene.follow(custom(scene), timeout=10)).ends("timeout")
    assert report.blocking[0].reason == "NoStatus"
    wait = await scene.follow(custom(scene), timeout=300)
    await asyncio.sleep(10)
    scene.server.broken.clear()
    await wait.ends("ready")


@virtual
async def test_a_change_of_schema_that_went_unnoticed_is_found_later(scene):
    scene.server.kinds.statusless.add("Output")
    wait = await scene.follow(custom(scene), stable_for=400, timeout=600)
    await asyncio.sleep(10)
    scene.server.kinds.statusless.clear()
    assert (await wait.ends("timeout")).blocking[0].reason == "NoStatus"


@virtual
async def test_the_schema_is_read_again_after_an_outage(scene):
    scene.server.kinds.statusless.add("Output")
    wait = await scene.follow(custom(scene), stable_for=100, timeout=200)
    await asyncio.sleep(10)
    scene.server.outage(5)
    scene.server.kinds.statusless.clear()
    assert (await wait.ends("timeout")).blocking[0].reason == "NoStatus"
