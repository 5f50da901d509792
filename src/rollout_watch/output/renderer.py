"""What every renderer offers."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from rollout_watch.base.events import Event


class Renderer(ABC):
    """Each method returns the bytes to write next, in UTF-8."""

    # Seconds between calls of `tick`; None for never.
    interval: float | None = None

    @abstractmethod
    def feed(self, events: Sequence[Event]) -> bytes: ...

    def tick(self) -> bytes:
        return b""

    def close(self) -> bytes:
        """Leave the terminal fit for the shell's prompt."""
        return b""
