"""One resource's cache, and the streams that its subscribers share."""

import math
from collections import Counter
from collections.abc import Callable, Collection
from typing import Protocol

import anyio
from anyio.abc import TaskGroup

from rollout_watch.base.clock import now
from rollout_watch.base.model import Kind
from rollout_watch.kube.discovery import Discovery
from rollout_watch.kube.reader import Reader
from rollout_watch.kube.resources import Resource
from rollout_watch.watch.barrier import Claim, ReadBarrier
from rollout_watch.watch.cache import Cache
from rollout_watch.watch.decoder import Detail
from rollout_watch.watch.listwatch import ListWatch
from rollout_watch.watch.reflector import Reflector
from rollout_watch.watch.scope import FEW, Area, Scope, plan
from rollout_watch.watch.snapshot import Snapshot

# Streams that break together share one discovery.
_JUST_READ = 0.1


class FeedOwner(Protocol):
    tasks: TaskGroup
    reader: Reader
    discovery: Discovery

    def announce(self, resource: Resource, stream: Reflector) -> None: ...

    def discard(self, feed: "Informer") -> None: ...


class Subscription:
    """Keeps some scopes in a feed's cache.

    Set `notify` to hear of changes to their streams' state. It must not subscribe to this feed or close.
    """

    def __init__(self, feed: "Informer", scopes: Collection[Scope], quiet: bool) -> None:
        self.feed = feed
        self.scopes = scopes
        self.notify: Callable[[], None] = _nobody
        # Its streams are not the subject of `stream` events.
        self.quiet = quiet
        self._opened_at = now()
        self._claims: dict[_Line, Claim] = {}

    @property
    def streams(self) -> list[Reflector]:
        return [line.stream for line in self._claims]

    @property
    def in_sync(self) -> bool:
        # Streams sync in the order of their creation, so the last says no soonest.
        return all(line.stream.in_sync for line in reversed(self._claims))

    def is_fresh(self, as_of: float = -math.inf) -> bool:
        """Whether the cache has all writes up to `as_of`, the subscription, and the last interruption.

        If that is not known yet, it is found out, and `notify` follows.
        """
        if not self.in_sync:
            return False
        as_of = max(as_of, self._opened_at)
        answers = [line.freshness.holds(claim, as_of) for line, claim in self._claims.items()]
        return all(answers)

    def is_ghost(self, newcomer: Snapshot) -> bool:
        return any(line.freshness.is_ghost(claim, newcomer) for line, claim in self._claims.items())

    def close(self) -> None:
        self.notify = _nobody  # A fresh read may still be under way.
        self.feed._unsubscribe(self)


def _nobody() -> None:
    pass


class _Line:
    """A running stream and who depends on it."""

    def __init__(self, feed: "Informer", scope: Scope) -> None:
        self.stream = Reflector(feed, scope)
        self.freshness = ReadBarrier(feed, self.stream)
        self.subscriptions: set[Subscription] = set()
        self.lifetime = anyio.CancelScope()

    async def run(self) -> None:
        with self.lifetime:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self.freshness.run)
                await self.stream.run()


