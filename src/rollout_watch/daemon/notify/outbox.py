"""One receiver's bounded queue, and the retries that empty it."""

from collections import deque
from collections.abc import Sequence
from typing import Protocol

import anyio
from msgspec import Struct

from rollout_watch.base import log
from rollout_watch.base.clock import Wakeup, now
from rollout_watch.base.model import identity
from rollout_watch.daemon.records import RolloutRecord
from rollout_watch.kube.backoff import Backoff

MOST_QUEUED = 10_000
GIVE_UP_AFTER = 3600.0
_LONGEST_PAUSE = 30.0
_LONGEST_RETRY_AFTER = 600.0
# How long each digest of a run gathers before it is sent. A quiet spell ends the run.
GATHER_TIMES = (2.0, 5.0, 10.0, 30.0, 60.0, 120.0)
_QUIET_SPELL = 60.0


class DeliveryError(Exception):
    """Its text goes to the log, so it quotes neither the URL, nor the reply, nor a library's error."""

    def __init__(self, why: str, *, retry: bool = True, retry_after: float = 0.0) -> None:
        super().__init__(why)
        self.retry, self.retry_after = retry, retry_after


class Receiver(Protocol):
    # Whether it is sent all that has gathered at once, rather than one record at a time.
    takes_digests: bool

    async def send(self, records: Sequence[RolloutRecord]) -> None: ...


class OutboxStatistics(Struct, frozen=True):
    receiver: str
    queued: int
    delivered: int
    dropped: int
    errors: int


class _Queued(Struct, frozen=True):
    record: RolloutRecord
    expires: float


class Outbox:
    def __init__(self, name: str, receiver: Receiver) -> None:
        self._name, self._receiver = name, receiver
        self._queue: deque[_Queued] = deque()
        self._sending: list[_Queued] = []
        self._arrived = Wakeup()
        self._closing = anyio.Event()
        self._backoff = Backoff(0.5, _LONGEST_PAUSE)
        self._problem: str | None = None
        self._is_dropping = False
        self._delivered = self._dropped = self._errors = 0

    def put(self, record: RolloutRecord) -> None:
        self._queue.append(_Queued(record, now() + GIVE_UP_AFTER))
        self._trim()
        self._arrived.set()

    def close(self) -> None:
        """`run` sends what is left without a pause, and returns at its end or at the first failure."""
        self._closing.set()
        self._arrived.set()

    def statistics(self) -> OutboxStatistics:
        queued = len(self._queue) + len(self._sending)
        return OutboxStatistics(self._name, queued, self._delivered, self._dropped, self._errors)

    async def run(self) -> None:
        digests, last_sent = 0, now()
        while self._queue or not self._closing.is_set():
            if not self._queue:
                await self._arrived.wait()
                continue
            if self._receiver.takes_digests:
                if now() - last_sent > _QUIET_SPELL:
                    digests = 0
                await self._pause(GATHER_TIMES[min(digests, len(GATHER_TIMES) - 1)])
            while self._queue and (error := await self._attempt()) is not None:
                if self._closing.is_set():
                    return
                await self._pause(
                    max(self._backoff.next_pause(), min(error.retry_after, _LONGEST_RETRY_AFTER))
                )
                while self._queue and self._queue[0].expires < now():
                    self._drop([self._queue.popleft()], "it could not be delivered for an hour")
            digests, last_sent = digests + 1, now()

    async def _attempt(self) -> DeliveryError | None:
        """The error, if it is worth another try."""
        count = len(self._queue) if self._receiver.takes_digests else 1
        batch = self._sending = [self._queue.popleft() for _ in range(count)]
        try:
            await self._receiver.send([queued.record for queued in batch])
        except DeliveryError as error:
            self._sending = []
            self._errors += 1
            if str(error) != self._problem:
                self._problem = str(error)
                log.warning("a notification failed", receiver=self._name, error=self._problem)
            if error.retry:
                self._requeue(batch)
                return error
            self._drop(batch, "the receiver refused it")
            return None
        self._sending = []
        self._delivered += count
        self._backoff.reset()
        if self._problem is not None:
            log.info("notifications are being delivered again", receiver=self._name)
        self._problem, self._is_dropping = None, False
        return None

    def _requeue(self, batch: list[_Queued]) -> None:
        """Other objects go first, lest one record that the receiver chokes on hold them up."""
        self._queue.extendleft(reversed(batch))
        self._trim()
        failed = {identity(queued.record.object) for queued in batch}
        self._queue = deque(sorted(self._queue, key=lambda queued: identity(queued.record.object) in failed))

    def _trim(self) -> None:
        while len(self._queue) > MOST_QUEUED:
            self._drop([self._queue.popleft()], "the queue is full")

    def _drop(self, batch: list[_Queued], why: str) -> None:
        self._dropped += len(batch)
        if not self._is_dropping:
            self._is_dropping = True
            log.warning("notifications are being dropped", receiver=self._name, reason=why)

    async def _pause(self, seconds: float) -> None:
        with anyio.move_on_after(seconds):
            await self._closing.wait()
