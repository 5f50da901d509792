"""What counts as a new rollout."""

from rollout_watch.base.projection import keys
from rollout_watch.rules.fields import section
from rollout_watch.watch.snapshot import Snapshot

REVISION_READS = keys("spec.replicas")


def starts_rollout(old: Snapshot, new: Snapshot) -> bool:
    """A new pod template does, or without one, any change of the spec but scaling."""
    if old.uid != new.uid:
        return new.generation is not None
    if old.generation == new.generation or new.body["metadata"].get("deletionTimestamp"):
        return False
    if new.template is not None:
        return new.template != old.template
    return bool(section(old.body, "spec").get("replicas") == section(new.body, "spec").get("replicas"))
