"""CPU seconds for one event with a status of about 1 MB: from its bytes to its verdict, and packed again."""

import json
import statistics
import time
from itertools import count, product
from string import ascii_lowercase

from rollout_watch import Rules
from rollout_watch.kube.resources import Resource
from rollout_watch.rules import Context
from rollout_watch.watch.cache import Cache
from rollout_watch.watch.decoder import Decoder, Detail, LineBuffer

READY = {"conditions": [{"type": "Ready", "status": "True"}]}
WORDS = ["".join(letters) for letters in product(ascii_lowercase, repeat=3)]


def condition(name, message="waiting for it"):
    return {"type": name, "status": "False", "reason": "Waiting", "message": message}


def part(name, **more):
    return {"name": name, "kind": "ConfigMap", "status": "Synced", **more}


def stamp(second):
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(second))


SHAPES = {
    "one message": {"conditions": [condition("Ready", "the quick 12:00 brown fox, " * 39_000)]},
    "a map of 20,000 keys": {**READY, "data": {f"key{n}": "x" * 40 for n in range(20_000)}},
    "12,000 numbered conditions": {"conditions": [condition(f"Part{n}Ready") for n in range(12_000)]},
    "12,000 conditions in different words": {"conditions": [condition(word) for word in WORDS[:12_000]]},
    "12,000 parts": {**READY, "parts": [part(f"r{n}", health={"status": "Healthy"}) for n in range(12_000)]},
    "12,000 parts with numbered messages": {
        **READY,
        "parts": [part(f"r{n}", message=f"part {n} is in place") for n in range(12_000)],
    },
    "12,000 parts with messages in different words": {
        **READY,
        "parts": [part(word, message=f"part {word} is in place") for word in WORDS[:12_000]],
    },
    "11,000 parts whose health is in different words": {
        **READY,
        "parts": [
            {"name": word, "health": {"status": "Healthy", "message": f"pod web-{word} has been up"}}
            for word in WORDS[:11_000]
        ],
    },
    "9,000 parts whose conditions are in different words": {
        **READY,
        "nodes": [
            {"name": word, "conditions": [{**READY["conditions"][0], "message": f"pod web-{word} is up"}]}
            for word in WORDS[:9000]
        ],
    },
    "9,000 parts with conditions and their times": {
        **READY,
        "nodes": [
            {"name": f"n{n}", "conditions": [{**READY["conditions"][0], "lastTransitionTime": stamp(n)}]}
            for n in range(9000)
        ],
    },
    "15,000 parts with counters": {
        **READY,
        "parts": [
            {"name": f"r{n}", "replicas": n % 9, "readyReplicas": n % 9, "port": n} for n in range(15_000)
        ],
    },
    "a map of 16,000 parts": {
        **READY,
        "pods": {f"db-{n:x}": {"phase": "Running", "since": stamp(n)} for n in range(16_000)},
    },
    "a map of 7,000 steps": {
        **READY,
        "nodes": {
            f"{word}-step": {
                "id": word,
                "type": "Pod",
                "phase": "Succeeded",
                "finishedAt": stamp(n),
                "children": [word],
                "exitCode": "0",
                "progress": "1/1",
            }
            for n, word in enumerate(WORDS[:7000])
        },
    },
    "7,500 parts with their own revisions": {
        **READY,
        "parts": [
            {"name": word, "currentRevision": word * 13, "updateRevision": word * 13} for word in WORDS[:7500]
        ],
    },
    "17,000 parts with their own errors": {
        "parts": [{"name": word, "error": f"cannot apply deployment web-{word}"} for word in WORDS[:17_000]]
    },
    # Nothing speaks for the whole, so every message has to be weighed.
    "15,000 parts in different words, and nothing else": {
        "parts": [
            {"name": word, "message": f"part {word} is in place and all is well"} for word in WORDS[:15_000]
        ]
    },
    "17,000 parts whose counters all differ": {
        **READY,
        "parts": [{"name": f"r{n}", "replicas": n, "readyReplicas": n} for n in range(17_000)],
    },
}


def main():
    rule, versions, verdicts = Rules().lookup("example.com", "Widget"), count(), []
    decoder = Decoder(Resource("example.com", "v1", "widgets", "Widget", True), Detail(rule.reads))
    cache, lines = Cache(), LineBuffer()
    cache.listeners.append(lambda snapshot, _: verdicts.append(rule.judge(snapshot.body, Context())))
    for shape, status in SHAPES.items():
        costs = []
        for _ in range(3):
            obj = {"metadata": {"name": "w", "resourceVersion": str(next(versions))}, "status": status}
            line = json.dumps({"type": "MODIFIED", "object": obj}, separators=(",", ":")).encode() + b"\n"
            started = time.process_time()
            cache.put(decoder.changes(lines.feed(line))[0][0][1])
            costs.append(time.process_time() - started)
        print(json.dumps({"shape": shape, "cpu": statistics.median(costs), "status": verdicts[-1].status}))


if __name__ == "__main__":
    main()
