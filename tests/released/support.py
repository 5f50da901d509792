import json
from pathlib import Path

SAVED = Path(__file__).parent / "saved"


def saved_events(name):
    return [json.loads(line) for line in (SAVED / name).read_text().splitlines()]


def like(new, old):
    """`new` without the keys that `old` lacks, at any depth, so that a comparison allows additions."""
    if isinstance(new, dict) and isinstance(old, dict):
        return {key: like(value, old[key]) for key, value in new.items() if key in old}
    if isinstance(new, list) and isinstance(old, list) and len(new) == len(old):
        return [like(*pair) for pair in zip(new, old, strict=True)]
    return new


def shape(value):
    """The same structure, with the name of its type in place of each value."""
    if isinstance(value, dict):
        return {key: shape(each) for key, each in value.items()}
    return [shape(each) for each in value] if isinstance(value, list) else type(value).__name__


def assert_shaped_as_saved(event, **fields):
    """It has every field, of the same type, as the first event in saved/stream.jsonl that has `fields`."""
    saved = next(each for each in saved_events("stream.jsonl") if fields.items() <= each.items())
    assert fields.items() <= event.items()
    assert like(shape(event), shape(saved)) == shape(saved)
    assert event["v"] == 1


def names(results):
    return [result["object"]["name"] for result in results]
