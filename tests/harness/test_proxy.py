import asyncio

import aiohttp
import pytest

from tests.harness import async_until, objects
from tests.harness.proxy import error_event


@pytest.fixture
async def get(proxy, namespace):
    async with aiohttp.ClientSession() as session:
        url = f"{proxy.server}/api/v1/namespaces/{namespace}/configmaps"
        yield lambda **query: session.get(url, params=query)


async def watch(get):
    listing = await (await get()).json()
    return await get(watch="true", resourceVersion=listing["metadata"]["resourceVersion"])


async def test_held_data_comes_late_while_lists_pass(cluster, proxy, namespace, get):
    stream = await watch(get)
    proxy.hold("configmaps")
    cluster.api.create(objects.configmap("late", namespace))
    assert len((await (await get()).json())["items"]) == 1
    proxy.push(error_event(410))
    proxy.release()
    assert b'"Expired"' in await stream.content.readline()
    assert b'"late"' in await stream.content.readline()


async def test_a_cut_is_abrupt_or_clean(proxy, get):
    stream = await watch(get)
    assert proxy.cut(half_line=True, clean=True) == 1
    assert (await stream.read()).endswith(b'"na')
    stream = await watch(get)
    assert proxy.cut() == 1
    with pytest.raises(aiohttp.ClientPayloadError):
        await stream.read()
    assert proxy.watches() == []


async def test_the_port_closes_and_opens(proxy, get):
    stream = await watch(get)
    proxy.refuse()
    with pytest.raises(aiohttp.ClientPayloadError):
        await stream.read()
    with pytest.raises(aiohttp.ClientConnectorError):
        await get()
    proxy.accept()
    assert (await get()).status == 200


async def test_canned_replies_run_out(proxy, get):
    proxy.inject({"verb": "list"}, 429, headers={"Retry-After": "3"}, times=2)
    replies = [await get() for _ in range(3)]
    assert [r.status for r in replies] == [r.status for r in proxy.seen("configmaps")] == [429, 429, 200]
    assert replies[0].headers["Retry-After"] == "3"


@pytest.mark.parametrize(("stale", "found"), [(False, 1), (True, 0)])
async def test_a_delayed_list_is_read_before_or_after_the_wait(cluster, proxy, namespace, get, stale, found):
    delay = proxy.delay("configmaps", stale=stale)
    reply = asyncio.ensure_future(get())
    await async_until(lambda: delay.hits)
    cluster.api.create(objects.configmap("meanwhile", namespace))
    delay.release()
    assert len((await (await reply).json())["items"]) == found
