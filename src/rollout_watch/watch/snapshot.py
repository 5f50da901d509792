"""One version of one object, cut down to what is read of it."""

from msgspec import Struct

from rollout_watch.base.model import Json
from rollout_watch.base.nesting import TOO_DEEP
from rollout_watch.base.pod_template import PodTemplate
from rollout_watch.base.timestamps import parse_time
from rollout_watch.watch.packing import encode, pack, shared, unpack
from rollout_watch.watch.scope import Key


class Snapshot(Struct, gc=False):
    key: Key
    uid: str | None
    version: str | None
    generation: int | None
    _content: Json | bytes
    # Encoded, so that telling whether they changed takes no unpacking.
    _labels: bytes
    # A checksum of `spec.template` and its images, which stand in for the template itself.
    template: int | None = None
    pod_template: PodTemplate | None = None
    has_liveness_probe: bool = False
    # Of a custom resource: when a manager of its spec last wrote, by `managedFields`.
    spec_written: float = 0.0
    # The same for a status that was written with the object, as it is where there is no status subresource.
    plain_status_written: float = 0.0
    # False once the cache has found that the version before it had the same labels.
    relabelled: bool = True
    # A list found it changed, so what it went through since the version before is not known.
    after_gap: bool = False
    # What its body is compressed against, if anything.
    like: bytes = b""

    @classmethod
    def of(cls, body: Json) -> "Snapshot":
        metadata = body["metadata"]
        get = metadata.get
        key = (shared(get("namespace") or None), metadata["name"])
        return cls(
            key, get("uid"), get("resourceVersion"), get("generation"), body, shared(encode(get("labels")))
        )

    @property
    def body(self) -> Json:
        try:
            body: Json = (
                self._content if isinstance(self._content, dict) else unpack(self._content, self.like)
            )
        except RecursionError:  # It could just be decoded, with a shorter stack than this.
            body = {"metadata": {"namespace": self.key[0], "name": self.key[1]}, TOO_DEEP: True}
        return body

    @property
    def images(self) -> tuple[str, ...]:
        return self.pod_template.images if self.pod_template else ()

    @property
    def labels(self) -> dict[str, str] | None:
        labels: dict[str, str] | None = unpack(self._labels)
        return labels

    @property
    def created(self) -> float:
        return parse_time(self.body["metadata"].get("creationTimestamp"))

    @property
    def status_written(self) -> float | None:
        """When its status last changed, if `managedFields` tells."""
        writes = self.body["metadata"].get("managedFields") or ()
        stamps = [each.get("time") or "" for each in writes if each.get("subresource") == "status"]
        return parse_time(max(stamps)) or None if stamps else None

    def has_body_of(self, other: "Snapshot") -> bool:
        return (self._content, self.like) == (other._content, other.like) or self.body == other.body

    def has_labels_of(self, other: "Snapshot") -> bool:
        return self._labels == other._labels

    def pack(self) -> None:
        if isinstance(self._content, dict):
            try:  # noqa: SIM105
                self._content = pack(self._content, self.like)
            except (OverflowError, RecursionError):
                pass  # A number of over 64 bits, or deep nesting; such an object stays as it is.
