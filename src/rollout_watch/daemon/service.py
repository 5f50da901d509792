"""The daemon's life: observe, serve, and stop in order."""

from collections.abc import Sequence
from contextlib import AsyncExitStack

from rollout_watch.daemon.http.endpoint import Endpoint
from rollout_watch.daemon.rollouts import Rollouts
from rollout_watch.targets import Target
from rollout_watch.tracker import ServiceTracker
from rollout_watch.waits.options import WaitOptions


async def serve(
    tracker: ServiceTracker, targets: Sequence[Target], options: WaitOptions, endpoint: Endpoint | None
) -> int:
    """Runs until it is cancelled, or raises."""
    observation = tracker.observe(targets, options)
    observation.changes.add(Rollouts(tracker, has_selector=options.selector is not None).on_change)
    async with AsyncExitStack() as stack:
        if endpoint is not None:
            from rollout_watch.daemon.http.server import listening

            await stack.enter_async_context(listening(tracker, observation, endpoint))
        await observation.run()
    return 0
