"""What the daemon was told to watch, kept under watch. It is also the limit of what /v1 may tell."""

from collections.abc import Callable

from msgspec import Struct

from rollout_watch.base import log
from rollout_watch.base.clock import Wakeup
from rollout_watch.base.errors import AccessDenied, InputError
from rollout_watch.base.selector import Selector
from rollout_watch.daemon.rollouts import Rollouts
from rollout_watch.kube.resources import Resource
from rollout_watch.rules import parse_expression
from rollout_watch.status.cluster import Cluster
from rollout_watch.status.options import Options
from rollout_watch.status.store import Record
from rollout_watch.waits.queries import ResourceQuery
from rollout_watch.watch.decoder import METADATA, Detail
from rollout_watch.watch.reflector import Reflector
from rollout_watch.watch.scope import Scope
from rollout_watch.watch.snapshot import Snapshot

# Diagnosis reads these whatever their labels, into the cache that a wait for a name looks at.
_READ_FOR_DIAGNOSIS = ("pods", "replicasets.apps", "events")


class Brief(Struct, frozen=True):
    types: list[str]
    # Empty means the context's, unless the options say all.
    namespaces: list[str]
    selector: Selector | None
    options: Options


class OutOfBounds(InputError):
    """A request about something that the daemon does not watch."""


class _Post:
    """One resource in one namespace, or in all."""

    audible = True
    keeps_outcomes = False
    hint_if_missing: str | None = None

    def __init__(
        self,
        engine: Cluster,
        resource: Resource,
        scope: Scope,
        options: Options,
        rollouts: Rollouts,
        wake: Callable[[], None],
        *,
        is_late: bool,
    ) -> None:
        self.scope = scope
        self._rollouts = rollouts
        self._wake = wake
        self.attached = False
        # Whether its type came after the daemon started, and its first objects with it.
        self._is_late = is_late
        rule = engine.resolver.rule(resource, options.rules)
        # So that a wait for a condition needs no new list.
        also = (
            METADATA if rule.metadata_only else Detail(parse_expression("condition=Ready").reads, images=True)
        )
        self.subscription, self.board = engine.lease(resource, [scope], rule, options.policy, also=also)
        self.subscription.notify = self._on_streams
        self._on_streams()

    def update(self, record: Record, before: Snapshot | None) -> None:
        if self.attached or self._is_late:
            # An object can also appear by gaining a label, or because it could not be seen before.
            surely_new = self.attached and self.scope.labels is None
            self._rollouts.update(
                self.board, record, before if self.attached else None, surely_new=surely_new
            )

    def drop(self, record: Record) -> None:
        self._rollouts.abandon(self.board, record, "it is no longer watched")

    def _on_streams(self) -> None:
        if not self.attached and self.subscription.in_sync:
            self.board.attach(self, (), [self.scope])
            self.attached = True
        self._wake()


class Survey:
    def __init__(self, engine: Cluster, brief: Brief) -> None:
        self._engine = engine
        self._brief = brief
        self.options = brief.options
        self.namespaces = brief.namespaces or [engine.connection.namespace]
        self._rollouts = Rollouts(engine.bus)
        self._posts: dict[str, list[_Post]] = {}
        self._pending = list(brief.types)
        self._discovered = False
        self._changed = Wakeup()

    @property
    def resources(self) -> list[Resource]:
        return [posts[0].board.resource for posts in self._posts.values()]

    @property
    def streams(self) -> list[tuple[Resource, Reflector]]:
        posts = [post for posts in self._posts.values() for post in posts]
        return list(
            {s: (post.board.resource, s) for post in posts for s in post.subscription.streams}.values()
        )

    @property
    def in_sync(self) -> bool:
        return self._discovered and all(stream.in_sync for _, stream in self.streams)

    @property
    def missing_types(self) -> int:
        removed = {resource.name for resource, stream in self.streams if stream.state == "missing"}
        return len(self._pending) + len(removed) if self._discovered else 0

    async def run(self) -> None:
        resolver = self._engine.resolver
        await resolver.refresh(self._pending)
        self._open_known_types()
        self._discovered = True
        for wanted in self._pending:
            log.warning(f"waiting for its CRD: {resolver.why_unknown(wanted)}")
        while True:
            (resolver.expect if self._pending else resolver.stop_expecting)(self._changed.set)
            await self._changed.wait()
            self._open_known_types()
            self._give_up_if_all_is_forbidden()

    def confine(self, demand: ResourceQuery, options: Options) -> None:
        # The caller may have installed the CRD a moment ago, or be ahead of the daemon's own start.
        self._open_known_types()
        name = demand.resource.name
        posts = self._posts.get(name)
        if posts is None:
            raise OutOfBounds(f"this daemon does not watch {name}")
        labels, resource = self._brief.selector, posts[0].board.resource
        if labels is not None:
            self._confine_to_labels(demand, options, labels)
        if options.policy.expression and options.rules.lookup(resource.group, resource.kind).metadata_only:
            raise OutOfBounds(f"this daemon reads only the metadata of {name}")
        served_by = [Scope(scope.namespace, scope.name, labels) for scope in demand.scopes]
        for scope in served_by:
            post = next((post for post in posts if post.scope.covers(scope)), None)
            if post is None:
                where = f"namespace {scope.namespace}" if scope.namespace else "all namespaces"
                raise OutOfBounds(f"this daemon does not watch {name} in {where}")
            if refused := [stream for stream in post.subscription.streams if stream.state == "forbidden"]:
                raise AccessDenied(f"forbidden: {refused[0].message}")
        demand.resource, demand.served_by = resource, served_by

    def _confine_to_labels(self, demand: ResourceQuery, options: Options, labels: Selector) -> None:
        limit = f"this daemon sees only objects with the labels {labels.text}"
        if options.goal == "delete":
            raise OutOfBounds(f"{limit}, so it cannot tell that an object is gone")
        # Part of a selection would pass for the whole of it.
        if not all(scope.labels and scope.labels.includes(labels) for scope in demand.selections):
            raise OutOfBounds(f"{limit}; add them to the selector")
        diagnoses_others = self.options.policy.diagnose and len(self._posts) + len(self._pending) > 1
        if demand.names and diagnoses_others and demand.resource.name in _READ_FOR_DIAGNOSIS:
            raise OutOfBounds(f"{limit}; ask for {demand.resource.name} with a selector, not by name")
        demand.hint_if_missing = limit

    def _open_known_types(self) -> None:
        for wanted in list(self._pending):
            for resource in self._engine.resolver.find(wanted):
                if resource.name not in self._posts:
                    self._posts[resource.name] = [
                        self._open(resource, scope) for scope in self._scopes(resource)
                    ]
                self._pending = [other for other in self._pending if other != wanted]

    def _scopes(self, resource: Resource) -> list[Scope]:
        everywhere = self.options.all_namespaces or not resource.namespaced
        return [
            Scope(name, labels=self._brief.selector) for name in ([None] if everywhere else self.namespaces)
        ]

    def _open(self, resource: Resource, scope: Scope) -> _Post:
        wake = self._changed.set
        return _Post(
            self._engine, resource, scope, self.options, self._rollouts, wake, is_late=self._discovered
        )

    def _give_up_if_all_is_forbidden(self) -> None:
        streams = [stream for _, stream in self.streams]
        has_seen = any(post.attached for posts in self._posts.values() for post in posts)
        if streams and not (has_seen or self._pending) and all(s.state == "forbidden" for s in streams):
            raise AccessDenied(f"forbidden: {streams[0].message}")
