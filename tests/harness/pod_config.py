"""What a kubelet says when a pod needs a ConfigMap or Secret that is not there."""

from tests.harness.objects import ref

_ENV_FROM = {"configMapRef": "ConfigMap", "secretRef": "Secret"}
_ENV_VALUE = {"configMapKeyRef": "ConfigMap", "secretKeyRef": "Secret"}
_VOLUME = {"configMap": "ConfigMap", "secret": "Secret"}


def environment_error(api, namespace, container) -> str | None:
    sources = [(source, _ENV_FROM) for source in container.get("envFrom", ())]
    sources += [(variable.get("valueFrom", {}), _ENV_VALUE) for variable in container.get("env", ())]
    return next(filter(None, (_error(api, namespace, *source) for source in sources)), None)


def mount_error(api, pod) -> str | None:
    for volume in pod["spec"].get("volumes", ()):
        for source in (volume, *volume.get("projected", {}).get("sources", ())):
            if error := _error(api, pod["metadata"]["namespace"], source, _VOLUME):
                return f'MountVolume.SetUp failed for volume "{volume["name"]}" : {error}'
    return None


def _error(api, namespace, source, kinds):
    for field, kind in kinds.items():
        if field not in source or source[field].get("optional"):
            continue
        name, key = source[field].get("name") or source[field]["secretName"], source[field].get("key")
        found = api.get(ref(kind, name, namespace))
        if not found:
            return f'{kind.lower()} "{name}" not found'
        if key and key not in found.get("data", {}):
            return f"couldn't find key {key} in {kind} {namespace}/{name}"
    return None
