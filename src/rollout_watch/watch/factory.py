"""All the feeds of one connection: one for each resource that somebody wants."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection

from anyio.abc import TaskGroup
from msgspec import Struct

from rollout_watch.base.clock import now
from rollout_watch.kube.discovery import Discovery
from rollout_watch.kube.reader import Reader
from rollout_watch.kube.resources import Resource
from rollout_watch.watch.decoder import Detail
from rollout_watch.watch.informer import Informer, Subscription
from rollout_watch.watch.reflector import Reflector
from rollout_watch.watch.scope import Scope


class StreamStatistics(Struct, frozen=True):
    """The streams of one resource. The counts go on after they close."""

    resource: str
    open: int
    events: int
    lists: int
    restarts: int
    # How long the worst of them has been out of sync.
    stale_seconds: float


class InformerFactory:
    def __init__(
        self,
        tasks: TaskGroup,
        reader: Reader,
        discovery: Discovery,
        on_stream: Callable[[Resource, Reflector], None],
    ) -> None:
        self.tasks = tasks
        self.reader = reader
        self.discovery = discovery
        self._on_stream = on_stream
        # By resource, one for each version.
        self._feeds: defaultdict[str, list[Informer]] = defaultdict(list)
        self._counts: defaultdict[str, Counter[str]] = defaultdict(Counter)

    def subscribe(
        self,
        resource: Resource,
        scopes: Collection[Scope],
        detail: Detail,
        *,
        quiet: bool = False,
    ) -> Subscription:
        feeds = self._feeds[resource.name]
        feed = next((feed for feed in feeds if feed.source.resource.version == resource.version), None)
        if feed is None:
            feeds.append(feed := Informer(self, resource, detail, self._counts[resource.name]))
        feed.follow_mapper()
        return feed.subscribe(scopes, detail, quiet=quiet)

    def announce(self, resource: Resource, stream: Reflector) -> None:
        self._on_stream(resource, stream)

    def discard(self, feed: Informer) -> None:
        self._feeds[feed.source.resource.name].remove(feed)

    def statistics(self) -> list[StreamStatistics]:
        streams = {name: [s for feed in feeds for s in feed.streams] for name, feeds in self._feeds.items()}
        return [
            StreamStatistics(
                resource=name,
                open=len(streams[name]),
                events=counts["events"],
                lists=counts["lists"],
                restarts=counts["restarts"],
                stale_seconds=max(
                    (now() - s.state_since for s in streams[name] if not s.in_sync), default=0.0
                ),
            )
            for name, counts in self._counts.items()
        ]
