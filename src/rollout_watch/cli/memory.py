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
_M_ARENA_MAX = -8


def reclaim_regularly(full_at: float = 0.0) -> None:
    # Each thread would get a heap of its own, whose gaps no other could fill.
    _call_glibc("mallopt", _M_ARENA_MAX, 1)
    asyncio.get_running_loop().call_later(_INTERVAL, _reclaim, full_at)


def _reclaim(full_at: float) -> None:
    """Ended waits and closed connections are cycles. If they pile up, they leave gaps that stay."""
    moment, (new, young_collections, older_collections) = now(), gc.get_count()
    is_busy = new > _FEW or young_collections > 0
    if moment >= full_at and (is_busy or older_collections):
        started = time.thread_time()
        gc.collect()
        _call_glibc("malloc_trim", 0)
        full_at = moment + _RESTRAINT * (time.thread_time() - started) ** 2
    elif is_busy:
        gc.collect(1)
    asyncio.get_running_loop().call_later(_INTERVAL, _reclaim, full_at)


def _call_glibc(function: str, *arguments: int) -> None:
    with suppress(ImportError, AttributeError):  # Only glibc has these, and needs them.
        import ctypes

        getattr(ctypes.pythonapi, function)(*map(ctypes.c_long, arguments))
