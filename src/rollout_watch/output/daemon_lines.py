"""The daemon's `-o text`: a dated line for each event. Nothing is kept about objects."""

from collections.abc import Sequence

from rollout_watch.base.duration import format_duration
from rollout_watch.base.events import Event, RolloutEvent, SkippedEvent, StatusEvent, StreamEvent
from rollout_watch.output.names import label
from rollout_watch.output.options import TextOptions
from rollout_watch.output.renderer import Renderer
from rollout_watch.output.standings import Standings
from rollout_watch.output.text import Line, Style, encode, indent, plain, stamped
from rollout_watch.output.wording import cause_lines, plural, status_line, stream_line

_PHASE_STYLES = {"completed": Style.GREEN, "failed": Style.RED}


class DaemonRenderer(Renderer):
    def __init__(self, options: TextOptions) -> None:
        self._options = options
        self._streams = Standings(options)

    def feed(self, events: Sequence[Event]) -> bytes:
        lines: list[Line] = []
        for event in events:
            lines += stamped("%Y-%m-%d %H:%M:%S ", event.time.timestamp(), self._lines(event))
        return encode(lines, color=self._options.color)

    def _lines(self, event: Event) -> list[Line]:
        if isinstance(event, StatusEvent):
            line = status_line(label(event.object), event, self._options)
            return [line, *indent("  ", cause_lines(event.causes))]
        if isinstance(event, StreamEvent) and self._streams.update_stream(event, event.time.timestamp()):
            return [stream_line(event)]
        if isinstance(event, RolloutEvent):
            return [_rollout_line(event)]
        if isinstance(event, SkippedEvent):
            return [plain(f"skipped {plural(event.count, 'outdated event')} to catch up")]
        return []


def _rollout_line(event: RolloutEvent) -> Line:
    details = "" if event.duration is None else f" after {format_duration(event.duration)}"
    details += f": {event.message}" if event.message else ""
    details += f" ({', '.join(event.images)})" if event.images else ""
    return [
        (label(event.object), Style.PLAIN),
        (f" rollout {event.phase}", _PHASE_STYLES.get(event.phase, Style.CYAN)),
        (details, Style.PLAIN),
    ]
