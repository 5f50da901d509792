"""The daemon's life: survey, serve, and stop in order."""

from contextlib import AsyncExitStack

import anyio

from rollout_watch.base.errors import RolloutWatchError
from rollout_watch.daemon.http.endpoint import Endpoint
from rollout_watch.daemon.survey import Brief, Survey
from rollout_watch.status.cluster import Cluster


async def serve(engine: Cluster, brief: Brief, endpoint: Endpoint | None) -> int:
    """Runs until it is cancelled, or raises."""
    survey = Survey(engine, brief)
    async with AsyncExitStack() as stack:
        if endpoint is not None:
            from rollout_watch.daemon.http.server import listening

            await stack.enter_async_context(listening(engine, survey, endpoint))
        with anyio.CancelScope() as alive:
            engine.on_stop.add(alive.cancel)
            await survey.run()
    raise RolloutWatchError(str(engine.stopped))
