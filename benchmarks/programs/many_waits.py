"""Our library: one `wait_all` call for each named Deployment, all at once on one tracker."""

import asyncio
import os
import sys

from rollout_watch import Tracker


async def main(namespace, *names):
    async with Tracker(kubeconfig=os.environ["KUBECONFIG"]) as tracker:
        waits = [tracker.wait_all([f"deploy/{name}"], namespace=namespace, timeout=600) for name in names]
        await asyncio.gather(*waits)


asyncio.run(main(*sys.argv[1:]))