class Informer:
    def __init__(self, owner: FeedOwner, resource: Resource, detail: Detail, counts: Counter[str]) -> None:
        self._owner = owner
        self.source = ListWatch(owner.reader, resource, detail)
        self.cache = Cache()
        self.counts = counts
        # Narrow rights can take a stream for each of thousands of names.
        self.list_slots = anyio.Semaphore(FEW, fast_acquire=True)
        self.on_redefinition: list[Callable[[], None]] = []
        self._subscriptions: set[Subscription] = set()
        self._lines: dict[Scope, _Line] = {}
        self._forbidden: set[Area] = set()
        self._crowded: set[Area] = set()
        self._relocating = False

    @property
    def streams(self) -> list[Reflector]:
        return [line.stream for line in self._lines.values()]

    def subscribe(self, scopes: Collection[Scope], detail: Detail, *, quiet: bool) -> Subscription:
        subscription = Subscription(self, scopes, quiet)
        self._subscriptions.add(subscription)
        joined = self.source.detail.joined(detail)
        if joined != self.source.detail:
            self._read_from(self.source.resource, joined)
        if not self._bind(subscription):
            self._replan()
        return subscription

    def state_changed(self, stream: Reflector) -> None:
        if not self._runs(stream):
            return
        line = self._lines[stream.scope]
        if stream.in_sync and stream.scope.area in self._forbidden:
            self._forbidden.discard(stream.scope.area)
            self._replan()
        for subscription in list(line.subscriptions):
            subscription.notify()
        # Last, so that "synced" follows the events of the objects that were found.
        if not all(subscription.quiet for subscription in line.subscriptions):
            self._owner.announce(self.source.resource, stream)

    def narrow(self, stream: Reflector, *, forbidden: bool) -> bool:
        if not self._runs(stream):
            return True  # It was closed as its answer arrived.
        known = self._forbidden if forbidden else self._crowded
        if stream.scope.area not in known:
            known.add(stream.scope.area)
            self._replan()
        return not self._runs(stream)

    def relocate_soon(self) -> None:
        """In the background: a stream that waited for discovery would not notice an outage."""

        async def relocate_once() -> None:
            await self.relocate()
            self._relocating = False

        if not self._relocating:
            self._relocating = True
            self._owner.tasks.start_soon(relocate_once)

    async def relocate(self) -> bool:
        mapper = await self._owner.discovery.mapper(max_age=_JUST_READ)
        return self.follow_mapper() or self.source.resource.group in mapper.unavailable_groups

    def follow_mapper(self) -> bool:
        """Take on the latest known definition of the resource. False when there is none."""
        old = self.source.resource
        new = self._owner.discovery.latest.by_kind(Kind(old.group, old.version, old.kind))
        if new is None or new.name != old.name:
            return False
        if new != old:
            self._read_from(new, self.source.detail)
            for notify in self.on_redefinition:
                notify()
        return True

    def _runs(self, stream: Reflector) -> bool:
        return stream.scope in self._lines and self._lines[stream.scope].stream is stream

    def _read_from(self, resource: Resource, detail: Detail) -> None:
        self.source = ListWatch(self._owner.reader, resource, detail)
        for stream in self.streams:
            stream.restart()

    def _bind(self, subscription: Subscription) -> bool:
        """Attach to the running streams, if they cover it all."""
        parts: dict[_Line, list[Scope]] = {}
        for scope in subscription.scopes:
            line = self._lines.get(scope) or self._wider_line(scope)
            if line is None:
                return False
            parts.setdefault(line, []).append(scope)
        self._assign(subscription, parts)
        return True

    def _wider_line(self, scope: Scope) -> _Line | None:
        readable = (line for wide, line in self._lines.items() if wide.area not in self._forbidden)
        return next((line for line in readable if line.stream.scope.covers(scope)), None)

    def _assign(self, subscription: Subscription, parts: dict[_Line, list[Scope]]) -> None:
        for line in subscription._claims.keys() - parts.keys():
            line.subscriptions.discard(subscription)
            line.freshness.forget(subscription._claims.pop(line))
        for line, scopes in parts.items():
            line.subscriptions.add(subscription)
            if line not in subscription._claims or subscription._claims[line].scopes != scopes:
                subscription._claims[line] = Claim(scopes, lambda: subscription.notify())

    def _replan(self) -> None:
        needs = {scope for subscription in self._subscriptions for scope in subscription.scopes}
        serving: dict[Scope, _Line] = {}
        for scope, served in plan(needs, forbidden=self._forbidden, crowded=self._crowded).items():
            if scope not in self._lines:
                self._lines[scope] = _Line(self, scope)
                self._owner.tasks.start_soon(self._lines[scope].run)
            serving |= dict.fromkeys(served, self._lines[scope])
        for subscription in self._subscriptions:
            parts: dict[_Line, list[Scope]] = {}
            for scope in subscription.scopes:
                parts.setdefault(serving[scope], []).append(scope)
            self._assign(subscription, parts)
        self._close_idle_lines()
        for subscription in list(self._subscriptions):
            subscription.notify()

    def _unsubscribe(self, subscription: Subscription) -> None:
        if subscription in self._subscriptions:
            self._subscriptions.remove(subscription)
            self._assign(subscription, {})
            self._close_idle_lines()

    def _close_idle_lines(self) -> None:
        idle = [scope for scope, line in self._lines.items() if not line.subscriptions]
        for scope in idle:
            self._lines.pop(scope).lifetime.cancel()
        if not self._lines:
            self._owner.discard(self)
        if idle and (self._lines or self.cache.listeners):
            self._forget_unwatched()

    def _forget_unwatched(self) -> None:
        areas = {scope.area for scope in self._lines}
        for (namespace, name), snapshot in list(self.cache.objects.items()):
            if areas.isdisjoint([(None, None), (namespace, None), (None, name), (namespace, name)]):
                self.cache.remove(snapshot)
