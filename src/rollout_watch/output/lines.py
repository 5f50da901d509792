"""For a CI log: a timestamped line for each change, and now and then a reminder of what blocks."""

import time
from collections.abc import Callable, Sequence
from itertools import islice

from rollout_watch.base.duration import format_duration
from rollout_watch.base.events import Event, RolloutEvent, SkippedEvent, StatusEvent, StreamEvent
from rollout_watch.base.model import Goal
from rollout_watch.output.closing import closing_lines
from rollout_watch.output.standings import Standing, Standings, standing_of
from rollout_watch.output.text import Line, Style, encode, indent, plain
from rollout_watch.output.wording import (
    cause_lines,
    cause_text,
    label,
    lull_text,
    message_of,
    plural,
    stream_text,
    tally,
)

_REMINDER_SECONDS = 30
_REMINDER_ROWS = 5
_PHASE_STYLES = {"completed": Style.GREEN, "failed": Style.RED}


class LineRenderer:
    """Without `remind`, as for the daemon, it keeps nothing about objects, and its lines have dates."""

    def __init__(
        self,
        *,
        color: bool = False,
        goal: Goal = "ready",
        strict: bool = False,
        kubectl_flags: Sequence[str] = (),
        selecting: bool = False,
        stable_for: str | None = None,
        remind: bool = True,
        clock: Callable[[], float] = time.time,
    ) -> None:
        self.interval: float | None = 1.0 if remind else None
        self._color = color
        self._strict = strict
        self._kubectl_flags = kubectl_flags
        self._stable_for = stable_for
        self._remind = remind
        self._clock = clock
        self._standings = Standings(goal, strict, selecting)
        self._started = self._reminded = clock()
        self._finished = False
        # The `clear_since` that has been explained.
        self._explained: float | None = None

    def feed(self, events: Sequence[Event]) -> bytes:
        lines: list[Line] = []
        for event in events:
            lines += self._lines(event)
        return encode(lines, color=self._color)

    def tick(self) -> bytes:
        now = self._clock()
        if not self._remind or self._finished:
            return b""
        lines: list[Line] = []
        lull = lull_text(self._standings, now, self._stable_for)
        if now - self._reminded >= _REMINDER_SECONDS:
            self._reminded = now - (now - self._reminded) % _REMINDER_SECONDS
            lines = self._reminder(now, lull)
        elif lull and self._explained != self._standings.clear_since:
            lines = self._stamp(now, plain(lull))
        if lull:
            self._explained = self._standings.clear_since
        return encode(lines, color=self._color)

    def interject(self, line: str) -> bytes:
        return encode([plain(line)], color=False)

    def close(self) -> bytes:
        return b""

    def _lines(self, event: Event) -> list[Line]:
        now = event.time.timestamp()
        if isinstance(event, StatusEvent):
            if self._remind:
                self._standings.update(event, now)
            # A wait shows logs once, at its end.
            return self._stamp(now, self._status(event), cause_lines(event.causes, logs=not self._remind))
        if isinstance(event, StreamEvent):
            if not self._standings.update_stream(event, now):
                return []
            style = Style.GREEN if event.state == "synced" else Style.YELLOW
            return self._stamp(now, [(stream_text(event), style)])
        if isinstance(event, RolloutEvent):
            return self._stamp(now, self._rollout(event))
        if isinstance(event, SkippedEvent):
            return self._stamp(now, plain(f"skipped {plural(event.count, 'outdated event')} to catch up"))
        self._finished = True
        return closing_lines(event, self._kubectl_flags, namespaces=self._namespaces)

    @property
    def _namespaces(self) -> bool:
        return not self._remind or len(self._standings.namespaces) > 1

    def _stamp(self, moment: float, line: Line, beneath: Sequence[Line] = ()) -> list[Line]:
        stamp = time.strftime("%H:%M:%S " if self._remind else "%Y-%m-%d %H:%M:%S ", time.localtime(moment))
        return [[(stamp, Style.DIM), *line], *indent(" " * (len(stamp) + 2), beneath)]

    def _status(self, event: StatusEvent) -> Line:
        return [
            (label(event.object, namespace=self._namespaces), Style.PLAIN),
            (f" {event.status}", standing_of(event, self._standings.goal, self._strict).style),
            (f": {message_of(event)}", Style.PLAIN),
        ]

    def _rollout(self, event: RolloutEvent) -> Line:
        details = "" if event.duration is None else f" after {format_duration(event.duration)}"
        details += f": {event.message}" if event.message else ""
        details += f" ({', '.join(event.images)})" if event.images else ""
        return [
            (label(event.object, namespace=self._namespaces), Style.PLAIN),
            (f" rollout {event.phase}", _PHASE_STYLES.get(event.phase, Style.CYAN)),
            (details, Style.PLAIN),
        ]

    def _reminder(self, now: float, lull: str | None) -> list[Line]:
        standings = self._standings
        beneath = [stream_text(event) for event in islice(standings.stale_streams.values(), _REMINDER_ROWS)]
        groups = standings.blocking_groups(_REMINDER_ROWS)
        rows = [row for group in groups for row in islice(group.values(), _REMINDER_ROWS // len(groups))]
        for event in (row.event for row in rows):
            why = cause_text(event.causes[0]) if event.causes else message_of(event)
            beneath.append(f"{label(event.object, namespace=self._namespaces)} {event.status}: {why}")
        if rest := len(standings) - standings.counts[Standing.DONE] - len(rows):
            beneath.append(f"and {rest:,} more")
        waited = format_duration(self._reminded - self._started)
        heading = f"still waiting after {waited}: {lull or tally(standings)}"
        return self._stamp(now, [(heading, Style.BOLD)], [plain(f"- {text}") for text in beneath])
