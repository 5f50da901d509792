"""What the library's keywords mean."""

from datetime import timedelta

import pytest

from rollout_watch import (
    AccessDenied,
    InputError,
    RolloutFailed,
    RolloutTimeout,
    Rules,
    Status,
    StatusEvent,
    SummaryEvent,
    Tracker,
    Verdict,
    evaluate,
)
from tests.harness import objects


@pytest.fixture
async def wait_all(kubeconfig):
    async def run(*objs, **keywords):
        async with Tracker(kubeconfig=kubeconfig, context="throwaway") as tracker:
            try:
                return await tracker.wait_all(*objs, **keywords)
            except (RolloutFailed, RolloutTimeout) as error:
                assert isinstance(error, RolloutFailed) == (error.report.outcome == "failed")
                return error.report

    return run


@pytest.mark.parametrize(
    ("objs", "keywords", "outcome", "counts"),
    [
        (["deploy/idle", "thing/bare"], {}, "ready", {"Current": 2}),
        ("job/done", {}, "failed", {"Failed": 1}),
        ("deploy/absent", {"timeout": 0}, "timeout", {"NotFound": 1}),
        ("deploy/absent", {"timeout": timedelta(seconds=0.1)}, "timeout", {"NotFound": 1}),
        ("deploy/idle", {"timeout": None}, "ready", {"Current": 1}),
        ("deploy/idle", {"timeout": "0s", "namespace": "default"}, "timeout", {"NotFound": 1}),
        ("deploy", {"selector": "app=idle"}, "ready", {"Current": 1}),
        (
            "thing",
            {"select_all": True, "all_namespaces": True, "namespace": "default"},
            "ready",
            {"Current": 1},
        ),
        ("deploy/absent", {"for_": "delete"}, "ready", {"NotFound": 1}),
        ("deploy/idle", {"for_": "condition=Available"}, "ready", {"Current": 1}),
        ("deploy/broken", {"grace": 0}, "failed", {"Failed": 1}),
        ("deploy/broken", {"grace": 0, "diagnose": False, "timeout": 0.5}, "timeout", {"InProgress": 1}),
        ("deploy/broken", {"assume_ready": "deploy"}, "ready", {"Current": 1}),
    ],
)
async def test_a_wait(wait_all, objs, keywords, outcome, counts):
    report = await wait_all(objs, **keywords)
    assert (report.outcome, report.counts) == (outcome, counts)


async def test_a_report_has_every_object_and_its_blockers_with_failures_first(wait_all, shop):
    targets = ["deploy/absent", objects.deployment("idle", shop), "job/done"]
    report = await wait_all(targets, fail_fast=False, timeout=1)
    assert {each.object.name: each.elapsed is None for each in report.objects} == {
        "absent": True,
        "idle": False,
        "done": True,
    }
    assert [(each.object.name, each.status) for each in report.blocking] == [
        ("done", Status.FAILED),
        ("absent", Status.NOT_FOUND),
    ]
    assert report.elapsed >= 0.9


async def test_strict_and_stable_for(wait_all):
    assert (await wait_all("thing/bare", strict=True, timeout=0)).outcome == "timeout"
    assert (await wait_all("deploy/idle", stable_for=0.3)).elapsed >= 0.3


async def test_rules_of_the_tracker_and_of_one_wait(kubeconfig):
    failing, passing = Rules(), Rules()
    failing.register(
        "apps", "Deployment", lambda obj: Verdict(Status.FAILED, "Mine", obj["metadata"]["name"])
    )
    passing.register("apps", "Deployment", lambda obj: True)
    async with Tracker(kubeconfig=kubeconfig, rules=failing) as tracker:
        with pytest.raises(RolloutFailed) as raised:
            await tracker.wait_all("deploy/idle")
        assert (await tracker.wait_all("deploy/idle", rules=passing)).outcome == "ready"
    (blocker,) = raised.value.report.blocking
    assert (blocker.reason, blocker.message) == ("Mine", "idle")
    assert evaluate(objects.deployment("web", "shop"), rules=failing).message == "web"
    assert failing.describe()[0][:4] == ("apps", "Deployment", "apps/Deployment", "python")


async def test_events_end_with_the_summary(kubeconfig):
    async with Tracker(kubeconfig=kubeconfig) as tracker, tracker.events() as events:
        report = await tracker.wait_all("deploy/idle")
        seen = [await anext(events)]
        while not isinstance(seen[-1], SummaryEvent):
            seen.append(await anext(events))
    statuses = [
        (each.object.name, each.status, each.previous) for each in seen if isinstance(each, StatusEvent)
    ]
    assert statuses == [("idle", "Current", None)]
    assert (seen[-1].outcome, seen[-1].message) == ("ready", report.message)


async def test_errors_arrive_bare(kubeconfig):
    with pytest.raises(InputError):
        async with Tracker(kubeconfig=kubeconfig) as tracker:
            await tracker.wait_all("nosuchtype/web")
    with pytest.raises(AccessDenied):
        async with Tracker(kubeconfig=kubeconfig, as_user="nobody") as tracker:
            await tracker.wait_all("deploy/idle")
    async with Tracker(kubeconfig=kubeconfig, as_user="nobody", as_groups=["system:masters"]) as tracker:
        assert (await tracker.wait_all("deploy/idle")).outcome == "ready"
