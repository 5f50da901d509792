"""Holds back waits that could pass until all can, so that several clusters are ready at the same moment."""

from collections.abc import Callable
from contextlib import suppress

from rollout_watch.base.clock import Wakeup
from rollout_watch.base.errors import RolloutWatchError


class Gate:
    def __init__(self) -> None:
        self._waits: dict[Wakeup, Callable[[], bool]] = {}
        self._is_open = False

    def join(self, wakeup: Wakeup, could_pass: Callable[[], bool]) -> None:
        self._waits[wakeup] = could_pass

    def lets_pass(self) -> bool:
        """Asked by a wait that could. If not, it is woken when the gate opens."""
        if not self._is_open and all([self._ask(wakeup) for wakeup in self._waits]):  # noqa: C419
            self.open()
        return self._is_open

    def open(self) -> None:
        self._is_open = True
        for wakeup in self._waits:
            wakeup.set()

    def _ask(self, wakeup: Wakeup) -> bool:
        with suppress(RolloutWatchError):  # It will come across that itself.
            if self._waits[wakeup]():
                return True
        wakeup.set()  # Its next moment to look may have changed.
        return False
