"""For a terminal: a view that is redrawn in place. The cursor is never hidden, so no exit can lose it."""

import os
import time
from collections.abc import Callable, Sequence

from rollout_watch.base.events import Event, LogEvent, SkippedEvent, StatusEvent, StreamEvent, SummaryEvent
from rollout_watch.output.closing import closing_lines
from rollout_watch.output.frame import Frame, width_of
from rollout_watch.output.names import Names
from rollout_watch.output.options import TextOptions
from rollout_watch.output.renderer import Renderer
from rollout_watch.output.standings import Standings
from rollout_watch.output.text import Line, encode, plain, wrap
from rollout_watch.output.wording import followed_line, skipped_line

_ERASE_RIGHT = "\x1b[K"
_ERASE_BELOW = b"\x1b[J"


def terminal_size() -> tuple[int, int]:
    """Columns and lines, asked of the terminal itself: $COLUMNS does not follow a resize."""
    try:
        columns, lines = os.get_terminal_size(1)
    except OSError:
        columns = lines = 0
    return columns or 80, lines or 24


class LiveRenderer(Renderer):
    interval = 0.1

    def __init__(
        self,
        options: TextOptions,
        clock: Callable[[], float] = time.monotonic,
        size: Callable[[], tuple[int, int]] = terminal_size,
    ) -> None:
        self._options, self._clock, self._size = options, clock, size
        self._names = Names(options.namespaces)
        self._standings = Standings(options)
        self._started = clock()
        self._on_screen: list[Line] = []
        self._finished = False

    def feed(self, events: Sequence[Event]) -> bytes:
        now = self._clock()
        logs: list[Line] = []
        for event in events:
            if isinstance(event, StatusEvent):
                self._standings.update(event, now)
            elif isinstance(event, StreamEvent):
                self._standings.update_stream(event, now)
            elif isinstance(event, LogEvent):
                logs.append(followed_line(event))
            elif isinstance(event, SkippedEvent) and self._options.follows_logs:
                logs.append(skipped_line(event))
            elif isinstance(event, SummaryEvent):
                return self._above_frame(logs) + self._finish(event)
        return self._above_frame(logs)

    def tick(self) -> bytes:
        # Until the cluster has answered, a credential plugin may be asking something on this terminal.
        standings = self._standings
        answered = len(standings) or standings.stale_streams or (standings.selecting and standings.has_synced)
        if self._finished or not (answered or self._on_screen):
            return b""
        return self._draw([], self._frame_lines())

    def interject(self, line: str) -> bytes:
        """A log line, for a terminal that the log shares with this view."""
        return self._above_frame([plain(line)])

    def close(self) -> bytes:
        # Without a summary, the last frame is all that the user has: it stays.
        self._finished, self._on_screen = True, []
        return b""

    def _above_frame(self, lines: list[Line]) -> bytes:
        return self._draw(lines, self._frame_lines() if self._on_screen else []) if lines else b""

    def _frame_lines(self) -> list[Line]:
        return self._frame().lines(self._started, self._options.stable_for)

    def _frame(self) -> Frame:
        columns, lines = self._size()
        # The last column and line stay free, so that nothing wraps and the frame never scrolls out of reach.
        return Frame(self._standings, self._names, max(1, columns - 1), max(1, lines - 1), self._clock())

    def _finish(self, summary: SummaryEvent) -> bytes:
        self._finished = True
        rows = self._frame().finished_rows()
        closing = closing_lines(summary, self._options, self._names)
        closing = wrap(closing, self._size()[0] - 1)
        return self._draw([*rows, [], *closing] if rows and closing else rows + closing, [])

    def _draw(self, lasting: list[Line], frame: list[Line]) -> bytes:
        """Replace the frame on screen, first printing lines that stay above it."""
        data = b""
        if self._on_screen:
            # A window that has become narrower has wrapped the old frame.
            columns = self._size()[0]
            height = sum(max(1, -(-width_of(line) // columns)) for line in self._on_screen)
            data = b"\r\x1b[%dA" % height
            if lasting or not frame:
                # In two steps, since tmux saves a screen that is erased from its very top to the scrollback.
                data += b"\x1b[K\x1b[B" + _ERASE_BELOW + b"\x1b[A"
        data += encode(lasting, color=self._options.color)
        if frame:
            # Writing over the old lines, instead of erasing them first, does not flicker.
            data += encode(frame, color=self._options.color, end=f"{_ERASE_RIGHT}\n") + _ERASE_BELOW
        self._on_screen = frame
        return data
