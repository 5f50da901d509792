"""An event loop whose clock jumps ahead whenever there is nothing to do."""

import asyncio
import selectors
import time
from datetime import UTC, datetime


class _Skipping(selectors.SelectSelector):
    clock = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "every task waits for ever"
        # Time passes in each turn, as on a real clock.
        self.clock += max(timeout, 1e-6)
        return []


class _Loop(asyncio.SelectorEventLoop):
    def __init__(self):
        self._skipping = _Skipping()
        super().__init__(self._skipping)

    def time(self):
        return self._skipping.clock


def now():
    return asyncio.get_running_loop().time()


def suspend(seconds):
    """Time passes, and nothing runs."""
    asyncio.get_running_loop()._skipping.clock += seconds


def stamp(offset=0):
    """The time as Kubernetes writes it."""
    return datetime.fromtimestamp(time.time() + offset, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def seconds_since(stamped):
    return time.time() - datetime.fromisoformat(stamped).timestamp()


def run(coroutine):
    loop = _Loop()
    try:
        return loop.run_until_complete(coroutine)
    finally:
        loop.close()
