"""Gives a daemon's unused memory back. That concerns the whole process, so the library does not."""

import asyncio
import gc
import time
from contextlib import suppress

_INTERVAL = 20.0
# A full collection stops everything, for 0.3 s at 150,000 pods, so it gets at most this share of the time.
_SHARE = 0.001
# With fewer new objects than this since the last one, it is not worth making.
_IDLE = 1000


def reclaim_regularly(pause: float = _INTERVAL) -> None:
    asyncio.get_running_loop().call_later(pause, _reclaim)


def _reclaim() -> None:
    """Closed connections are cycles that hold large buffers, and glibc keeps the gaps that those leave."""
    started, (new, *collections) = time.thread_time(), gc.get_count()
    if new > _IDLE or any(collections):
        gc.collect()
        with suppress(ImportError, AttributeError):  # Only glibc has it.
            import ctypes

            ctypes.pythonapi.malloc_trim(ctypes.c_size_t(0))
    reclaim_regularly(max(_INTERVAL, (time.thread_time() - started) / _SHARE))
