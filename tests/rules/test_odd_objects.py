"""No object, however odd, crashes a rule."""

import re

from hypothesis import given, settings
from hypothesis import strategies as st

from rollout_watch.rules import Context, evaluate, parse_expression, pod_symptoms
from tests.rules.support import OBJECTS, RULES, rule_for

ODD = (None, True, -1, 1.5, "", "x", [], [None, [], {}], {}, {"type": [], 7: {}})
GOALS = [parse_expression(text) for text in ("condition=Ready", "jsonpath={..conditions[?(@.a>1)].b}=c")]
EVERY_RULE = {RULES.lookup(info.group, info.kind) for info in RULES.describe()}


def assert_judged(rule, obj):
    verdict = rule.judge(obj, Context())
    assert verdict.reason != "RuleError", (verdict, obj)
    assert re.fullmatch("[A-Z][A-Za-z0-9]*", verdict.reason), (verdict, obj)
    assert isinstance(verdict.message, str) and verdict.message, (verdict, obj)


def with_one_odd_value(value):
    yield from ODD
    if isinstance(value, dict):
        for key, item in value.items():
            yield from ({**value, key: changed} for changed in with_one_odd_value(item))
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from (
                [*value[:index], changed, *value[index + 1 :]] for changed in with_one_odd_value(item)
            )


def test_any_one_field_of_any_case_may_be_odd():
    for obj in OBJECTS:
        rule = rule_for(obj)
        for changed in with_one_odd_value(obj):
            if isinstance(changed, dict):
                assert_judged(rule, changed)


def keys_in(value):
    if isinstance(value, dict):
        yield from value
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from keys_in(item)


KEYS = st.sampled_from(sorted(set(keys_in(OBJECTS))))
WORDS = st.sampled_from(
    ["True", "False", "Ready", "Failed", "Running", "Progressing", "50%", "1/2", "²", "-"]
)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5) | WORDS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=5),
    max_leaves=12,
)
SECTIONS = st.dictionaries(KEYS, VALUES, max_size=6) | VALUES


@settings(derandomize=True, deadline=None, max_examples=100, database=None)
@given(st.fixed_dictionaries({}, optional=dict.fromkeys(("kind", "metadata", "spec", "status"), SECTIONS)))
def test_generated_objects(obj):
    for rule in (*EVERY_RULE, *(goal.over(RULES.lookup("", "Pod")) for goal in GOALS)):
        assert_judged(rule, obj)
    assert isinstance(pod_symptoms(obj), tuple)
    assert evaluate({**obj, "kind": "Widget"}).rule == "conventions"
    assert evaluate(obj).rule in ("conventions", "none")
