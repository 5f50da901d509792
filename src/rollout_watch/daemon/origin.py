"""Who started a rollout, and why, as far as the object says."""

from rollout_watch.base.model import Json, Projection
from rollout_watch.base.projection import keys
from rollout_watch.rules.fields import entries, section, text

_CHANGE_CAUSE = "kubernetes.io/change-cause"
# An annotation can be 256 KB.
_LONGEST_CHANGE_CAUSE = 1000

ORIGIN_READS: Projection = {
    "metadata": {
        "annotations": {_CHANGE_CAUSE: True},
        "managedFields": [keys("manager", "time", "subresource")],
        "ownerReferences": [keys("apiVersion", "kind")],
    }
}


def change_cause(obj: Json) -> str | None:
    return (
        text(section(section(obj, "metadata"), "annotations"), _CHANGE_CAUSE)[:_LONGEST_CHANGE_CAUSE] or None
    )


def is_from_cronjob(obj: Json) -> bool:
    owners = entries(section(obj, "metadata"), "ownerReferences")
    return any(
        (text(owner, "apiVersion"), text(owner, "kind")) == ("batch/v1", "CronJob") for owner in owners
    )


def field_manager(before: Json | None, after: Json) -> str | None:
    """Whose write made the difference. None where the times, which are whole seconds, leave a doubt."""
    writes, earlier = _writes(after), _writes(before or {})
    candidates = {write for write in writes - earlier if not write[2]}
    if not candidates:
        # A manager's second write within a second looks like its first. Then no other write is newer.
        candidates = writes
    # RFC 3339 times in UTC sort as text.
    latest = max((time for time, _, _ in candidates), default="")
    managers = {manager for time, manager, subresource in candidates if time == latest and not subresource}
    return managers.pop() if len(managers) == 1 else None


def _writes(obj: Json) -> set[tuple[str, str, str]]:
    writes = entries(section(obj, "metadata"), "managedFields")
    return {(text(write, "time"), text(write, "manager"), text(write, "subresource")) for write in writes}
