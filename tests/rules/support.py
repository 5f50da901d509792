import json
import re
from pathlib import Path

import yaml

from rollout_watch.base.projection import keys, prune, union
from rollout_watch.rules import Rules

CASES = Path(__file__).parent / "cases"
RULES = Rules()

_ALWAYS_CACHED = keys(
    *(f"metadata.{key}" for key in ("name", "namespace", "generation", "deletionTimestamp", "finalizers"))
)
_CONDITION = re.compile(
    r"(?P<type>[^=]+)=(?P<status>\w+)(?:/(?P<reason>\w+))?(?:@(?P<observedGeneration>\d+))?"
)


def build(name="example.com/Widget", *, generation=2, conditions="", metadata=None, **fields):
    """An object from the short form that cases/README.md describes."""
    group, kind = name.split("/")
    metadata = {"name": "sample", "namespace": "demo", "generation": generation, **(metadata or {})}
    obj = {
        "apiVersion": "v1" if group == "core" else f"{group}/v1",
        "kind": kind,
        "metadata": metadata,
        **fields,
    }
    if conditions:
        obj["status"] = {**obj.get("status", {}), "conditions": list(map(_condition, conditions.split()))}
    return obj


def _condition(short):
    parts = _CONDITION.fullmatch(short).groupdict()
    return {key: int(value) if value.isdigit() else value for key, value in parts.items() if value}


def written_cases():
    """The id, object, expected verdict and expected text of each YAML case."""
    for path in sorted(CASES.glob("*.yaml")):
        for name, cases in yaml.safe_load(path.read_text()).items():
            for number, case in enumerate(cases, 1):
                expected, says = case.pop("is"), case.pop("says", "")
                yield f"{name}-{number}", build(name, **case), expected, says


WRITTEN = list(written_cases())
FIELD = [json.loads(line) for line in (CASES / "field.jsonl").read_text().splitlines()]
OBJECTS = [case[1] for case in WRITTEN] + [case["object"] for case in FIELD]


def rule_for(obj, rules=RULES):
    return rules.lookup(obj["apiVersion"].rpartition("/")[0], obj["kind"])


def cached(obj, reads):
    """What a stream's cache keeps of the object."""
    return obj if reads is None else prune(obj, union(_ALWAYS_CACHED, reads))
