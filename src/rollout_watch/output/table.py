"""For one look: a table of every object, printed when the summary arrives."""

from collections.abc import Sequence

from rollout_watch.base.events import Event, StatusEvent, StreamEvent, SummaryEvent
from rollout_watch.base.model import Goal, Identity, identity
from rollout_watch.output.closing import closing_lines
from rollout_watch.output.standings import Standings, standing_of
from rollout_watch.output.text import Line, Style, encode, indent, plain, printable, wrap
from rollout_watch.output.wording import cause_lines, label, message_of, stream_text

_MAX_NAME_COLUMN = 60


class TableRenderer:
    interval: float | None = None

    def __init__(
        self,
        *,
        color: bool = False,
        goal: Goal = "ready",
        strict: bool = False,
        kubectl_flags: Sequence[str] = (),
        width: int | None = None,
    ) -> None:
        """`width` is that of the terminal, if there is one."""
        self._width = width
        self._color = color
        self._strict = strict
        self._kubectl_flags = kubectl_flags
        self._standings = Standings(goal, strict)
        self._rows: list[StatusEvent] = []
        self._row_numbers: dict[Identity, int] = {}

    def feed(self, events: Sequence[Event]) -> bytes:
        lines: list[Line] = []
        for event in events:
            if isinstance(event, StatusEvent):
                self._record(event)
            elif isinstance(event, StreamEvent):
                self._standings.update_stream(event, event.time.timestamp())
            elif isinstance(event, SummaryEvent):
                lines += self._report(event)
        return encode(lines if self._width is None else wrap(lines, self._width), color=self._color)

    def tick(self) -> bytes:
        return b""

    def interject(self, line: str) -> bytes:
        return encode([plain(line)], color=False)

    def close(self) -> bytes:
        return b""

    def _record(self, event: StatusEvent) -> None:
        key = identity(event.object)
        # Saved objects may share a name; only a change of one replaces its row.
        if event.previous is not None and key in self._row_numbers:
            self._rows[self._row_numbers[key]] = event
        else:
            self._row_numbers[key] = len(self._rows)
            self._rows.append(event)

    def _report(self, summary: SummaryEvent) -> list[Line]:
        namespaces = len({row.object.namespace for row in self._rows} - {None}) > 1
        lines = self._table(namespaces)
        if summary.outcome != "error":
            lines += [
                [(stream_text(event), Style.YELLOW)] for event in self._standings.stale_streams.values()
            ]
        closing = closing_lines(summary, self._kubectl_flags, namespaces=namespaces, causes=False)
        return [*lines, [], *closing] if lines and closing else lines + closing

    def _table(self, namespaces: bool) -> list[Line]:
        if not self._rows:
            return []
        names = [printable(label(row.object, namespace=namespaces)) for row in self._rows]
        width = min(max(map(len, names)), _MAX_NAME_COLUMN)
        lines: list[Line] = [[(f"{'NAME':{width}}  {'STATUS':11}  MESSAGE", Style.BOLD)]]
        for name, row in zip(names, self._rows, strict=True):
            style = standing_of(row, self._standings.goal, self._strict).style
            lines.append(
                [*plain(f"{name:{width}}  "), (f"{row.status:11}", style), *plain(f"  {message_of(row)}")]
            )
            lines += indent("  ", cause_lines(row.causes))
        return lines
