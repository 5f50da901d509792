import pytest

from rollout_watch.rules import Context, evaluate, parse_expression
from tests.rules.support import FIELD, OBJECTS, WRITTEN, build, cached, rule_for

ACCEPTED = {
    "ready": {"Current"},
    "waiting": {"InProgress"},
    "failed": {"Failed"},
    "unready": {"InProgress", "Failed", "Terminating"},
    "unfailed": {"Current", "InProgress"},
}


@pytest.mark.parametrize(
    ("obj", "expected", "says"), [pytest.param(*case[1:], id=case[0]) for case in WRITTEN]
)
def test_written_case(obj, expected, says):
    verdict = evaluate(obj)
    status, *words = expected.split()
    flags = {f"+{flag}" for flag in ("assumed", "failing", "final") if getattr(verdict, flag)}
    assert verdict.status == status, verdict
    assert set(words) - {verdict.reason} == flags, verdict
    assert says in " ".join([verdict.message, *(cause.message for cause in verdict.causes)])


@pytest.mark.parametrize("case", FIELD, ids=lambda case: case["id"])
def test_field_case(case):
    assert evaluate(case["object"]).status in ACCEPTED[case["expect"]], case["why"]


@pytest.mark.parametrize(
    ("name", "fields", "weak"),
    [
        ("example.com/Widget", {"status": {"url": "x"}}, True),
        ("example.com/Widget", {"status": {"phase": "Running"}}, True),
        ("example.com/Widget", {"status": {"parts": [{"state": "Running"}]}}, True),
        ("example.com/Widget", {"status": {"deployed": True}}, True),
        ("example.com/Widget", {"conditions": "JobCreated=True Failed=False"}, True),
        ("example.com/Widget", {"conditions": "Deployed=True"}, True),
        ("example.com/Widget", {"conditions": "Deployed=True PodsHealthy=True"}, False),
        ("example.com/Widget", {"status": {"phase": "Running"}, "conditions": "Ready=True"}, False),
        ("example.com/Widget", {"status": {"phase": "Running", "replicas": 2, "readyReplicas": 2}}, False),
        ("example.com/Widget", {"status": {"phase": "Running", "health": "green"}}, False),
        ("example.com/TrainingJob", {"status": {"phase": "Succeeded"}}, False),
        ("argoproj.io/Rollout", {"status": {"phase": "Healthy"}}, False),
        ("batch/CronJob", {}, False),
    ],
)
def test_current_is_weak_on_a_bare_phase_or_a_milestone(name, fields, weak):
    verdict = evaluate(build(name, **fields))
    assert (verdict.status, verdict.weak) == ("Current", weak)


def test_only_current_is_weak_and_assumed_always_is():
    for verdict in map(evaluate, OBJECTS):
        assert verdict.assumed <= verdict.weak <= (verdict.status == "Current"), verdict


def test_a_rule_reads_only_what_it_declares():
    goal = parse_expression("condition=Ready")
    for obj in OBJECTS:
        for rule in (rule_for(obj), goal.over(rule_for(obj))):
            assert rule.judge(cached(obj, rule.reads), Context()) == rule.judge(obj, Context())


@pytest.mark.parametrize(
    ("has_status", "status", "assumed"), [(False, "Current", True), (True, "InProgress", False)]
)
def test_discovery_decides_for_an_unknown_kind_without_status(has_status, status, assumed):
    verdict = rule_for(build()).judge(build(), Context(has_status=has_status))
    assert (verdict.status, verdict.assumed) == (status, assumed)
    assert assumed or "--assume-ready" in verdict.hint


@pytest.mark.parametrize(
    ("spec", "annotations", "status"),
    [
        ({"storageClassName": "late"}, {}, "Current"),
        ({}, {}, "Current"),
        ({"storageClassName": "late"}, {"volume.kubernetes.io/selected-node": "a"}, "InProgress"),
        ({"storageClassName": "eager"}, {}, "InProgress"),
        ({"storageClassName": "unknown"}, {}, "InProgress"),
        ({"storageClassName": ""}, {}, "InProgress"),
    ],
)
def test_only_an_unused_late_binding_claim_is_assumed(spec, annotations, status):
    modes = {"late": "WaitForFirstConsumer", None: "WaitForFirstConsumer", "eager": "Immediate"}
    claim = build("core/PersistentVolumeClaim", metadata={"annotations": annotations}, spec=spec)
    rule = rule_for(claim)
    verdict = rule.judge(cached(claim, rule.reads), Context(binding_modes=modes))
    assert (verdict.status, verdict.assumed) == (status, status == "Current")


def test_a_pause_is_said_once():
    for obj in OBJECTS:
        if isinstance(obj.get("spec", {}), dict):
            verdict = evaluate(obj | {"spec": obj.get("spec", {}) | {"paused": True}})
            assert verdict.message.count("paused: ") <= 1, obj
