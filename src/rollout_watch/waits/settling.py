"""Has it stayed up? A pure function of an object's uptime, the settle time and the server's clock."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, NamedTuple

from rollout_watch.base.duration import format_duration

if TYPE_CHECKING:
    from rollout_watch.diagnosis.uptime import Uptime

# The API cuts times down to whole seconds.
ROUNDING = 1.0


class Unsettled(NamedTuple):
    why: str
    # Seconds until it settles, if time is all that it takes.
    left: float = math.inf
    is_bad_sign: bool = False


def unsettled(uptime: Uptime, settle: float, server_now: float, *, had_settled: bool) -> Unsettled | None:
    if uptime.is_crashing:
        return Unsettled("a container has crashed", is_bad_sign=True)
    if uptime.failing_from_age < settle + ROUNDING:
        return Unsettled("a new container is failing its liveness probe", is_bad_sign=True)
    after_crash = uptime.outlived_at + ROUNDING + settle - server_now
    left = max(uptime.since + ROUNDING + settle - server_now, after_crash)
    if left == math.inf:
        return Unsettled("no pod of its newest revision is seen to be ready", is_bad_sign=after_crash > 0)
    if left > 0:
        shown = format_duration(max(left - ROUNDING, 1.0) // 1 if settle >= 1 else left)
        return Unsettled(f"{shown} left{' after a crash' if after_crash > 0 else ''}", left, after_crash > 0)
    if uptime.is_stale and not had_settled:
        return Unsettled("its pods cannot be read just now")
    return None
