"""A rule file of `version: 1` and events of `v: 1` still read the same."""

from typing import get_args

import msgspec
import pytest
import yaml

from rollout_watch import Event, Rules, evaluate
from tests.harness.command import run
from tests.released.support import SAVED, like, saved_events

# The wording of these is for people, and may improve.
UNPINNED = ("time", "message", "hint")


def pinned(value):
    if isinstance(value, dict):
        return {key: pinned(each) for key, each in value.items() if key not in UNPINNED}
    return [pinned(each) for each in value] if isinstance(value, list) else value


def test_check_gives_the_saved_events_for_the_saved_rules():
    result = run(
        "check", "--rules", "rules.yaml", "-f", "objects.yaml", "-o", "json", kubeconfig=None, cwd=SAVED
    )
    saved = pinned(saved_events("checked.jsonl"))
    assert like(result.events, saved) == saved
    assert result.code == 1


def test_evaluate_gives_the_saved_verdicts():
    documents = yaml.safe_load_all((SAVED / "objects.yaml").read_text())
    rules = Rules(SAVED / "rules.yaml")
    verdicts = [evaluate(document, rules=rules) for document in documents]
    assert [(each.status, each.reason, each.rule, each.assumed) for each in verdicts] == [
        (each["status"], each["reason"], each["rule"], each["assumed"])
        for each in saved_events("checked.jsonl")[:-1]
    ]


@pytest.mark.parametrize("name", ["stream.jsonl", "checked.jsonl"])
def test_saved_events_decode_and_encode_as_they_were(name):
    classes = {each.__name__.removesuffix("Event").lower(): each for each in get_args(Event)}
    for saved in saved_events(name):
        event = msgspec.convert(saved, classes[saved["type"]])
        assert like(msgspec.json.decode(msgspec.json.encode(event)), saved) == saved
