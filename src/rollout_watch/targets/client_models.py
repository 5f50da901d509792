"""The identity of a kubernetes-asyncio model, read without importing that package."""

import re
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


def is_model(obj: object) -> bool:
    return hasattr(obj, "attribute_map") and hasattr(obj, "metadata") and not isinstance(obj, type)


def as_manifest(model: Any, origin: str) -> Json:
    """The type and metadata of a model, or of each item of a list model."""
    if "items" in model.attribute_map:
        items = [as_manifest(item, origin) if is_model(item) else item for item in model.items or ()]
        return {"kind": "List", "items": items}
    api_version, kind = getattr(model, "api_version", None), getattr(model, "kind", None)
    if not api_version or not kind:
        class_api_version, class_kind = _type_of_class(type(model), origin)
        api_version, kind = api_version or class_api_version, kind or class_kind
    metadata = model.metadata
    if hasattr(metadata, "attribute_map"):
        metadata = {key: getattr(metadata, attribute) for attribute, key in metadata.attribute_map.items()}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata}


def _type_of_class(cls: type, origin: str) -> tuple[str, str]:
    for base in cls.__mro__:
        if match := re.fullmatch(_CLASS_NAME, base.__name__):
            prefix, version, kind = match.groups()
            group = _GROUP_OF_PREFIX.get(prefix) if prefix else _GROUP_OF_KIND.get(kind)
            if group is not None:
                return f"{group}/{version.lower()}".lstrip("/"), kind
    raise InputError(f"{origin}: cannot tell the type of this {cls.__name__}; set its api_version and kind")
