"""The least that a program can do with the streams that settling needs: keep each object's readiness."""

import asyncio
import os
import sys
from pathlib import Path

import aiohttp
import msgspec
from floor import Change, Metadata, Page, judge


class Condition(msgspec.Struct):
    type: str
    status: str


class Status(msgspec.Struct):
    conditions: list[Condition] = []


class Other(msgspec.Struct):
    metadata: Metadata
    status: Status | None = None


class OtherPage(msgspec.Struct):
    metadata: Metadata
    items: list[Other]


class OtherChange(msgspec.Struct):
    object: Other


async def follow(session, url, query, page_type, change_type, take):
    token = None
    while token != "":
        response = await session.get(url, params={**query, "limit": 500, "continue": token or ""})
        page = msgspec.json.decode(await response.read(), type=page_type)
        take(page.items)
        token = page.metadata.token
    query = {**query, "watch": "true", "resourceVersion": page.metadata.resource_version}
    response, decoder, partial = await session.get(url, params=query), msgspec.json.Decoder(change_type), b""
    async for chunk in response.content.iter_any():
        lines, _, partial = (partial + chunk).rpartition(b"\n")
        take([change.object for change in decoder.decode_lines(lines)])


async def main(namespace):
    server = msgspec.json.decode(Path(os.environ["KUBECONFIG"]).read_bytes())["clusters"][0]["cluster"][
        "server"
    ]
    apps, core = (f"{server}/{group}/v1/namespaces/{namespace}" for group in ("apis/apps", "api"))
    session, unready, others = aiohttp.ClientSession(), set(), {}

    def take_deployments(deployments):
        judge(deployments, unready)
        if not unready:
            os._exit(0)

    def take_others(objects):
        others.update((each.metadata.name, each.status) for each in objects)

    await asyncio.gather(
        follow(session, f"{apps}/deployments", {}, Page, Change, take_deployments),
        follow(session, f"{apps}/replicasets", {}, OtherPage, OtherChange, take_others),
        follow(session, f"{core}/pods", {}, OtherPage, OtherChange, take_others),
        follow(
            session, f"{core}/events", {"fieldSelector": "type=Warning"}, OtherPage, OtherChange, take_others
        ),
    )


asyncio.run(main(sys.argv[1]))
