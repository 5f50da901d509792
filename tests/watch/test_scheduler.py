import asyncio

from rollout_watch.base.clock import now
from rollout_watch.base.scheduler import Scheduler, Timer
from tests.watch.support import on_virtual_time


@on_virtual_time
async def test_a_timer_fires_once_at_its_earliest_time_since_it_was_cleared():
    scheduler, fired, start = Scheduler(), [], now()
    running = asyncio.create_task(scheduler.run())
    timers = {
        name: Timer(scheduler, lambda name: fired.append((name, round(now() - start))), name)
        for name in "abcd"
    }
    for timer in timers.values():
        timer.set(start + 5)
    timers["a"].set(start + 2)
    timers["b"].set(start + 9)
    timers["c"].clear()
    timers["c"].set(start + 7)
    timers["d"].discard()
    timers["d"].set(start + 1)
    await asyncio.sleep(20)
    running.cancel()
    assert fired == [("a", 2), ("b", 5), ("c", 7)]
