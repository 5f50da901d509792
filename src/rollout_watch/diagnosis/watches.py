"""The streams that explain verdicts. They open on demand, are shared, and may be forbidden."""

from collections.abc import Callable, Mapping
from typing import Protocol

from msgspec import Struct

from rollout_watch.base import log
from rollout_watch.base.clock import now
from rollout_watch.base.model import Kind
from rollout_watch.base.scheduler import Scheduler, Timer
from rollout_watch.diagnosis.selector_union import SelectorUnion
from rollout_watch.watch.decoder import Detail
from rollout_watch.watch.factory import InformerFactory
from rollout_watch.watch.informer import Subscription
from rollout_watch.watch.scope import Scope
from rollout_watch.watch.snapshot import Snapshot

# A daemon would otherwise list every pod again for each rollout.
_LINGER = 600.0
# A stream that is back sooner than this is not worth a warning.
_OUTAGE = 3.0


class Topic(Struct, frozen=True, eq=False):
    kind: Kind
    detail: Detail
    listener: Callable[[Snapshot, bool], None]
    # What to say, once, if it is forbidden.
    loss: str
    fields: str | None = None


class TapUser(Protocol):
    def news(self) -> None: ...


class OwnedWatch:
    """One topic in one namespace."""

    def __init__(
        self, taps: "OwnedWatches", topic: Topic, namespace: str | None, sieve: SelectorUnion
    ) -> None:
        self.sieve = sieve
        self._taps = taps
        self.topic = topic
        self.namespace = namespace
        self.users: set[TapUser] = set()
        self.subscription: Subscription | None = None
        self.in_sync = False
        # It has given what it can: its objects, or a failure.
        self.settled = False
        self._doubters: set[TapUser] = set()
        self._idle_until = 0.0
        self._alarm = Timer(taps.scheduler, self._close_if_idle)
        self._outage: Timer | None = None

    def is_fresh(self, as_of: float, user: TapUser) -> bool:
        """A watch that has silently died still looks in sync, so the server is asked."""
        if self.subscription is not None and self.subscription.is_fresh(as_of):
            return True
        self._doubters.add(user)
        return False

    def leave(self, user: TapUser) -> None:
        self.users.discard(user)
        self._doubters.discard(user)
        if not self.users:
            self._idle_until = now() + _LINGER
            self._alarm.set(self._idle_until)

    def on_state(self) -> None:
        if self.subscription is None:
            return
        streams = self.subscription.streams
        if any(stream.state == "forbidden" for stream in streams):
            self._taps.note_loss(self.topic, self.subscription.feed.source.resource.name, self.namespace)
        if not any(stream.state == "interrupted" for stream in streams):
            self._end_outage()
        elif self._outage is None:
            self._outage = Timer(self._taps.scheduler, self._warn_of_outage)
            self._outage.set(now() + _OUTAGE)
        while self._doubters:
            self._doubters.pop().news()
        state = (self.subscription.in_sync, all(stream.state != "starting" for stream in streams))
        if state != (self.in_sync, self.settled):
            self.in_sync, self.settled = state
            for user in self.users:
                user.news()
            self._taps.tell_progress()

    def close(self) -> None:
        self._alarm.discard()
        self._end_outage()
        self._taps.forget(self)

    def _end_outage(self) -> None:
        if self._outage is not None:
            self._outage.discard()
            self._outage = None

    def _warn_of_outage(self) -> None:
        if self.subscription is None:
            return
        resource = self.subscription.feed.source.resource.name
        where = f" in namespace {self.namespace}" if self.namespace else ""
        why = next((s.message for s in self.subscription.streams if s.state == "interrupted"), "")
        log.warning(f"cannot read {resource}{where}, so causes may be missing or out of date: {why}")

    def _close_if_idle(self) -> None:
        if not self.users and now() >= self._idle_until:
            self.close()
        elif not self.users:
            self._alarm.set(self._idle_until)


class OwnedWatches:
    def __init__(self, pool: InformerFactory, scheduler: Scheduler) -> None:
        self._pool = pool
        self.scheduler = scheduler
        self.on_progress: set[Callable[[], None]] = set()
        self._taps: dict[Topic, dict[str | None, OwnedWatch]] = {}
        self._noted: set[str] = set()

    def join(
        self, topic: Topic, namespace: str | None, user: TapUser, labels: Mapping[str, str] = {}
    ) -> OwnedWatch:
        """`labels` are some that all the objects which the user needs have."""
        siblings = self._taps.setdefault(topic, {})
        if (tap := siblings.get(namespace)) is None:
            tap = siblings[namespace] = OwnedWatch(self, topic, namespace, SelectorUnion(labels))
            self._open(tap)
        elif tap.subscription is not None and not tap.sieve.passes(labels):
            self._widen(tap, tap.subscription, labels)
        tap.users.add(user)
        return tap

    def close_idle(self) -> None:
        for tap in [tap for siblings in self._taps.values() for tap in siblings.values() if not tap.users]:
            tap.close()

    def forget(self, tap: OwnedWatch) -> None:
        siblings = self._taps[tap.topic]
        del siblings[tap.namespace]
        if not siblings:
            del self._taps[tap.topic]
        if tap.subscription is None:
            return
        cache = tap.subscription.feed.cache
        if not any(other.subscription for other in siblings.values()):
            cache.listeners.remove(tap.topic.listener)
            for snapshot in cache.objects.values():
                tap.topic.listener(snapshot, True)
        tap.subscription.close()

    def tell_progress(self) -> None:
        for notify in self.on_progress:
            notify()

    def note_loss(self, topic: Topic, resource: str, namespace: str | None) -> None:
        if topic.loss not in self._noted:
            self._noted.add(topic.loss)
            where = f" in namespace {namespace}" if namespace else ""
            log.warning(f"reading {resource}{where} is forbidden, so {topic.loss}")

    def _widen(self, tap: OwnedWatch, narrow: Subscription, labels: Mapping[str, str]) -> None:
        if tap.settled:
            # Once, to everything, and with no gap in which the pods' symptoms would be forgotten.
            tap.sieve.admit({})
        else:
            tap.sieve.admit(labels)
            narrow.close()
        self._open(tap)
        narrow.close()

    def _open(self, tap: OwnedWatch) -> None:
        topic = tap.topic
        resource = self._pool.discovery.latest.by_kind(topic.kind)
        if resource is None:
            tap.settled = True
            return
        scope = Scope(tap.namespace, labels=tap.sieve.selector(), fields=topic.fields)
        tap.subscription = self._pool.subscribe(resource, [scope], topic.detail, quiet=True)
        tap.subscription.notify = tap.on_state
        cache = tap.subscription.feed.cache
        if topic.listener not in cache.listeners:
            cache.listeners.append(topic.listener)
            for snapshot in cache.objects.values():
                topic.listener(snapshot, False)
        tap.on_state()
