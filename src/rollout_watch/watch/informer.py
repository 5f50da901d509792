"""One resource's cache, and the streams that its subscribers share."""

from collections.abc import Collection

from anyio.abc import TaskGroup

from rollout_watch.base.listeners import Listeners
from rollout_watch.watch.cache import Cache
from rollout_watch.watch.decoder import Detail
from rollout_watch.watch.listwatch import ListWatch
from rollout_watch.watch.reflector import Reflector
from rollout_watch.watch.scope import Area, Scope, plan
from rollout_watch.watch.subscription import Stream, Subscription


class Informer:
    def __init__(self, tasks: TaskGroup, source: ListWatch, fields: str | None) -> None:
        self._tasks = tasks
        self.source = source
        self.fields = fields
        self.cache = Cache()
        # A stream with a subscriber that is not quiet changed its state, or any stream closed.
        self.stream_changed: Listeners[[Reflector]] = Listeners()
        self._subscriptions: set[Subscription] = set()
        self._streams: dict[Scope, Stream] = {}
        self._forbidden: set[Area] = set()
        self._crowded: set[Area] = set()
        source.outdated.add(self._restart)

    @property
    def reflectors(self) -> list[Reflector]:
        return [stream.reflector for stream in self._streams.values()]

    @property
    def is_idle(self) -> bool:
        return not self._subscriptions

    def subscribe(self, scopes: Collection[Scope], detail: Detail, *, quiet: bool = False) -> Subscription:
        subscription = Subscription(scopes, quiet)
        self._subscriptions.add(subscription)
        self.source.widen(detail)
        if (serving := self._running_streams_for(scopes)) is None:
            self._replan()
        else:
            subscription.assign(serving)
        return subscription

    def unsubscribe(self, subscription: Subscription) -> None:
        subscription.changed.clear()  # A fresh read may still be under way.
        self._subscriptions.discard(subscription)
        subscription.assign({})
        self._close_idle_streams()

    def _running_streams_for(self, scopes: Collection[Scope]) -> dict[Scope, Stream] | None:
        serving = {}
        for scope in scopes:
            wider = (
                stream
                for wide, stream in self._streams.items()
                if wide.area not in self._forbidden and wide.covers(scope)
            )
            if (stream := self._streams.get(scope) or next(wider, None)) is None:
                return None
            serving[scope] = stream
        return serving

    def _replan(self) -> None:
        needs = {scope for subscription in self._subscriptions for scope in subscription.scopes}
        serving: dict[Scope, Stream] = {}
        for scope, served in plan(needs, forbidden=self._forbidden, crowded=self._crowded).items():
            serving |= dict.fromkeys(served, self._streams.get(scope) or self._open(scope))
        for subscription in self._subscriptions:
            subscription.assign(serving)
        self._close_idle_streams()
        for subscription in list(self._subscriptions):
            subscription.changed.notify()

    def _open(self, scope: Scope) -> Stream:
        reflector = Reflector(self.source, self.cache, scope)
        reflector.changed.add(self._on_state)
        reflector.too_wide.add(self._narrow)
        stream = self._streams[scope] = Stream(reflector)
        self._tasks.start_soon(stream.run)
        return stream

    def _restart(self) -> None:
        for reflector in self.reflectors:
            reflector.restart()

    def _on_state(self, reflector: Reflector) -> None:
        stream = self._streams[reflector.scope]
        if reflector.in_sync and reflector.scope.area in self._forbidden:
            self._forbidden.discard(reflector.scope.area)
            self._replan()
        for subscription in list(stream.subscriptions):
            subscription.changed.notify()
        # Last, so that "synced" follows the events of the objects that were found.
        if not all(subscription.quiet for subscription in stream.subscriptions):
            self.stream_changed.notify(reflector)

    def _narrow(self, reflector: Reflector, forbidden: bool) -> None:
        known = self._forbidden if forbidden else self._crowded
        if reflector.scope.area not in known:
            known.add(reflector.scope.area)
            self._replan()

    def _close_idle_streams(self) -> None:
        idle = [scope for scope, stream in self._streams.items() if not stream.subscriptions]
        for scope in idle:
            stream = self._streams.pop(scope)
            stream.close()
            self.stream_changed.notify(stream.reflector)
        if idle and (self._streams or self.cache.listeners):
            self._forget_unwatched()

    def _forget_unwatched(self) -> None:
        areas = {scope.area for scope in self._streams}
        for (namespace, name), snapshot in list(self.cache.objects.items()):
            if areas.isdisjoint([(None, None), (namespace, None), (None, name), (namespace, name)]):
                self.cache.remove(snapshot)
