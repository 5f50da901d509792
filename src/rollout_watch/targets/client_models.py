"""The objects of Python's Kubernetes clients as manifests, read without importing those packages."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from rollout_watch.base.errors import InputError
from rollout_watch.base.model import Json

# A model's class gives its version and kind, but not its group.
_KINDS = {
    "": "ComponentStatus ConfigMap Endpoints LimitRange Namespace Node PersistentVolume "
    "PersistentVolumeClaim Pod PodTemplate ReplicationController ResourceQuota Secret Service ServiceAccount",
    "admissionregistration.k8s.io": "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding "
    "MutatingWebhookConfiguration ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding "
    "ValidatingWebhookConfiguration",
    "apiextensions.k8s.io": "CustomResourceDefinition",
    "apiregistration.k8s.io": "APIService",
    "apps": "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet",
    "autoscaling": "HorizontalPodAutoscaler",
    "batch": "CronJob Job",
    "certificates.k8s.io": "CertificateSigningRequest ClusterTrustBundle PodCertificateRequest",
    "coordination.k8s.io": "Lease LeaseCandidate",
    "discovery.k8s.io": "EndpointSlice",
    "flowcontrol.apiserver.k8s.io": "FlowSchema PriorityLevelConfiguration",
    "internal.apiserver.k8s.io": "StorageVersion",
    "networking.k8s.io": "IPAddress Ingress IngressClass NetworkPolicy ServiceCIDR",
    "node.k8s.io": "RuntimeClass",
    "policy": "PodDisruptionBudget",
    "rbac.authorization.k8s.io": "ClusterRole ClusterRoleBinding Role RoleBinding",
    "resource.k8s.io": "DeviceClass DeviceTaintRule ResourceClaim ResourceClaimTemplate "
    "ResourcePoolStatusRequest ResourceSlice",
    "scheduling.k8s.io": "PodGroup PriorityClass Workload",
    "storage.k8s.io": "CSIDriver CSINode CSIStorageCapacity StorageClass VolumeAttachment "
    "VolumeAttributesClass",
    "storagemigration.k8s.io": "StorageVersionMigration",
}
_GROUP_OF_KIND = {kind: group for group, kinds in _KINDS.items() for kind in kinds.split()}
# Where two groups share a kind, the class name starts with the group.
_GROUP_OF_PREFIX = {"Core": "", "Events": "events.k8s.io", "Resource": "resource.k8s.io"}
_CLASS_NAME = r"([A-Z][a-z]+)?(V[0-9]+(?:(?:alpha|beta)[0-9]+)?)([A-Z]\w*)"


def is_object(obj: object) -> bool:
    """A manifest, a generated model, or an object of kr8s or of a dynamic client."""
    # The class is asked, because a dynamic client's objects have every attribute.
    return isinstance(obj, Mapping) or hasattr(type(obj), "attribute_map") or hasattr(type(obj), "to_dict")


def as_manifest(obj: Any, origin: str) -> Json:
    """What the API server would have sent for something that `is_object`."""
    if isinstance(obj, Mapping):
        return dict(obj)
    if not hasattr(type(obj), "attribute_map"):
        if not isinstance(manifest := obj.to_dict(), dict):
            raise InputError(f"{origin}: this {type(obj).__name__} is not a Kubernetes object")
        return manifest
    if "items" in obj.attribute_map:
        items = [as_manifest(item, origin) if is_object(item) else item for item in obj.items or ()]
        return {"kind": "List", "items": items}
    manifest = _as_json(obj)
    if not manifest.get("apiVersion") or not manifest.get("kind"):
        api_version, kind = _type_of_class(type(obj), origin)
        manifest |= {
            "apiVersion": manifest.get("apiVersion") or api_version,
            "kind": manifest.get("kind") or kind,
        }
    return dict(manifest)


def refuse_snake_case(manifest: Json, origin: str) -> None:
    """Read as it stands, such a Deployment would seem to have no ready replicas."""
    if "api_version" in manifest:
        raise InputError(
            f"{origin}: its keys are in snake case, as a model's to_dict() gives them; pass the model itself"
        )


def _as_json(value: Any) -> Any:
    if names := getattr(type(value), "attribute_map", None):
        value = {
            key: found for name, key in names.items() if (found := getattr(value, name, None)) is not None
        }
    if isinstance(value, Mapping):
        return {key: _as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json(item) for item in value]
    if isinstance(value, datetime):
        return value.astimezone(UTC).isoformat().replace("+00:00", "Z")
    return value


def _type_of_class(cls: type, origin: str) -> tuple[str, str]:
    for base in cls.__mro__:
        if match := re.fullmatch(_CLASS_NAME, base.__name__):
            prefix, version, kind = match.groups()
            group = _GROUP_OF_PREFIX.get(prefix) if prefix else _GROUP_OF_KIND.get(kind)
            if group is not None:
                return f"{group}/{version.lower()}".lstrip("/"), kind
    raise InputError(f"{origin}: cannot tell the type of this {cls.__name__}; set its api_version and kind")
