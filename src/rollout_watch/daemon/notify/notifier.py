"""Hands the chosen phases to every receiver's outbox."""

from collections.abc import Collection, Sequence

import anyio

from rollout_watch.base import log
from rollout_watch.base.clock import now
from rollout_watch.daemon.notify.outbox import Outbox, OutboxStatistics, Receiver
from rollout_watch.daemon.records import RolloutRecord

_SHUTDOWN_PATIENCE = 2.0


class Notifier:
    def __init__(self, receivers: Sequence[Receiver], phases: Collection[str]) -> None:
        # Logs and metrics know a receiver by its place among the options.
        self._outboxes = [Outbox(str(number), receiver) for number, receiver in enumerate(receivers, 1)]
        self._phases = phases

    def notify(self, record: RolloutRecord) -> None:
        if record.phase in self._phases:
            for outbox in self._outboxes:
                outbox.put(record)

    def statistics(self) -> list[OutboxStatistics]:
        return [outbox.statistics() for outbox in self._outboxes]

    async def run(self) -> None:
        """Until it is cancelled. What is queued then gets one last try."""
        deliveries = anyio.CancelScope(shield=True)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._deliver, deliveries)
            try:
                await anyio.sleep_forever()
            finally:
                deliveries.deadline = now() + _SHUTDOWN_PATIENCE
                for outbox in self._outboxes:
                    outbox.close()

    async def _deliver(self, scope: anyio.CancelScope) -> None:
        with scope:
            async with anyio.create_task_group() as tasks:
                for outbox in self._outboxes:
                    tasks.start_soon(outbox.run)
        for left in self.statistics():
            if left.queued:
                log.warning("notifications were not delivered", receiver=left.receiver, count=left.queued)
