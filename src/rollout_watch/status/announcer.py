"""Sends a status event only when it says something new, however many boards judge the object."""

from rollout_watch.base.model import ObjectRef, Verdict
from rollout_watch.status.bus import Bus
from rollout_watch.watch.informer import Informer
from rollout_watch.watch.scope import Key
from rollout_watch.watch.snapshot import Snapshot


class Announcer:
    def __init__(self, feed: Informer, bus: Bus) -> None:
        self._feed = feed
        self._bus = bus
        self._said: dict[Key, tuple[Verdict, str | None, int | None]] = {}

    def reference(self, key: Key, snapshot: Snapshot | None) -> ObjectRef:
        api_version, kind = self._feed.source.type
        if snapshot is None:
            return ObjectRef(api_version, kind, *key)
        return ObjectRef(
            api_version,
            kind,
            key[0],
            key[1],
            snapshot.uid,
            snapshot.generation,
            snapshot.version,
        )

    def announce(self, key: Key, snapshot: Snapshot | None, verdict: Verdict) -> None:
        ref = self.reference(key, snapshot)
        said, news = self._said.get(key), (verdict, ref.uid, ref.generation)
        if news != said:
            self._said[key] = news
            self._bus.publish_status(ref, verdict, said[0].status if said else None)

    def forget(self, key: Key) -> None:
        self._said.pop(key, None)
