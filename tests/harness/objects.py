"""Manifests for tests.

Workload builders take `pod=` and `container=` (merged into the pod's spec and its one container),
`labels=` and `annotations=`. Any other keyword goes into the object's spec.
"""

IMAGE = "registry.example.com/app:v1"

_BUILT_IN = {
    "v1": "ConfigMap Event Namespace Node PersistentVolume PersistentVolumeClaim Pod "
    "ReplicationController ResourceQuota Secret Service ServiceAccount",
    "apps/v1": "ControllerRevision DaemonSet Deployment ReplicaSet StatefulSet",
    "batch/v1": "CronJob Job",
    "rbac.authorization.k8s.io/v1": "ClusterRole ClusterRoleBinding Role RoleBinding",
    "apiextensions.k8s.io/v1": "CustomResourceDefinition",
}
_API_VERSIONS = {kind: version for version, kinds in _BUILT_IN.items() for kind in kinds.split()}


def ref(kind, name, namespace=None):
    """The address of an object. `kind` is a common built-in ("Pod"), or "example.com/v1/Widget"."""
    api_version, _, kind = kind.rpartition("/")
    return custom(api_version or _API_VERSIONS[kind], kind, name, namespace)


def custom(api_version, kind, name, namespace=None, *, labels=None, annotations=None, **fields):
    """Any object; `fields` go at its top level."""
    metadata = {"name": name, "namespace": namespace, "labels": labels, "annotations": annotations}
    metadata = {key: value for key, value in metadata.items() if value}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def deployment(name, namespace, replicas=1, image=IMAGE, **options):
    return _workload("Deployment", name, namespace, image, replicas=replicas, **options)


def daemonset(name, namespace, image=IMAGE, **options):
    return _workload("DaemonSet", name, namespace, image, **options)


def statefulset(name, namespace, replicas=1, image=IMAGE, **options):
    return _workload("StatefulSet", name, namespace, image, replicas=replicas, serviceName=name, **options)


def job(name, namespace, image=IMAGE, *, pod=None, **options):
    obj = _workload("Job", name, namespace, image, pod={"restartPolicy": "Never", **(pod or {})}, **options)
    del obj["spec"]["selector"]
    return obj


def pod(name, namespace, image=IMAGE, *, container=None, labels=None, annotations=None, **spec):
    spec = _pod_spec(image, container, spec)
    return custom("v1", "Pod", name, namespace, labels=labels, annotations=annotations, spec=spec)


def configmap(name, namespace, data=None, **options):
    return custom("v1", "ConfigMap", name, namespace, data=data or {}, **options)


def secret(name, namespace, data=None, **options):
    return custom("v1", "Secret", name, namespace, stringData=data or {}, **options)


def node(name):
    room = {"cpu": "1000", "memory": "4Ti", "pods": "100000"}
    ready = {"type": "Ready", "status": "True", "reason": "KubeletReady"}
    # No address, so the API server has nothing to dial.
    status = {"capacity": room, "allocatable": room, "conditions": [ready]}
    labels = {"kubernetes.io/hostname": name, "kubernetes.io/os": "linux"}
    return custom("v1", "Node", name, labels=labels, status=status)


def crd(
    group,
    kind,
    *,
    scope="Namespaced",
    status=True,
    short_names=(),
    categories=(),
    versions=("v1",),
    plural=None,
    schema=None,
):
    """A definition that by default accepts any content. The first version is the stored one."""
    plural = plural or kind.lower() + "s"
    schema = {"openAPIV3Schema": schema or {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    shared = {"served": True, "schema": schema, "subresources": {"status": {}} if status else {}}
    spec = {
        "group": group,
        "scope": scope,
        "names": {"kind": kind, "plural": plural, "singular": kind.lower(), "shortNames": list(short_names)},
        "versions": [{"name": name, "storage": name == versions[0], **shared} for name in versions],
    }
    if categories:
        spec["names"]["categories"] = list(categories)
    # Groups under k8s.io are refused without this.
    annotations = {"api-approved.kubernetes.io": "unapproved, a test"} if group.endswith(".k8s.io") else None
    name = f"{plural}.{group}"
    return custom(
        "apiextensions.k8s.io/v1", "CustomResourceDefinition", name, annotations=annotations, spec=spec
    )


def _workload(
    kind, name, namespace, image, *, pod=None, container=None, labels=None, annotations=None, **spec
):
    template = {"metadata": {"labels": {"app": name}}, "spec": _pod_spec(image, container, pod)}
    spec = {"selector": {"matchLabels": {"app": name}}, "template": template, **spec}
    labels = {"app": name, **(labels or {})}
    return custom(
        _API_VERSIONS[kind], kind, name, namespace, labels=labels, annotations=annotations, spec=spec
    )


def _pod_spec(image, container, spec):
    return {"containers": [{"name": "app", "image": image, **(container or {})}], **(spec or {})}
