"""Metrics of the history and the notifications, and those that name unready objects."""

import heapq
from collections.abc import Iterator

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from rollout_watch.base.clock import now
from rollout_watch.base.events import Event, StatusEvent
from rollout_watch.base.model import Identity, Status, identity
from rollout_watch.daemon.history.store import HistoryStore
from rollout_watch.daemon.http.metrics import labelled_metrics
from rollout_watch.daemon.notify.notifier import Notifier

MOST_OBJECT_SERIES = 1000
# An operator may put any text there.
_LONGEST_REASON = 64


class ReportingMetrics(Collector):
    def __init__(self, history: HistoryStore, notifier: Notifier) -> None:
        self._history, self._notifier = history, notifier

    def collect(self) -> Iterator[Metric]:
        history = self._history.statistics()
        for family, name, value, description in (
            (GaugeMetricFamily, "unwritten", history.unwritten, "Rollouts that wait for the disk."),
            (GaugeMetricFamily, "lag_seconds", history.lag_seconds, "How long the oldest has waited."),
            (CounterMetricFamily, "errors", history.errors, "Failed attempts to write."),
            (CounterMetricFamily, "dropped", history.dropped, "Rollouts that were dropped unwritten."),
        ):
            yield family(f"rollout_watch_history_{name}", description, value)
        if outboxes := self._notifier.statistics():
            yield from labelled_metrics(
                "receiver",
                outboxes,
                (GaugeMetricFamily, "notifications_queued", "queued", "Notifications still to deliver."),
                (CounterMetricFamily, "notifications_delivered", "delivered", "Notifications delivered."),
                (CounterMetricFamily, "notifications_dropped", "dropped", "Notifications given up."),
                (CounterMetricFamily, "notification_errors", "errors", "Failed attempts to deliver."),
            )


class ObjectMetrics(Collector):
    def __init__(self) -> None:
        # Each one's latest event, and since when it has been unready.
        self._unready: dict[Identity, tuple[StatusEvent, float]] = {}

    def record(self, event: Event) -> None:
        if isinstance(event, StatusEvent):
            key = identity(event.object)
            last, since = self._unready.pop(key, (event, now()))
            if event.status not in (Status.CURRENT, Status.NOT_FOUND):
                self._unready[key] = event, since if last.object.uid == event.object.uid else now()

    def collect(self) -> Iterator[Metric]:
        metric = GaugeMetricFamily(
            "rollout_watch_object_unready_seconds",
            "How long an object has not been Current.",
            labels=("group", "kind", "namespace", "name", "status", "reason"),
        )
        for event, since in heapq.nsmallest(MOST_OBJECT_SERIES, self._unready.values(), key=_rank):
            labels = [part or "" for part in identity(event.object)]
            metric.add_metric(
                (*labels, event.status, event.reason[:_LONGEST_REASON]), round(now() - since, 3)
            )
        yield metric
        omitted = max(0, len(self._unready) - MOST_OBJECT_SERIES)
        yield GaugeMetricFamily("rollout_watch_objects_omitted", "Unready objects with no series.", omitted)


def _rank(unready: tuple[StatusEvent, float]) -> tuple[bool, bool, float]:
    """Failed Jobs pile up until someone deletes them, and must not crowd workloads out."""
    event, since = unready
    return event.object.kind == "Job", event.status is not Status.FAILED, since
