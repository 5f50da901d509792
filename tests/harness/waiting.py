"""Wait for a condition, with a deadline."""

import asyncio
import inspect
import time

TIMEOUT = 60.0


def until(predicate, *, timeout=TIMEOUT, what=None):
    """Call `predicate` until it returns something true, and return that."""
    for pause in _pauses(timeout):
        if value := predicate():
            return value
        time.sleep(pause)
    raise _gave_up(predicate, timeout, what)


async def async_until(predicate, *, timeout=TIMEOUT, what=None):
    """Like `until`, while the event loop keeps running. The predicate may be async."""
    for pause in _pauses(timeout):
        value = predicate()
        if inspect.isawaitable(value):
            value = await value
        if value:
            return value
        await asyncio.sleep(pause)
    raise _gave_up(predicate, timeout, what)


def _pauses(timeout):
    deadline, pause = time.monotonic() + timeout, 0.005
    while time.monotonic() < deadline:
        yield pause
        pause = min(pause * 1.5, 0.1)
    yield 0


def _gave_up(predicate, timeout, what):
    return AssertionError(f"waited {timeout:g}s in vain for {what or predicate}")
