"""Stands between the event loop and the disk. Only what has been committed is served."""

import asyncio
import sqlite3
from collections import OrderedDict
from itertools import islice

import anyio
from anyio import to_thread
from msgspec import Struct

from rollout_watch.base import log
from rollout_watch.base.clock import Wakeup, now
from rollout_watch.daemon.history.database import READ_PATIENCE, HistoryDatabase, HistoryQuery
from rollout_watch.daemon.records import HistoryEntry, RolloutRecord

MOST_UNWRITTEN = 50_000
SLOW_WRITE = 2.0
# So that a busy cluster makes larger transactions, not more.
_WRITE_PAUSE = 0.05
_RETRY_PAUSE = 1.0
_EXPIRY_INTERVAL = 60.0
# A client that asks as soon as it has seen an event should find that event.
_CATCH_UP_PATIENCE = 1.0
_FIRST_RETRY_BATCH = 100
_SHUTDOWN_PATIENCE = 2.0


class HistoryUnavailable(Exception):
    """The disk failed, or did not answer in time."""


class HistoryStatistics(Struct, frozen=True):
    unwritten: int
    lag_seconds: float
    errors: int
    dropped: int


class HistoryStore:
    def __init__(self, database: HistoryDatabase) -> None:
        self._database = database
        # The latest entry of each rollout that waits for the disk, and since when it has.
        self._unwritten: OrderedDict[str, tuple[HistoryEntry, float]] = OrderedDict()
        self._arrived = Wakeup()
        self._attempted = asyncio.Event()
        # Not the default limiter, whose threads others need while the disk hangs.
        self._writing, self._reading = anyio.CapacityLimiter(1), anyio.CapacityLimiter(2)
        self._problem: str | None = None
        self._errors = self._dropped = 0

    def save(self, entry: HistoryEntry) -> None:
        key = entry.record.id
        since = self._unwritten[key][1] if key in self._unwritten else now()
        self._unwritten[key] = entry, since
        if len(self._unwritten) > MOST_UNWRITTEN:
            self._unwritten.popitem(last=False)
            if self._dropped % MOST_UNWRITTEN == 0:
                log.warning("history is dropping the oldest unwritten rollouts", limit=MOST_UNWRITTEN)
            self._dropped += 1
        self._arrived.set()

    async def select(self, query: HistoryQuery) -> list[RolloutRecord]:
        await self.flush(_CATCH_UP_PATIENCE)
        try:
            with anyio.fail_after(READ_PATIENCE):
                return await to_thread.run_sync(
                    self._database.select, query, abandon_on_cancel=True, limiter=self._reading
                )
        except TimeoutError:
            raise HistoryUnavailable("the history's disk is too slow") from None
        except sqlite3.Error as error:
            raise HistoryUnavailable(f"the history cannot be read: {error}") from None

    async def flush(self, patience: float) -> None:
        """Waits for what has been saved so far, unless the disk is known to be in trouble."""
        asked_at = now()
        with anyio.move_on_after(patience):
            while self._unwritten and self._oldest() <= asked_at and self._problem is None:
                await self._attempted.wait()

    @property
    def is_behind(self) -> bool:
        return bool(self._unwritten) and now() - self._oldest() >= _CATCH_UP_PATIENCE

    def statistics(self) -> HistoryStatistics:
        lag = now() - self._oldest() if self._unwritten else 0.0
        return HistoryStatistics(len(self._unwritten), lag, self._errors, self._dropped)

    async def run(self) -> None:
        """Until it is cancelled. What is unwritten then gets one last try."""
        try:
            await self._keep_writing()
        finally:
            with anyio.move_on_after(_SHUTDOWN_PATIENCE, shield=True):
                if self._unwritten:
                    await self._write([entry for entry, _ in self._unwritten.values()])
            if self._unwritten:
                log.warning("rollouts were not written to history", count=len(self._unwritten))

    async def _keep_writing(self) -> None:
        failed = False
        while True:
            # A long backlog is not encoded again and again for a disk that is still full.
            batch = [
                entry for entry, _ in islice(self._unwritten.values(), _FIRST_RETRY_BATCH if failed else None)
            ]
            failed = not await self._write(batch)
            self._attempted.set()
            self._attempted = asyncio.Event()
            if failed:
                await anyio.sleep(_RETRY_PAUSE)
                continue
            await anyio.sleep(_WRITE_PAUSE)
            if not self._unwritten:
                await self._arrived.wait(now() + _EXPIRY_INTERVAL)

    async def _write(self, batch: list[HistoryEntry]) -> bool:
        began = now()
        alarm = asyncio.get_running_loop().call_later(SLOW_WRITE, self._report, "the disk is slow")
        try:
            await to_thread.run_sync(
                self._database.write, batch, abandon_on_cancel=True, limiter=self._writing
            )
        except sqlite3.Error as error:
            self._errors += 1
            self._report(str(error))
            return False
        finally:
            alarm.cancel()
        for entry in batch:
            key = entry.record.id
            if key in self._unwritten and (latest := self._unwritten.pop(key)[0]) is not entry:
                self._unwritten[key] = latest, began
        if self._problem is not None and now() - began < SLOW_WRITE:
            self._problem = None
            log.info("history is being written again")
        return True

    def _report(self, problem: str) -> None:
        if problem != self._problem:
            self._problem = problem
            log.warning("history is not being written; tracking goes on", error=problem)

    def _oldest(self) -> float:
        return next(iter(self._unwritten.values()))[1]
