"""The library's names, signatures, records and exceptions."""

import inspect
from typing import get_args

import pytest

import rollout_watch
from rollout_watch import Event, Rules, Status, Tracker, evaluate

REQUIRED = inspect.Parameter.empty
NAMES = """AccessDenied Cause ClusterError ClusterUnreachable Event InputError ObjectRef Report Result
RolloutFailed RolloutTimeout RolloutWatchError Rules SkippedEvent Status StatusEvent StreamEvent SummaryEvent
Tracker Verdict evaluate"""

# The function, its positional parameters in order, and its keywords with their defaults.
SIGNATURES = [
    (
        Tracker,
        "",
        dict.fromkeys(("kubeconfig", "context", "api_client", "rules", "as_user")) | {"as_groups": ()},
    ),
    (
        Tracker.wait_all,
        "self objs",
        {"timeout": 300, "for_": "ready", "stable_for": 0, "grace": 60, "assume_ready": ()}
        | dict.fromkeys(("namespace", "selector", "rules"))
        | dict.fromkeys(("select_all", "all_namespaces", "strict", "logs"), False)
        | dict.fromkeys(("fail_fast", "diagnose"), True),
    ),
    (Tracker.events, "self", {}),
    (evaluate, "obj", {"rules": None}),
    (Rules.register, "self group kind function", {}),
    (Rules.lookup, "self group kind", {}),
    (Rules.describe, "self", {}),
]

# The required fields in order, then those with defaults.
RECORDS = {
    "Cause": ("reason message count", {"examples": (), "logs": None}),
    "Verdict": (
        "status reason message",
        {"rule": "", "assumed": False, "progress": {}, "causes": (), "hint": None}
        | {"failing": False, "final": False},
    ),
    "ObjectRef": (
        "api_version kind namespace name",
        {"uid": None, "generation": None, "resource_version": None},
    ),
    "Result": ("object status reason message rule assumed progress causes hint elapsed", {}),
    "Report": ("outcome elapsed counts objects blocking message", {"notes": ()}),
}
EVENTS = {
    "StatusEvent": "object status previous reason message rule assumed progress causes hint",
    "StreamEvent": "resource state namespace name message",
    "RolloutEvent": "object phase duration images message",
    "SkippedEvent": "count",
    "SummaryEvent": "outcome counts elapsed blocking slowest assumed message notes",
}
ERRORS = {
    "RolloutWatchError": set(),
    "InputError": set(),
    "RolloutFailed": set(),
    "RolloutTimeout": set(),
    "ClusterError": set(),
    "ClusterUnreachable": {"ClusterError"},
    "AccessDenied": {"ClusterError"},
}


def test_every_name_is_exported():
    exported = {}
    exec("from rollout_watch import *", exported)
    assert set(NAMES.split()) - set(exported) == set()


@pytest.mark.parametrize(
    ("function", "positional", "keywords"), SIGNATURES, ids=[each[0].__qualname__ for each in SIGNATURES]
)
def test_a_signature(function, positional, keywords):
    signature, positional = inspect.signature(function), positional.split()
    by_position = signature.bind(*positional).arguments
    assert by_position == signature.bind(**{name: name for name in positional}).arguments
    assert {name: signature.parameters[name].default for name in keywords} == keywords
    signature.bind(*positional, **keywords)


@pytest.mark.parametrize("name", RECORDS)
def test_a_record_keeps_its_order_and_defaults(name):
    record, (required, defaults) = getattr(rollout_watch, name), RECORDS[name]
    fields = [*required.split(), *defaults]
    full = record(*fields)
    assert [getattr(full, field) for field in fields] == fields
    assert full == record(**{field: field for field in fields})
    assert list(record.__match_args__[: len(fields)]) == fields
    least = record(*required.split())
    assert {field: getattr(least, field) for field in defaults} == defaults


@pytest.mark.parametrize("name", EVENTS)
def test_an_event_class(name):
    (kind,) = (each for each in get_args(Event) if each.__name__ == name)
    fields = ["seq", "time", *EVENTS[name].split()]
    event = kind(**{field: field for field in fields})
    assert [getattr(event, field) for field in fields] == fields
    assert (event.v, event.type) == (1, name.removesuffix("Event").lower())


def test_the_statuses_are_strings():
    values = {"CURRENT": "Current", "IN_PROGRESS": "InProgress", "FAILED": "Failed"}
    values |= {"TERMINATING": "Terminating", "NOT_FOUND": "NotFound", "UNKNOWN": "Unknown"}
    assert {name: Status[name] for name in values} == values == {name: f"{Status[name]}" for name in values}


def test_a_reference_is_a_key_and_reads_as_kind_and_name():
    web = rollout_watch.ObjectRef("apps/v1", "Deployment", "shop", "web")
    assert {web: 1}[rollout_watch.ObjectRef("apps/v1", "Deployment", "shop", "web")] == 1
    assert str(web) == "Deployment shop/web"
    assert str(rollout_watch.ObjectRef("v1", "Node", None, "one")) == "Node one"


@pytest.mark.parametrize("name", ERRORS)
def test_an_error_is_caught_by_the_same_handlers(name):
    error = getattr(rollout_watch, name)
    caught_by = {other for other in ERRORS if issubclass(error, getattr(rollout_watch, other))}
    assert caught_by == {name, "RolloutWatchError", *ERRORS[name]}
    assert issubclass(error, Exception)
    assert issubclass(error, TimeoutError) == (name == "RolloutTimeout")


def test_an_error_outside_a_wait_has_no_report():
    with pytest.raises(rollout_watch.InputError) as raised:
        evaluate("deploy/web")
    assert raised.value.report is None
