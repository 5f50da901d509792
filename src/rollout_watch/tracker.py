"""The library's front door."""

import os
from collections import deque
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from types import TracebackType
from typing import Any, Self

from rollout_watch.base.errors import RolloutFailed, RolloutTimeout, RolloutWatchError
from rollout_watch.base.events import Event
from rollout_watch.base.model import Report
from rollout_watch.rules import RuleSource, as_rules
from rollout_watch.status.bus import Bus, Mailbox
from rollout_watch.status.cluster import Cluster, running_engine
from rollout_watch.status.options import Duration, make_options
from rollout_watch.targets import from_objects
from rollout_watch.waits.wait import Wait


class Tracker:
    """Watches one cluster while its `async with` block lasts. Concurrent waits share its streams.

    The cluster is found as kubectl finds it, unless a kubernetes-asyncio `api_client` is given.
    `rules` is a `Rules`, or one or more rule files.
    """

    def __init__(
        self,
        *,
        kubeconfig: str | os.PathLike[str] | None = None,
        context: str | None = None,
        api_client: Any | None = None,
        rules: RuleSource | None = None,
        as_user: str | None = None,
        as_groups: Sequence[str] = (),
    ) -> None:
        self._rules = as_rules(rules)
        self._bus = Bus()
        self._start = partial(
            running_engine,
            self._bus,
            kubeconfig=kubeconfig,
            context=context,
            api_client=api_client,
            as_user=as_user,
            as_groups=[as_groups] if isinstance(as_groups, str) else as_groups,
        )
        self._engine: Cluster | None = None
        self._exit = AsyncExitStack()

    async def __aenter__(self) -> Self:
        if self._engine is not None:
            raise RolloutWatchError("this tracker is already running")
        self._engine = await self._exit.enter_async_context(self._start())
        return self

    async def __aexit__(
        self,
        error_type: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._engine = None
        await self._exit.__aexit__(error_type, error, traceback)

    async def wait_all(
        self,
        objs: object,
        *,
        timeout: Duration | None = 300,
        namespace: str | None = None,
        selector: str | None = None,
        select_all: bool = False,
        all_namespaces: bool = False,
        for_: str = "ready",
        stable_for: Duration = 0,
        grace: Duration | None = 60,
        fail_fast: bool = True,
        strict: bool = False,
        assume_ready: str | Iterable[str] = (),
        rules: RuleSource | None = None,
        diagnose: bool = True,
        logs: bool = False,
    ) -> Report:
        """Wait until all of `objs` are ready at the same moment, or raise RolloutFailed or RolloutTimeout.

        `objs` may mix manifest dicts, kubernetes-asyncio models and strings such as "deploy/web".
        The keywords are the options of `rollout-watch wait`. A timeout of 0 looks once; None has no limit.
        """
        engine = self._running()
        options = make_options(
            rules=self._rules if rules is None else as_rules(rules),
            namespace=namespace,
            all_namespaces=all_namespaces,
            timeout=timeout,
            for_=for_,
            stable_for=stable_for,
            grace=grace,
            fail_fast=fail_fast,
            strict=strict,
            assume_ready=assume_ready,
            diagnose=diagnose,
            logs=logs,
        )
        report = await Wait(
            engine, from_objects(objs, selector=selector, select_all=select_all), options
        ).run()
        if report.outcome == "failed":
            raise RolloutFailed(report)
        if report.outcome != "ready":
            raise RolloutTimeout(report)
        return report

    @asynccontextmanager
    async def events(self) -> AsyncIterator[AsyncIterator[Event]]:
        """The events of this tracker's waits from now on, until the block or the tracker ends."""
        engine = self._running()
        with self._bus.mailbox() as mailbox:
            engine.on_stop.add(mailbox.close)
            try:
                yield _Events(mailbox)
            finally:
                engine.on_stop.discard(mailbox.close)

    def _running(self) -> Cluster:
        if self._engine is None:
            raise RolloutWatchError("use the tracker inside `async with Tracker() as tracker:`")
        self._engine.check_running()
        return self._engine


class _Events:
    """Not a generator, which a timeout around `anext` would finish for good."""

    def __init__(self, mailbox: Mailbox) -> None:
        self._mailbox = mailbox
        self._taken: deque[Event] = deque()

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Event:
        if not self._taken:
            self._taken.extend(await self._mailbox.take())
        if not self._taken:
            raise StopAsyncIteration
        return self._taken.popleft()
