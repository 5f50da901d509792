"""What is left out of a large status never changes a verdict."""

import json
import random
from itertools import product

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
    widgets readyWidgets allocated port conditions history atProvider lastUpdateTime
    statusMessage lastMessage description errors errorDetails progress readyToUse currentHash desiredHash
    currentOffset totalBytes expectedShards notReadyNodes count statefulSet readyAt
""")
)
VALUES = [
    *("Ready", "Failed", "Pending", "True", "False", "1/2", "2/2", "v1", "v2", "", "0", "step 1 failed"),
    *("step 2 passed", "Syncing 3 files", "timed out", "reconciling", "no error"),
    *("7", "v1.2", "Running", "Error"),
    *(True, False, 0, 1, 2, 1.5, None, ["x"], {"status": "Degraded"}, {"note": "boom"}, [READY]),
]
TIMES = [f"2026-01-0{day}T00:00:00Z" for day in range(1, 6)]


def judge(status, kind="Widget"):
    obj = {"apiVersion": "example.com/v1", "kind": kind, "metadata": {"name": "w", "generation": 2}}
    return evaluate({**obj, "status": status})


def spelled(number):
    return str(number).translate(str.maketrans("0123456789", "bcdfghjklm"))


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
        check_against_reading_everything(status, monkeypatch)


def check_against_reading_everything(status, monkeypatch):
    monkeypatch.setattr(bulk, "_MANY", 1000)
    expected = judge(status)
    for many in (1, 2, 4, 6):
        monkeypatch.setattr(bulk, "_MANY", many)
        assert judge(status) == expected, status


def nested_part(chance, depth=0):
    part = fields(chance, chance.sample(KEYS, chance.randint(1, 3)))
    if chance.random() < 0.4:
        types = chance.choices(
            ["Ready", "Ready", "Failed", "Creating", "Part1Ready", "Running"], k=chance.randint(1, 3)
        )
        more = chance.sample(["message", "reason", "severity", "status", "observedGeneration"], 2)
        part["conditions"] = [
            {
                **READY,
                "type": name,
                "lastTransitionTime": chance.choice(TIMES),
                **fields(chance, more[: chance.randint(0, 2)]),
            }
            for name in types
        ]
    if chance.random() < 0.3:
        part |= {"readyWidgets": 1, "widgets": 1, "allocated": 0}
    if depth < 3 and chance.random() < 0.5:
        inner = [nested_part(chance, depth + 1) for _ in range(2)]
        part[chance.choice(["health", "members", "errors", "old"])] = chance.choice([inner, inner[0]])
    return part


def with_one_change(chance, part):
    changed = holder = json.loads(json.dumps(part))
    while holder:
        key = chance.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
        if not isinstance(holder[key], dict | list) or chance.random() < 0.1:
            alike = [each for each in VALUES if type(each) is type(holder[key])] or VALUES
            holder[key] = chance.choice(
                TIMES if key == "lastTransitionTime" else chance.choice([alike, VALUES])
            )
            break
        holder = holder[key]
    return changed


def test_parts_that_differ_in_one_inner_field_are_told_apart(monkeypatch):
    chance = random.Random(0)
    for _ in range(200):
        part = nested_part(chance)
        parts = [part, *(with_one_change(chance, part) for _ in range(5))]
        names = chance.sample(["a", "b", "c", "d", "e", "old", "state", "scale", "atProvider"], 6)
        status = {"members": chance.choice([parts, dict(zip(names, parts, strict=True))])}
        check_against_reading_everything(chance.choice([{}, {"conditions": [READY]}]) | status, monkeypatch)


@pytest.mark.parametrize(
    "part",
    [
        lambda n: {"name": f"r{n}", "conditions": [{**READY, "lastTransitionTime": str(n)}]},
        lambda n: {"name": f"r{n}", "health": {"status": "Healthy", "lastUpdateTime": str(n)}},
        lambda n: {"replicas": 2, "readyReplicas": 2, "port": n, "zones": [f"zone-{n}"]},
        lambda n: {"health": {"status": "Healthy", "message": f"pod web-{spelled(n)} is up"}},
        lambda n: {"conditions": [{**READY, "message": f"applied {spelled(n)}"}]},
        lambda n: {"type": "Pod", "phase": "Running", "statefulSet": spelled(n), "description": spelled(n)},
        lambda n: {"currentRevision": spelled(n), "updateRevision": spelled(n)},
        lambda n: {"error": f"cannot apply {spelled(n)}", "errors": [spelled(n)]},
        lambda n: {"state": "Ready", "currentOffset": n, "totalBytes": n},
        lambda n: {"state": "Ready", "labels": {spelled(n): "x"}},
    ],
)
def test_what_no_convention_reads_does_not_make_parts_differ(part):
    parts = [part(n) for n in range(100)]
    assert bulk.distinct(parts, doubts=True) == parts[:1]
    by_name = {"".join(name): each for name, each in zip(product("bcdfg", repeat=3), parts, strict=False)}
    assert bulk.without_bulk(by_name, doubts=True) == {"bbb": parts[0]}


@pytest.mark.parametrize(
    "hidden",
    [
        {"data": {f"key{n}": "x" for n in range(2000)} | {"syncError": "boom"}},
        {"parts": [{"name": f"r{n}", "status": "Failed" if n == 1234 else "Synced"} for n in range(2000)]},
        {"conditions": [{"type": f"Part{n}Ready", "status": str(n != 1234)} for n in range(2000)]},
        {"parts": [{"readyAt": "0/1" if n == 1234 else "1/1"} for n in range(2000)]},
        {
            "parts": [
                {"currentHash": spelled(n), "desiredHash": spelled(n + (n == 1234))} for n in range(2000)
            ]
        },
        {"parts": [{"error": "7" if n == 1234 else "0"} for n in range(2000)]},
        {"parts": [{"ports": {80: "http"}, "ready": n != 1234} for n in range(2000)]},
    ],
)
def test_one_piece_of_bad_news_among_thousands_is_found(hidden):
    assert judge({"conditions": [READY], **hidden}).status == "InProgress"


@pytest.mark.parametrize(
    "news", ["has failed", "is not ready", "is unhealthy", "was RolledBack", "timed out", "limit reached"]
)
def test_one_doubt_among_thousands_of_messages_is_found(news):
    parts = [{"health": {"message": f"{spelled(n)} {news if n == 1234 else 'is up'}"}} for n in range(2000)]
    assert judge({"parts": parts}).message == f"status.parts[].health.message: {spelled(1234)} {news}"


def test_too_many_different_conditions_are_unknown_and_say_so():
    verdict = judge({"conditions": [READY, *({**READY, "type": spelled(n)} for n in range(1001))]})
    assert (verdict.status, verdict.reason) == ("Unknown", "TooLarge")


def test_times_tell_parts_apart_whose_conditions_are_a_log():
    def part(failed_at):
        log = [("Ready", TIMES[0]), ("Failed", failed_at), ("Ready", TIMES[2])]
        return {"conditions": [{**READY, "type": name, "lastTransitionTime": at} for name, at in log]}

    recovered = [part(TIMES[1])] * 100
    assert judge({"conditions": [READY], "members": recovered}).status == "Current"
    assert judge({"conditions": [READY], "members": [*recovered, part(TIMES[3])]}).status == "InProgress"


@pytest.mark.parametrize("order", [1, -1], ids=["oldest-first", "newest-first"])
def test_within_one_second_the_order_of_a_log_tells_what_is_newest(order):
    log = [("Ready", TIMES[0]), ("Ready", TIMES[1]), ("Failed", TIMES[1])][::order]
    conditions = [{**READY, "type": name, "lastTransitionTime": at} for name, at in log]
    assert judge({"conditions": conditions}).status == "Failed"


def test_a_job_that_has_started_is_running_however_many_fields_it_has():
    status = {"startTime": TIMES[0], **{f"key{n}": "x" for n in range(100)}}
    assert judge(status, "ExportJob").reason == "Running"


def test_a_mapping_is_not_read_as_the_status_of_a_condition():
    assert judge({"conditions": [{"type": "Ready", "status": {"note": "ok"}}]}).status == "InProgress"


def test_the_order_of_counters_does_not_matter():
    counters = {"ready": 1, "desiredA": 1, "desiredB": 2}
    assert judge(counters) == judge(dict(reversed(counters.items())))
