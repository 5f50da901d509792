"""The event loop's clock, and a reusable way for plain callbacks to wake one task."""

import asyncio
import math

import anyio


def now() -> float:
    return asyncio.get_running_loop().time()


class Wakeup:
    """A `set` while nobody waits is remembered; several count as one."""

    def __init__(self) -> None:
        self._event = asyncio.Event()

    def set(self) -> None:
        self._event.set()

    async def wait(self, until: float = math.inf) -> None:
        if until == math.inf:
            await self._event.wait()
        else:
            with anyio.CancelScope(deadline=until):
                await self._event.wait()
        self._event.clear()
