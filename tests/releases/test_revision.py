"""--revision, on statuses that are written after Flux's and Argo CD's API types."""

import asyncio

import pytest

from rollout_watch import AccessDenied, InputError
from rollout_watch.rules.gitops import inventory, names_revision
from tests.harness.objects import configmap, custom, deployment
from tests.virtual import FIXED, GOOD, MISSING, virtual

OLD, MINE, NEXT = "a" * 40, "b" * 40, "c" * 40
WEB = {"id": "a_web_apps_Deployment", "v": "v1"}


def write(scene, api_version, kind, status, **spec):
    obj = scene.api.apply(custom(api_version, kind, "shop", scene.namespace, spec=spec))
    return scene.api.replace_status({**obj, "status": status})


def conditions(failure=None, stalled=False):
    ready = {
        "type": "Ready",
        "status": str(not failure),
        "reason": failure or "Succeeded",
        "message": "it says",
    }
    return [ready, *[{"type": "Stalled", "status": "True", "reason": "RetriesExceeded"}] * stalled]


def kustomization(scene, applied, attempted=None, failure=None, entries=(WEB,), **spec):
    status = {
        "lastAppliedRevision": f"main@sha1:{applied}",
        "lastAttemptedRevision": f"main@sha1:{attempted or applied}",
        "conditions": conditions(failure),
        "inventory": {"entries": list(entries)},
    }
    return write(scene, "kustomize.toolkit.fluxcd.io/v1", "Kustomization", status, **spec)


def application(scene, revisions, sync="Synced", operation=None, **spec):
    web = {"group": "apps", "version": "v1", "kind": "Deployment", "namespace": "a", "name": "web"}
    status = {
        "health": {"status": "Healthy"},
        "sync": {"status": sync, "revisions": revisions},
        "operationState": operation or {},
        "resources": [
            web,
            web | {"name": "hook", "hook": True},
            web | {"name": "old", "requiresPruning": True},
        ],
    }
    return write(scene, "argoproj.io/v1", "Application", status, **spec)


@pytest.mark.parametrize(
    ("wanted", "revision", "is_named"),
    [
        ("bbbbbbb", f"main@sha1:{MINE}", True),
        ("BBBBBBB", MINE, True),
        (MINE, f"main/{MINE}", True),
        (f"sha1:{MINE}", f"main@sha1:{MINE}", True),
        ("v1.2", f"refs/tags/v1.2@sha1:{MINE}", True),
        ("1.2.3", "1.2.3+0123456789ab", True),
        ("b", MINE, False),
        ("1.2.3", "1.2.30", False),
        ("1234", "12345", False),
        ("v1.2", f"v1.2.1@sha1:{MINE}", False),
        ("bbbbbbb", f"bbbbbbb-fix@sha1:{OLD}", False),
    ],
)
def test_how_a_revision_may_be_named(wanted, revision, is_named):
    assert names_revision(wanted, (revision,)) is is_named


@virtual
async def test_too_short_a_start_of_a_commit_is_said_to_be(scene):
    report = await scene.outcome("timeout", kustomization(scene, MINE), revision="bbb", timeout=5)
    assert report.blocking[0].hint == "if bbb is the start of a commit, give at least 4 characters"


def test_inventory_ids():
    ids = ["_system__view_rbac.authorization.k8s.io_ClusterRole", "a_web__Service"]
    found = inventory({"status": {"inventory": {"entries": [{"id": each, "v": "v1"} for each in ids]}}})
    assert [(kind.api_version, kind.kind, *key) for kind, *key in found] == [
        ("rbac.authorization.k8s.io/v1", "ClusterRole", "", "system:view"),
        ("v1", "Service", "a", "web"),
    ]


@pytest.mark.parametrize("sync", [kustomization, lambda scene, commit: application(scene, ["1.0.0", commit])])
@pytest.mark.parametrize(("image", "outcome"), [(FIXED, "ready"), (MISSING, "failed")])
@virtual
async def test_it_waits_for_the_revision_and_then_for_its_objects(scene, sync, image, outcome):
    scene.apply(deployment, image=MISSING + "-old")
    wait = await scene.follow(sync(scene, OLD), revision="bbbbbbb", grace=10)
    await asyncio.sleep(100)
    assert (wait.done, wait.seen[-1].reason) == (False, "OtherRevision")
    scene.apply(deployment, image=image)
    sync(scene, MINE)
    report = await wait.ends(outcome)
    assert [each.object.name for each in report.objects] == ["shop", "web"]
    assert all(each.causes for each in report.blocking)


@pytest.mark.parametrize(
    ("attempted", "failure", "outcome", "seconds"),
    [
        (MINE, "BuildFailed", "failed", 0),
        (MINE, "HealthCheckFailed", "failed", 0),
        (MINE, "ReconciliationFailed", "failed", 60),
        (MINE, "DependencyNotReady", "timeout", 200),
        (NEXT, "BuildFailed", "timeout", 200),
    ],
)
@virtual
async def test_a_failed_attempt(scene, attempted, failure, outcome, seconds):
    scene.apply(deployment, image=MISSING)
    sync = kustomization(scene, OLD, attempted, failure)
    report = await scene.outcome(outcome, sync, revision=MINE, grace=60, timeout=200)
    assert seconds <= report.elapsed < seconds + 4
    assert "it says" in report.blocking[0].message
    assert any(each.causes for each in report.blocking) is (failure == "HealthCheckFailed")


