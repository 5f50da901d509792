"""kr8s's `wait` on each Deployment in turn."""

import asyncio
import os
import sys

import kr8s.asyncio


async def main(namespace):
    api = await kr8s.asyncio.api(kubeconfig=os.environ["KUBECONFIG"])
    for deployment in [found async for found in api.get("deployments", namespace=namespace)]:
        await deployment.wait("condition=Available")
    os._exit(0)


asyncio.run(main(sys.argv[1]))
