import asyncio
import gc
import weakref

import pytest

from rollout_watch.base.clock import now
from rollout_watch.cli.memory import reclaim_regularly
from tests.watch.support import on_virtual_time


class Connection:
    def __init__(self):
        self.protocol = self


@pytest.fixture(autouse=True)
def only_our_collections():
    gc.disable()
    gc.collect()
    yield
    gc.enable()


@pytest.mark.parametrize(("count", "is_collected"), [(1, False), (5000, True)])
@on_virtual_time
async def test_cycles_are_collected_unless_the_daemon_is_idle(count, is_collected):
    closed = [weakref.ref(Connection()) for _ in range(count)]
    reclaim_regularly()
    await asyncio.sleep(3600)
    assert (closed[0]() is None) == is_collected


@on_virtual_time
async def test_what_has_aged_is_collected_in_the_next_full_collection():
    connections = [Connection() for _ in range(5000)]
    first = weakref.ref(connections[0])
    reclaim_regularly(full_at=now() + 60)
    await asyncio.sleep(10)
    connections.clear()
    await asyncio.sleep(40)
    assert first() is not None
    await asyncio.sleep(20)
    assert first() is None
