"""The latest event of each object and stream, for those who ask later."""

from collections import Counter
from collections.abc import Hashable

from rollout_watch.base.events import Event, StatusEvent, StreamEvent
from rollout_watch.base.model import Status, identity
from rollout_watch.daemon.survey import Survey


class LatestEvents:
    def __init__(self, survey: Survey) -> None:
        self._survey = survey
        self.objects: dict[Hashable, StatusEvent] = {}
        # By group, kind and status.
        self.counts: Counter[tuple[str, str, Status]] = Counter()
        self._streams: dict[Hashable, StreamEvent] = {}

    def record(self, event: Event) -> None:
        if isinstance(event, StreamEvent):
            self._streams[event.resource, event.namespace, event.name] = event
        elif isinstance(event, StatusEvent):
            key = identity(event.object)
            # Popped first, so that the objects stay in the order of their events.
            if (outdated := self.objects.pop(key, None)) is not None:
                self.counts[key[0], key[1], outdated.status] -= 1
            if event.status is not Status.NOT_FOUND:
                self.objects[key] = event
                self.counts[key[0], key[1], event.status] += 1

    def snapshot(self) -> list[Event]:
        running = {(resource.name, *stream.scope.area) for resource, stream in self._survey.streams}
        streams = [event for key, event in self._streams.items() if key in running]
        events: list[Event] = [*self.objects.values(), *streams]
        return sorted(events, key=lambda event: event.seq)
