import codecs
import sys

import pytest

from rollout_watch.base.errors import InputError
from rollout_watch.base.model import Status, Verdict
from rollout_watch.rules import ASSUME_READY, Context, Rules, evaluate
from tests.rules.support import build

HEAD = "version: 1\nrules:\n  - group: example.com\n    kind: Widget\n"
SIMPLE = f"""{HEAD}    current:
      - condition: Synced
      - {{field: status.version, equals: [1.10, true]}}
    failed: {{condition: Broken}}
    inProgress: {{field: status.migration}}
"""
FLUX = """- apiVersion: example.com/v1
  kind: Widget
  inProgress: status.conditions.filter(e, e.type == 'Busy').all(e, e.status == 'True')
  failed: status.conditions.filter(e, e.type == 'Synced').all(e, e.status == 'False')
  current: status.conditions.filter(e, e.type == 'Synced').all(e, e.status == 'True')
"""


@pytest.fixture
def load(tmp_path):
    def load(*sources):
        paths = [tmp_path / f"rules{number or ''}.yaml" for number in range(len(sources))]
        for path, source in zip(paths, sources, strict=True):
            path.write_bytes(source if isinstance(source, bytes) else source.encode())
        return Rules(*paths)

    return load


@pytest.mark.parametrize(
    ("conditions", "status", "reason"),
    [
        ("", {}, "NoStatus"),
        ("Synced=True", {"version": "1.10"}, "Ready"),
        ("Synced=True", {"version": True}, "Ready"),
        ("Synced=True", {"version": "1.1"}, "NotReady"),
        ("Synced=True@1", {"version": True}, "NotObserved"),
        ("Synced=True Broken=True", {"version": True}, "Failed"),
        ("Broken=True@1", {}, "NotObserved"),
        ("Broken=True", {"migration": "a"}, "InProgress"),
    ],
)
def test_simple_checks_need_no_cel(load, monkeypatch, conditions, status, reason):
    monkeypatch.setitem(sys.modules, "cel_expr_python", None)
    assert evaluate(build(conditions=conditions, status=status), rules=load(SIMPLE)).reason == reason


@pytest.mark.parametrize(
    "head",
    ["", "healthCheckExprs:\n", "version: 1\nrules:\n", "kind: Kustomization\nspec:\n healthCheckExprs:\n"],
)
def test_flux_entries_work_unchanged(load, head):
    rules = load(head + "".join(f"  {line}\n" for line in FLUX.splitlines()))
    expected = {
        "": "InProgress",
        "Other=True": "InProgress",
        "Synced=True": "Current",
        "Synced=False": "Failed",
        "Synced=True@1": "InProgress",
        "Synced=False@1": "InProgress",
        "Synced=True@2 Other=True@1": "Current",
        "Synced=False Busy=True": "InProgress",
    }
    assert {given: evaluate(build(conditions=given), rules=rules).status for given in expected} == expected


@pytest.mark.parametrize(
    ("expression", "status"),
    [
        ("sets.contains(status.zones, ['a'])", "Current"),
        ("sets.equivalent(status.zones, ['a'])", "InProgress"),
        ("sets.intersects(status.zones, ['b', 'c'])", "Current"),
    ],
)
def test_cel_has_the_sets_extension_as_in_flux(load, expression, status):
    rules = load(f"{HEAD}    current: {expression}\n")
    assert evaluate(build(status={"zones": ["a", "b"]}), rules=rules).status == status


def test_a_flux_entry_without_a_kind_covers_its_group(load):
    rules = load("- {apiVersion: example.com/v1, failed: '', current: status.a}")
    assert evaluate(build(status={"a": False}), rules=rules).status == "InProgress"
    assert evaluate(build("example.org/Widget"), rules=rules).rule == "conventions"


def test_checks_that_hold_of_an_empty_list_decide_nothing(load):
    rules = load(f"{HEAD}    current: status.a.all(x, x)\n    failed: status.a.all(x, !x)\n")
    assert evaluate(build(status={"a": []}), rules=rules).reason == "Undecided"


def test_a_failure_check_that_cannot_be_evaluated_holds_success_back(load):
    rules = load(f"{HEAD}    current: status.a\n    failed: status.b\n")
    assert evaluate(build(status={"a": True}), rules=rules).reason == "Undecided"