@virtual
async def test_a_helm_release(scene):
    def helm_release(deployed, attempted, **trouble):
        history = [{"chartVersion": deployed, "status": "deployed"}]
        status = {"history": history, "lastAttemptedRevision": attempted, "conditions": conditions(**trouble)}
        return write(scene, "helm.toolkit.fluxcd.io/v1", "HelmRelease", status)

    stalled = helm_release("1.0.0", "1.1.0", failure="UpgradeFailed", stalled=True)
    await scene.outcome("failed", stalled, revision="1.1.0")
    wait = await scene.follow(stalled, revision="1.2.0")
    await asyncio.sleep(30)
    scene.api.patch(stalled, {"spec": {"chart": {"spec": {"version": "1.2.0"}}}})
    helm_release("1.2.0", "1.2.0")
    assert ["lists no inventory" in note for note in (await wait.ends("ready")).notes] == [True]


@virtual
async def test_a_source(scene):
    status = {"artifact": {"revision": f"v1@sha1:{MINE}"}, "conditions": conditions()}
    source = write(scene, "source.toolkit.fluxcd.io/v1", "GitRepository", status)
    assert not (await scene.outcome("ready", source, revision="v1")).notes
    await scene.outcome("timeout", source, revision="v2", timeout=0)


@virtual
async def test_argo_has_only_compared_or_has_failed(scene):
    scene.apply(deployment)
    await scene.outcome(
        "timeout", application(scene, [MINE], "OutOfSync"), revision=MINE, timeout=100, grace=5
    )
    for commit, outcome in (OLD, "timeout"), (MINE, "failed"):
        operation = {"phase": "Failed", "message": "denied", "syncResult": {"revisions": [commit]}}
        app = application(scene, [MINE], "OutOfSync", operation)
        await scene.outcome(outcome, app, revision=MINE, timeout=100, grace=5)


@pytest.mark.parametrize(
    ("last", "pin", "outcome"),
    [(OLD, False, "superseded"), (NEXT, False, "ready"), (NEXT, True, "superseded")],
)
@virtual
async def test_another_revision_after_mine(scene, last, pin, outcome):
    scene.apply(deployment)
    wait = await scene.follow(kustomization(scene, OLD), revision=MINE, pin=pin)
    await asyncio.sleep(10)
    kustomization(scene, MINE, entries=[WEB, {"id": "a_absent__ConfigMap", "v": "v1"}])
    await asyncio.sleep(10)
    kustomization(scene, last)
    report = await wait.ends(outcome)
    assert outcome != "ready" or "another revision" in report.notes[0]


@virtual
async def test_inventories_that_are_empty_elsewhere_or_hold_their_owner(scene):
    await scene.outcome("ready", kustomization(scene, MINE, entries=[]), revision=MINE)
    itself = {"id": "a_shop_kustomize.toolkit.fluxcd.io_Kustomization", "v": "v1"}
    assert (
        len(
            (
                await scene.outcome("ready", kustomization(scene, MINE, entries=[itself]), revision=MINE)
            ).objects
        )
        == 1
    )
    unknown = kustomization(scene, MINE, entries=[{"id": "a_w_example.com_Widget", "v": "v1"}])
    assert (await scene.outcome("timeout", unknown, revision=MINE, timeout=9)).blocking[
        0
    ].reason == "KindNotInstalled"
    remote = [
        kustomization(scene, MINE, kubeConfig={"secretRef": {"name": "edge"}}),
        application(scene, [MINE], destination={"server": "https://edge.example.com"}),
    ]
    for each in remote:
        assert "another cluster" in (await scene.outcome("ready", each, revision=MINE)).notes[0]


@virtual
async def test_a_forbidden_inventory(scene):
    scene.apply(deployment), scene.apply(configmap)
    sync = kustomization(scene, MINE, entries=[WEB, {"id": "a_web__ConfigMap", "v": "v1"}])
    scene.server.denied.add("configmaps")
    assert "configmaps cannot be read" in (await scene.outcome("ready", sync, revision=MINE)).notes[0]
    with pytest.raises(AccessDenied, match="configmaps"):
        await scene.outcome("error", sync, revision=MINE, strict=True)
    scene.server.denied.add("deployments")
    with pytest.raises(AccessDenied, match="deployments"):
        await scene.outcome("error", sync, revision=MINE)


@virtual
async def test_a_revision_that_no_target_could_have(scene):
    with pytest.raises(InputError, match="--revision needs"):
        await scene.outcome("error", scene.apply(deployment), revision=MINE)


@pytest.mark.parametrize(("image", "outcome"), [(GOOD, "superseded"), (FIXED, "ready")])
@virtual
async def test_workloads_are_followed_across_a_change_of_the_inventory(scene, image, outcome):
    scene.apply(deployment, image=GOOD)
    scene.apply(deployment, image=MISSING)
    wait = await scene.follow(kustomization(scene, MINE), revision=MINE)
    await asyncio.sleep(5)
    scene.apply(configmap, "settings")
    kustomization(scene, NEXT, entries=(WEB, {"id": "a_settings__ConfigMap", "v": "v1"}))
    scene.apply(deployment, image=image)
    await wait.ends(outcome)
