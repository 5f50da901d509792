"""The least that a Python program can do: list, watch, compare five numbers and print. No error handling."""

import asyncio
import os
import ssl
import sys
from pathlib import Path

import aiohttp
import msgspec


class Metadata(msgspec.Struct, rename="camel"):
    name: str = ""
    generation: int = 0
    resource_version: str = ""
    token: str = msgspec.field(default="", name="continue")


class Counters(msgspec.Struct, rename="camel"):
    observed_generation: int = 0
    replicas: int = 0
    updated_replicas: int = 0
    available_replicas: int = 0


class Deployment(msgspec.Struct):
    metadata: Metadata
    spec: Counters
    status: Counters


class Page(msgspec.Struct):
    metadata: Metadata
    items: list[Deployment]


class Change(msgspec.Struct):
    object: Deployment


def judge(deployments, unready):
    lines = []
    for deployment in deployments:
        name, status = deployment.metadata.name, deployment.status
        ready = status.observed_generation >= deployment.metadata.generation and (
            deployment.spec.replicas
            == status.replicas
            == status.updated_replicas
            == status.available_replicas
        )
        (unready.discard if ready else unready.add)(name)
        lines.append(
            {"type": "status", "object": {"name": name}, "status": "Current" if ready else "InProgress"}
        )
    sys.stdout.buffer.write(msgspec.json.Encoder().encode_lines(lines))
    sys.stdout.buffer.flush()


async def main(namespace):
    config = msgspec.json.decode(Path(os.environ["KUBECONFIG"]).read_bytes())
    cluster, user = config["clusters"][0]["cluster"], config["users"][0]["user"]
    url = f"{cluster['server']}/apis/apps/v1/namespaces/{namespace}/deployments"
    tls = ssl.create_default_context(cafile=cluster["certificate-authority"]) if "https:" in url else True
    headers = {"Authorization": f"Bearer {user['token']}", "Accept-Encoding": "identity"}
    session, unready, token = aiohttp.ClientSession(headers=headers), set(), None
    while token != "":
        response = await session.get(url, params={"limit": 500, "continue": token or ""}, ssl=tls)
        page = msgspec.json.decode(await response.read(), type=Page)
        judge(page.items, unready)
        token = page.metadata.token
    if unready:
        query = {"watch": "true", "resourceVersion": page.metadata.resource_version}
        response, decoder, partial = (
            await session.get(url, params=query, ssl=tls),
            msgspec.json.Decoder(Change),
            b"",
        )
        async for chunk in response.content.iter_any():
            lines, _, partial = (partial + chunk).rpartition(b"\n")
            judge([change.object for change in decoder.decode_lines(lines)], unready)
            if not unready:
                break
    os._exit(bool(unready))


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
