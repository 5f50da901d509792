"""Everything that has to be looked at again later, served by one task."""

import heapq
import itertools
import math
from collections.abc import Callable

from anyio.lowlevel import checkpoint

from rollout_watch.base.clock import Wakeup, now

# Thousands of alarms can fall due together, and streams must be read meanwhile.
_BETWEEN_PAUSES = 100


class Timer:
    """Rings once, at the earliest time for which it was set."""

    __slots__ = ("_scheduler", "due", "ring")

    def __init__(self, scheduler: "Scheduler", ring: Callable[[], None]) -> None:
        self._scheduler = scheduler
        self.ring: Callable[[], None] | None = ring
        self.due = math.inf

    def set(self, due: float) -> None:
        if due < self.due and self.ring is not None:
            self.due = due
            self._scheduler.add(self)

    def discard(self) -> None:
        self.ring, self.due = None, math.inf


class Scheduler:
    def __init__(self) -> None:
        self._heap: list[tuple[float, int, Timer]] = []
        self._order = itertools.count()
        self._tidy_at = 1000
        self._earlier = Wakeup()

    def add(self, alarm: Timer) -> None:
        if len(self._heap) > self._tidy_at:
            self._heap = [entry for entry in self._heap if entry[0] == entry[2].due]
            heapq.heapify(self._heap)
            self._tidy_at = 1000 + 2 * len(self._heap)
        heapq.heappush(self._heap, (alarm.due, next(self._order), alarm))
        if self._heap[0][2] is alarm:
            self._earlier.set()

    async def run(self) -> None:
        for turn in itertools.count(1):
            while not self._heap or self._heap[0][0] > now():
                await self._earlier.wait(self._heap[0][0] if self._heap else math.inf)
            due, _, alarm = heapq.heappop(self._heap)
            if due == alarm.due and alarm.ring is not None:
                alarm.due = math.inf
                alarm.ring()
            if turn % _BETWEEN_PAUSES == 0:
                await checkpoint()
