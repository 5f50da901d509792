"""Durations as Go and kubectl write them."""

import math
import re
from datetime import timedelta

from rollout_watch.base.errors import InputError

_SECONDS = {"ns": 1e-9, "us": 1e-6, "\u00b5s": 1e-6, "\u03bcs": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_PART = rf"([0-9]+(?:\.[0-9]*)?|\.[0-9]+)({'|'.join(_SECONDS)})"
_LONGEST = 2**63 / 1e9  # as in Go


def parse_duration(value: str | float | timedelta | None, *, name: str, allow_none: bool) -> float | None:
    """Seconds, or None for "no limit". `name` is the option, for errors."""
    if value is None or value == math.inf or (isinstance(value, str) and value.strip().lower() == "none"):
        if allow_none:
            return None
        raise InputError(f"{name} must be a finite duration, such as 30s")
    seconds = _seconds(value)
    if seconds is None:
        advice = "write it like 90s, 1m30s or 0.5s" + (", or none" if allow_none else "")
        if isinstance(value, str) and re.fullmatch(r"[0-9]+(\.[0-9]+)?", value):
            advice = f"it needs a unit, as in {value}s"
        raise InputError(f"{name}: {value!r} is not a duration; {advice}")
    if seconds < 0:
        raise InputError(f"{name} cannot be negative" + ("; for no limit use none" if allow_none else ""))
    if seconds > _LONGEST:
        raise InputError(f"{name} is too long: the limit is 292 years")
    return abs(float(seconds))


def _seconds(value: object) -> float | None:
    if isinstance(value, timedelta):
        return value.total_seconds()
    if isinstance(value, float):
        return None if math.isnan(value) else value
    if isinstance(value, int):
        return None if isinstance(value, bool) else value
    if not isinstance(value, str) or not re.fullmatch(rf"[-+]?(?:0|(?:{_PART})+)", text := value.strip()):
        return None
    total = sum(float(number) * _SECONDS[unit] for number, unit in re.findall(_PART, text))
    return -total if text[0] == "-" else total


def format_duration(seconds: float) -> str:
    """A short form that `parse_duration` reads: 4ms, 0.5s, 42s, 1m30s, 2h."""
    if 0.0005 < seconds < 0.0995:
        return f"{seconds * 1000:.0f}ms"
    if seconds < 9.95:
        return f"{round(max(0.0, seconds), 1):g}s"
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    return "".join(f"{count}{unit}" for count, unit in ((hours, "h"), (minutes, "m"), (rest, "s")) if count)
