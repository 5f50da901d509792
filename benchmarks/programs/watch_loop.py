"""The usual way with kubernetes-asyncio: a list, then its `Watch` class."""

import asyncio
import json
import os
import sys

from kubernetes_asyncio import client, config, watch


def judge(deployment, unready):
    name, status = deployment.metadata.name, deployment.status
    ready = (status.observed_generation or 0) >= deployment.metadata.generation and (
        deployment.spec.replicas == status.replicas == status.updated_replicas == status.available_replicas
    )
    (unready.discard if ready else unready.add)(name)
    event = {"type": "status", "object": {"name": name}, "status": "Current" if ready else "InProgress"}
    print(json.dumps(event), flush=True)


async def main(namespace):
    await config.load_kube_config(os.environ["KUBECONFIG"])
    list_deployments, unready, token = client.AppsV1Api().list_namespaced_deployment, set(), ""
    while token is not None:
        page = await list_deployments(namespace, limit=500, _continue=token)
        for deployment in page.items:
            judge(deployment, unready)
        token = page.metadata._continue
    if unready:
        version = page.metadata.resource_version
        async for event in watch.Watch().stream(list_deployments, namespace, resource_version=version):
            judge(event["object"], unready)
            if not unready:
                break
    os._exit(bool(unready))


asyncio.run(main(sys.argv[1]))
