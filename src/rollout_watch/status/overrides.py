"""The timeout and grace period that an object's annotations give it."""

import math
from functools import lru_cache

from msgspec import Struct

from rollout_watch.base.duration import parse_duration
from rollout_watch.base.errors import InputError
from rollout_watch.base.limits import shorten
from rollout_watch.base.model import Projection
from rollout_watch.watch.snapshot import Snapshot

TIMEOUT_ANNOTATION = "rollout-watch.io/timeout"
GRACE_ANNOTATION = "rollout-watch.io/grace"
OVERRIDE_READS: Projection = {"metadata": {"annotations": {TIMEOUT_ANNOTATION: True, GRACE_ANNOTATION: True}}}

_LONGEST_VALUE = 64


class Overrides(Struct, frozen=True):
    """In seconds. None leaves the wait's own, and "none" is infinity."""

    timeout: float | None
    grace: float | None
    # Why a value is ignored.
    problems: tuple[str, ...]


def overrides_of(snapshot: Snapshot) -> Overrides | None:
    given = snapshot.body["metadata"].get("annotations")
    if not given or (TIMEOUT_ANNOTATION not in given and GRACE_ANNOTATION not in given):
        return None
    values = (given.get(name) for name in (TIMEOUT_ANNOTATION, GRACE_ANNOTATION))
    return _parse(*(None if value is None else shorten(str(value), _LONGEST_VALUE) for value in values))


@lru_cache(maxsize=64)
def _parse(timeout: str | None, grace: str | None) -> Overrides:
    problems: list[str] = []

    def seconds(name: str, value: str | None) -> float | None:
        if value is None:
            return None
        try:
            parsed = parse_duration(value, name=name, allow_none=True)
        except InputError as error:
            problems.append(str(error))
            return None
        return math.inf if parsed is None else parsed

    return Overrides(seconds(TIMEOUT_ANNOTATION, timeout), seconds(GRACE_ANNOTATION, grace), tuple(problems))