@pytest.mark.parametrize(
    ("source", "line", "says"),
    [
        ("", 1, "empty"),
        ("just text", 1, "must be a mapping"),
        ("rules: []", 1, "version: 1"),
        ("version: 2\nrules: []", 1, "only `version: 1`"),
        ("version: 1\nrules: {}", 2, "must be a list"),
        ("version: 1\nrules:\n\t- a", 3, "not valid YAML"),
        (HEAD, 3, "needs `current`"),
        (f"{HEAD}    curent: exists", 5, "unknown key `curent`"),
        (f"{HEAD}    kind: Other", 5, "given twice"),
        (f"{HEAD}    current:", 5, "needs a text value"),
        (f"{HEAD}    current: []", 5, "at least one"),
        (f"{HEAD}    current: Ready", 5, "{condition: Ready}"),
        ("- {group: example.com, current: exists}", 1, "needs `kind`"),
        (f"{HEAD}    current: status.a ==", 5, "bad CEL"),
        (f"{HEAD}    current:\n      equals: a", 6, "a check is"),
        (f"{HEAD}    current:\n      field: a[", 6, "cannot read the path"),
        (f"{HEAD}    current:\n      field: {{.a}}", 6, "quote"),
        (f"{HEAD}    current: exists\n    failed: a", 3, "cannot be combined"),
        (
            f"{HEAD}    current: exists\n  - {{group: example.com, kind: Widget, current: exists}}",
            6,
            "line 3",
        ),
        ("- {kind: A, current: exists}", 1, "`group`"),
        ("- {apiVersion: example.com, kind: A, current: exists}", 1, "GROUP/VERSION"),
        ("- {group: example.com/v1, kind: A, current: exists}", 1, "without a version"),
        ("- {group: example.com, kind: widgets, current: exists}", 1, "as in a manifest"),
        ("- {group: Example.com, kind: A, current: exists}", 1, "lower case"),
        ("- &a {<<: *a}", 1, "unknown key"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(load, source, line, says):
    with pytest.raises(InputError, match=rf"rules\.yaml, line {line}: ") as error:
        load(source)
    assert says in str(error.value)


def test_an_unreadable_file_is_refused(tmp_path):
    with pytest.raises(InputError, match="cannot read the rules"):
        Rules(tmp_path)


@pytest.mark.parametrize(
    "data",
    [codecs.BOM_UTF8 + SIMPLE.encode(), SIMPLE.replace("\n", "\r\n").encode("utf-16"), f"---\n{SIMPLE}---\n"],
)
def test_a_file_may_be_saved_in_any_common_way(load, data):
    assert evaluate(build(conditions="Broken=True"), rules=load(data)).status == "Failed"


def test_the_users_rules_win_and_the_later_file_wins(load):
    rules = load(
        "- {group: apps, kind: '*', current: {condition: A}}", "- {group: apps, kind: '*', current: exists}"
    )
    assert evaluate(build("apps/Deployment"), rules=rules).status == "Current"
    assert rules.lookup("apps", "Deployment") is rules.lookup("apps", "Deployment")
    (listed,) = [info for info in rules.describe() if info.group == "apps"]
    assert listed.source.endswith("rules1.yaml, line 1")


def test_the_case_of_a_kind_does_not_matter(load):
    rules = load("- {group: example.com, kind: WIDGET, current: exists}")
    assert evaluate(build(), rules=rules).status == "Current"


def test_a_python_function_is_a_rule():
    rules = Rules()
    assert evaluate(build(), rules=rules).rule == "conventions"
    rules.register("example.com", "Widget", lambda obj: obj["answer"])
    answers = [True, False, Verdict(Status.FAILED, "Bad", "bad"), "True", None]
    verdicts = [evaluate(build(answer=answer), rules=rules) for answer in answers]
    assert [verdict.status for verdict in verdicts] == [
        "Current",
        "InProgress",
        "Failed",
        "Unknown",
        "Unknown",
    ]
    assert {verdict.rule for verdict in verdicts} == {"example.com/Widget"}
    assert evaluate(build(), rules=rules).message == "the rule raised KeyError: 'answer'"
    assert evaluate(build()).rule == "conventions"


@pytest.mark.parametrize("arguments", [("example.com/v1", "A", bool), ("a", "", bool), ("a", "A", None)])
def test_a_bad_registration_is_refused(arguments):
    with pytest.raises(InputError):
        Rules().register(*arguments)


def test_no_rule_sees_a_secrets_data():
    rules, seen = Rules(), []
    rules.register("*", "*", lambda obj: seen.append(obj) is None)
    secret = build("core/Secret", data={"a": "hunter2"}, metadata={"annotations": {"a": "hunter2"}})
    assert evaluate(secret, rules=rules).status == "Current"
    assert "hunter2" not in repr(seen)
    assert rules.lookup("", "Secret").metadata_only


def test_assume_ready_ignores_the_status_but_not_deletion():
    verdict = ASSUME_READY.judge(build(status={"observedGeneration": 1, "phase": "Failed"}), Context())
    assert (verdict.status, verdict.assumed, verdict.rule) == ("Current", True, "assume-ready")
    deleted = build(metadata={"deletionTimestamp": "2025-01-01T10:00:00Z"})
    assert ASSUME_READY.judge(deleted, Context()).status == "Terminating"
