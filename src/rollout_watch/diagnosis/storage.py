"""Whether a claim's StorageClass binds late. Classes are watched only once a rule asks."""

from collections.abc import Callable

from rollout_watch.base.model import Kind
from rollout_watch.diagnosis.facts import annotation, created_at
from rollout_watch.diagnosis.watches import OwnedWatch, OwnedWatches, Topic
from rollout_watch.rules.fields import text
from rollout_watch.watch.decoder import Detail
from rollout_watch.watch.snapshot import Snapshot

_KIND = Kind("storage.k8s.io", "v1", "StorageClass")
_IS_DEFAULT = "storageclass.kubernetes.io/is-default-class"
_DETAIL = Detail({"metadata": {"annotations": {_IS_DEFAULT: True}}, "volumeBindingMode": True})
_LOSS = "a claim that waits for its first pod counts as unready (--assume-ready pvc accepts it)"


class StorageClasses:
    def __init__(self, taps: OwnedWatches, news: Callable[[], None]) -> None:
        self._taps = taps
        self._classes: dict[str, Snapshot] = {}
        self._tap: OwnedWatch | None = None
        self.news = news

    @property
    def settled(self) -> bool:
        return self._tap is None or self._tap.settled

    def binding_mode(self, name: str | None) -> str | None:
        if self._tap is None:
            self._tap = self._taps.join(Topic(_KIND, _DETAIL, self._on_change, _LOSS), None, self)
        if name is None:
            defaults = (each for each in self._classes.values() if annotation(each, _IS_DEFAULT) == "true")
            found = max(defaults, key=created_at, default=None)
        else:
            found = self._classes.get(name)
        return text(found.body, "volumeBindingMode") or None if found else None

    def close(self) -> None:
        if self._tap is not None:
            self._tap.close()

    def _on_change(self, snapshot: Snapshot, gone: bool) -> None:
        if gone:
            self._classes.pop(snapshot.key[1], None)
        else:
            self._classes[snapshot.key[1]] = snapshot
        self.news()
