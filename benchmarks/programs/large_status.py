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
