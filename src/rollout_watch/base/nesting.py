"""Objects that are nested more deeply than Python can follow. They are cut short, and marked."""

import re
from json import dumps

from rollout_watch.base.model import Json

# A value that stands for what was cut off, and a key at the top of the object that lost it.
TOO_DEEP = "rollout-watch.io/too-deep"
# The API server takes 10,000 levels, to which `managedFields` and a list add some.
DEEPEST = 10_100

_KEPT_LEVELS = 500
# All up to the next bracket that is not in a string.
_BRACKET = re.compile(rb'(?:[^][{}"]++|"(?:[^"\\]++|\\.)*+")*+(?:([\[{])|[\]}])', re.DOTALL)


def cut_short(json: bytes) -> bytes:
    """Raises RecursionError for what no server could have sent."""
    kept, start, depth, end = [], 0, 0, 0
    while bracket := _BRACKET.match(json, end):
        end = bracket.end()
        depth += 1 if bracket[1] else -1
        if depth == _KEPT_LEVELS + 1 and bracket[1]:
            kept += [json[start : end - 1], f'"{TOO_DEEP}"'.encode()]
        elif depth == _KEPT_LEVELS and not bracket[1]:
            start = end
        elif depth > DEEPEST:
            raise RecursionError
    if depth > _KEPT_LEVELS:
        raise RecursionError
    return b"".join([*kept, json[start:]])


def mark_if_cut(obj: Json, source: bytes | None = None) -> Json:
    """If `obj` is only a part of what was read, a cut shows in its `source`."""
    try:
        was_cut = TOO_DEEP in dumps(obj) if source is None else TOO_DEEP.encode() in source
    except RecursionError:
        was_cut = True
    return {**obj, TOO_DEEP: True} if was_cut else obj
