"""Gives a daemon's unused memory back. That concerns the whole process, so the library does not."""

import asyncio
import gc
import time
from contextlib import suppress

from rollout_watch.base.clock import now

_INTERVAL = 2.0
# Fewer new objects than this are not worth a collection, so an idle daemon makes none.
_FEW = 1000
# A full one stops everything, so a long one must be rare. The pause after it is this many times the square of
# its duration: 2 s after 30 ms, and 3 minutes after the 0.3 s that 150,000 pods take.
_RESTRAINT = 2000


def reclaim_regularly(full_at: float = 0.0) -> None:
    asyncio.get_running_loop().call_later(_INTERVAL, _reclaim, full_at)


def _reclaim(full_at: float) -> None:
    """Ended waits and closed connections are cycles. If they pile up, they leave gaps that stay."""
    moment, (new, young_collections, older_collections) = now(), gc.get_count()
    is_busy = new > _FEW or young_collections > 0
    if moment >= full_at and (is_busy or older_collections):
        started = time.thread_time()
        gc.collect()
        _trim_heap()
        full_at = moment + _RESTRAINT * (time.thread_time() - started) ** 2
    elif is_busy:
        gc.collect(1)
    reclaim_regularly(full_at)


def _trim_heap() -> None:
    with suppress(ImportError, AttributeError):  # Only glibc has it, and needs it.
        import ctypes

        ctypes.pythonapi.malloc_trim(ctypes.c_size_t(0))
