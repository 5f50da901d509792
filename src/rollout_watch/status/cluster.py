"""Owns the connection and every background task, and lends out boards."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Collection, Sequence
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from typing import Any

import anyio
from anyio.abc import TaskGroup

from rollout_watch.base.errors import RolloutWatchError
from rollout_watch.base.events import StreamEvent
from rollout_watch.base.projection import union
from rollout_watch.base.scheduler import Scheduler
from rollout_watch.diagnosis.diagnoser import Diagnosis
from rollout_watch.diagnosis.facts import POD_FACT_READS, REPLICA_SET_READS
from rollout_watch.diagnosis.newest import OWNER_READS
from rollout_watch.kube.connection import Connection, connect
from rollout_watch.kube.discovery import Discovery
from rollout_watch.kube.reader import Reader
from rollout_watch.kube.resources import Resource
from rollout_watch.rules import Rule
from rollout_watch.status.announcer import Announcer
from rollout_watch.status.bus import Bus
from rollout_watch.status.options import Policy
from rollout_watch.status.resolver import Resolver
from rollout_watch.status.revision import REVISION_READS
from rollout_watch.status.store import StatusStore
from rollout_watch.watch.decoder import METADATA, Detail
from rollout_watch.watch.factory import InformerFactory
from rollout_watch.watch.informer import Informer, Subscription
from rollout_watch.watch.reflector import Reflector
from rollout_watch.watch.scope import Scope

_AS_EVIDENCE = {"pods": POD_FACT_READS, "replicasets.apps": REPLICA_SET_READS}


class Cluster:
    def __init__(self, connection: Connection, tasks: TaskGroup, bus: Bus) -> None:
        self.connection = connection
        self.bus = bus
        self.discovery = Discovery(connection)
        self.resolver = Resolver(self.discovery)
        self.pool = InformerFactory(tasks, Reader(connection), self.discovery, self._on_stream)
        self.scheduler = Scheduler()
        self.diagnosis = Diagnosis(self.pool, self.scheduler)
        # Why it no longer runs, and whom to tell of that.
        self.stopped: RolloutWatchError | None = None
        self.on_stop: set[Callable[[], None]] = set()
        self._boards: dict[Informer, dict[tuple[Rule, Policy], StatusStore]] = {}
        tasks.start_soon(self.scheduler.run)
        tasks.start_soon(self.resolver.run)

    def lease(
        self,
        resource: Resource,
        scopes: Collection[Scope],
        rule: Rule,
        policy: Policy,
        *,
        also: Detail = METADATA,
    ) -> tuple[Subscription, StatusStore]:
        """Streams that cover the scopes, and the board that judges their objects. Give both to `release`."""
        judging = policy.expression.over(rule) if policy.expression else rule
        subscription = self.pool.subscribe(resource, scopes, _detail(resource, judging).joined(also))
        boards = self._boards.setdefault(subscription.feed, {})
        if (rule, policy) not in boards:
            feed = subscription.feed
            announcer = next(iter(boards.values())).announcer if boards else Announcer(feed, self.bus)
            boards[rule, policy] = StatusStore(
                feed, judging, policy, announcer, self.scheduler, self.diagnosis
            )
            _introduce(boards.values())
        boards[rule, policy].users += 1
        return subscription, boards[rule, policy]

    def release(self, subscription: Subscription, board: StatusStore) -> None:
        board.users -= 1
        if not board.users:
            board.close()
            others = {key: kept for key, kept in self._boards.pop(board.feed).items() if kept is not board}
            if others:
                self._boards[board.feed] = others
                _introduce(others.values())
        subscription.close()
        if not self._boards:
            self.diagnosis.taps.close_idle()

    def stop(self, why: RolloutWatchError) -> None:
        if self.stopped is None:
            self.stopped = why
            for notify in list(self.on_stop):
                notify()

    def check_running(self) -> None:
        if self.stopped is not None:
            raise RolloutWatchError(str(self.stopped)) from self.stopped.__cause__

    def _on_stream(self, resource: Resource, stream: Reflector) -> None:
        if stream.state != "starting":
            self.bus.publish(
                StreamEvent(
                    seq=self.bus.next_seq(),
                    time=datetime.now(UTC),
                    resource=resource.name,
                    state=stream.state,
                    namespace=stream.scope.namespace,
                    name=stream.scope.name,
                    message=stream.message,
                )
            )


def _detail(resource: Resource, rule: Rule) -> Detail:
    if rule.metadata_only:
        return METADATA
    # Pods and ReplicaSets are evidence too, which would otherwise take a second list.
    extras = union(union(OWNER_READS, REVISION_READS), _AS_EVIDENCE.get(resource.name, {}))
    return Detail(union(rule.reads, extras))


def _introduce(boards: Collection[StatusStore]) -> None:
    for board in boards:
        board.siblings = [other for other in boards if other is not board]


@asynccontextmanager
async def running_engine(
    bus: Bus,
    *,
    kubeconfig: str | os.PathLike[str] | None = None,
    context: str | None = None,
    api_client: Any | None = None,
    as_user: str | None = None,
    as_groups: Sequence[str] = (),
) -> AsyncIterator[Cluster]:
    """The task group lives in a task of its own.

    So the caller's errors leave bare, not in an ExceptionGroup, and the block may be entered and left
    by different tasks, as test fixtures and web frameworks do.
    """
    started: asyncio.Future[Cluster] = asyncio.get_running_loop().create_future()
    lifetime = anyio.CancelScope()
    crashes: list[RolloutWatchError] = []

    async def host(connection: Connection) -> None:
        engine = None
        try:
            with lifetime:
                async with anyio.create_task_group() as tasks:
                    engine = Cluster(connection, tasks, bus)
                    if not started.cancelled():
                        started.set_result(engine)
        except Exception as error:
            crashes.append(_as_crash(error))
        finally:
            if engine is not None:
                engine.stop(crashes[0] if crashes else RolloutWatchError("the tracker was closed"))

    async with connect(
        kubeconfig=kubeconfig, context=context, api_client=api_client, as_user=as_user, as_groups=as_groups
    ) as connection:
        task = asyncio.create_task(host(connection), name="rollout-watch")
        try:
            yield await started
        finally:
            lifetime.cancel()
            with anyio.CancelScope(shield=True):
                await asyncio.wait([task])
    if crashes:
        raise crashes[0]


def _as_crash(error: BaseException) -> RolloutWatchError:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    crash = RolloutWatchError(f"tracking stopped on an internal error: {type(error).__name__}: {error}")
    crash.__cause__ = error
    return crash
