"""What is left out of a large status never changes a verdict."""

import random

import pytest

from rollout_watch import evaluate
from rollout_watch.rules.conventions import bulk
from rollout_watch.rules.conventions.words import wordset

READY = {"type": "Ready", "status": "True"}
KEYS = sorted(
    wordset("""
    phase state health message reason error lastError failureMessage ready isReady dbHealthy synced paused
    running currentVersion targetVersion updateRevision currentRevision observedState desiredState replicas
    readyReplicas updatedReplicas upToDate shards readyShards desired unavailable failed pods size name type
    status statusText inProgress pendingNodes token note severity observedGeneration
""")
)
VALUES = [
    *("Ready", "Failed", "Pending", "True", "False", "1/2", "2/2", "v1", "v2", "", "0", "step 1 failed"),
    *(True, False, 0, 1, 2, 1.5, None, ["x"], {"status": "Degraded"}, {"note": "boom"}, [READY]),
]


def judge(status):
    obj = {"apiVersion": "example.com/v1", "kind": "Widget", "metadata": {"name": "w", "generation": 2}}
    return evaluate({**obj, "status": status})


def fields(chance, keys):
    return {key: chance.choice(VALUES) for key in keys if chance.random() < 0.9}


def test_the_verdict_is_that_of_reading_everything(monkeypatch):
    chance = random.Random(0)
    for _ in range(600):
        keys = chance.sample(KEYS, chance.randint(1, 4))
        parts = [fields(chance, keys) for _ in range(4)]
        conditions = [{**READY, "type": f"Part{n}Ready", **fields(chance, keys[:1])} for n in range(4)]
        numbered = {f"{chance.choice(['node', 'error', 'state'])}{n}": part for n, part in enumerate(parts)}
        status = chance.choice(
            [parts[0], {"members": parts}, {"nodes": numbered}, {"conditions": conditions}]
        )
        status = chance.choice([{}, {"conditions": [READY]}]) | status
        monkeypatch.setattr(bulk, "_MANY", 1000)
        expected = judge(status)
        for many in (1, 4):
            monkeypatch.setattr(bulk, "_MANY", many)
            assert judge(status) == expected, status


@pytest.mark.parametrize(
    "hidden",
    [
        {"data": {f"key{n}": "x" for n in range(2000)} | {"syncError": "boom"}},
        {"parts": [{"name": f"r{n}", "status": "Failed" if n == 1234 else "Synced"} for n in range(2000)]},
        {"conditions": [{"type": f"Part{n}Ready", "status": str(n != 1234)} for n in range(2000)]},
    ],
)
def test_one_piece_of_bad_news_among_thousands_is_found(hidden):
    assert judge({"conditions": [READY], **hidden}).status == "InProgress"


def test_too_many_different_conditions_are_unknown_and_say_so():
    names = (str(n).translate(str.maketrans("0123456789", "abcdefghij")) for n in range(1001))
    verdict = judge({"conditions": [READY, *({**READY, "type": name} for name in names)]})
    assert (verdict.status, verdict.reason) == ("Unknown", "TooLarge")
