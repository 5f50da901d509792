"""Claims, volumes and their attachments."""

from rollout_watch.base.model import Awaited, Json, Verdict
from rollout_watch.base.projection import keys
from rollout_watch.rules.fields import describe, dig, find_condition, section, text, truth
from rollout_watch.rules.rule import Context, Rule
from rollout_watch.rules.verdicts import assumed, current, failed, no_status, waiting

_LEGACY_CLASS = "volume.beta.kubernetes.io/storage-class"
_SELECTED_NODE = "volume.kubernetes.io/selected-node"
_STATUS = keys("status")


def _claim(obj: Json, context: Context) -> Verdict:
    status = section(obj, "status")
    phase = status.get("phase")
    if phase == "Lost":
        return failed("Lost", "its volume no longer exists")
    if phase == "Bound":
        return _bound_claim(status)
    spec, annotations = section(obj, "spec"), section(section(obj, "metadata"), "annotations")
    name = annotations.get(_LEGACY_CLASS, spec.get("storageClassName"))
    # The scheduler picks a node once a pod uses the claim. The class "" means no class at all.
    unused = not annotations.get(_SELECTED_NODE) and not spec.get("volumeName") and name != ""
    mode = context.binding_modes.get(name if isinstance(name, str) else None) if unused else None
    if mode == "WaitForFirstConsumer":
        return assumed("WaitForFirstConsumer", "it will be bound when a pod uses it")
    hint = "check its StorageClass and provisioner"
    if is_unknown := unused and not mode:
        hint += "; if the class binds only when a pod uses the claim, use --assume-ready pvc"
    return waiting(
        "Pending", "not bound to a volume", hint=hint, awaits=Awaited.STORAGE_CLASS if is_unknown else None
    )


def _bound_claim(status: Json) -> Verdict:
    for name in (
        "ControllerResizeError",
        "NodeResizeError",
        "ModifyVolumeError",
        "Resizing",
        "ModifyingVolume",
    ):
        if (condition := find_condition(status, name)) and truth(condition):
            return waiting(name, describe(condition))
    if truth(find_condition(status, "FileSystemResizePending")):
        return assumed("FileSystemResizePending", "bound; its file system grows when a pod mounts it")
    return current("Bound", "bound to a volume")


def _volume(obj: Json, context: Context) -> Verdict:
    status = section(obj, "status")
    phase = text(status, "phase")
    if phase in ("Available", "Bound"):
        return current(phase, f"status.phase is {phase}")
    if phase == "Failed":
        return failed(phase, text(status, "message") or "it could not be reclaimed")
    if phase == "Released":
        hint = "remove spec.claimRef to let another claim bind it"
        return waiting(phase, "its claim was deleted, and it has not been reclaimed", hint=hint)
    return waiting("Pending", "not available yet") if phase else no_status()


def _attachment(obj: Json, context: Context) -> Verdict:
    if dig(obj, "status.attached") is True:
        return current("Attached", "attached")
    error = text(section(section(obj, "status"), "attachError"), "message")
    return waiting("NotAttached", f"not attached: {error}" if error else "not attached")


RULES = (
    Rule(
        "core/PersistentVolumeClaim",
        _claim,
        {
            "metadata": {"annotations": {_LEGACY_CLASS: True, _SELECTED_NODE: True}},
            **keys("spec.storageClassName", "spec.volumeName", "status.phase", "status.conditions"),
        },
        "it is bound; assumed while a WaitForFirstConsumer claim is unused",
    ),
    Rule("core/PersistentVolume", _volume, _STATUS, "it is Available or Bound"),
    Rule("storage.k8s.io/VolumeAttachment", _attachment, _STATUS, "it is attached"),
)
