import asyncio
import gc
import weakref

from rollout_watch.cli.memory import reclaim_regularly
from tests.virtual import clock


class Connection:
    def __init__(self):
        self.protocol = self


def test_cycles_are_collected_in_time_unless_the_daemon_is_idle():
    async def outlives_an_hour(count):
        gc.collect()
        closed = [weakref.ref(Connection()) for _ in range(count)]
        reclaim_regularly()
        await asyncio.sleep(3600)
        return closed[0]() is not None

    gc.disable()
    try:
        assert [clock.run(outlives_an_hour(count)) for count in (1, 5000)] == [True, False]
    finally:
        gc.enable()
