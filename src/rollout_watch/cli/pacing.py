"""Lets a steady trickle of events arrive in small batches.

Waking the process costs ten times as much as judging an event. A lone event is never delayed, and
neither is a flood, since the loop rests only when it has nothing to do.
"""

import selectors
import time
from asyncio.sslproto import SSLProtocol
from typing import Any

_REST = 0.025
# This many reads of events or writes of output in a row, none further apart than this, are a trickle.
_TRICKLE_LENGTH = 10
_TRICKLE_GAP = 0.05
# asyncio gives each TLS connection a buffer of its own, which speeds up a few and is too large for many.
_MANY_SOCKETS = 64
_LARGE_BUFFER, _SMALL_BUFFER = 2**16, 2**12


class PacedSelector(selectors.DefaultSelector):
    def __init__(self) -> None:
        super().__init__()
        self._active_at = 0.0
        self._in_a_row = 0

    def note_activity(self) -> None:
        moment = time.monotonic()
        self._in_a_row = self._in_a_row + 1 if moment < self._active_at + _TRICKLE_GAP else 0
        self._active_at = moment

    def register(self, fileobj: Any, events: int, data: Any = None) -> selectors.SelectorKey:
        size = _SMALL_BUFFER if len(self.get_map()) > _MANY_SOCKETS else _LARGE_BUFFER
        SSLProtocol.max_size = size
        return super().register(fileobj, events, data)

    def select(self, timeout: float | None = None) -> list[tuple[selectors.SelectorKey, int]]:
        rest = self._active_at + _REST - time.monotonic()
        if timeout == 0 or rest <= 0 or self._in_a_row < _TRICKLE_LENGTH:
            return super().select(timeout)
        if ready := super().select(0):
            return ready
        time.sleep(rest)  # Timers wait too, since each object has its own.
        return super().select(0)
