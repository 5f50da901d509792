"""Manifests that run on the real node. They take a shell script, and the options of `harness.objects`."""

from tests.harness import objects
from tests.node.registry import IDLE, image

# The node has no pod network. A short grace period keeps scripts that ignore SIGTERM from slowing tests.
_POD = {"hostNetwork": True, "terminationGracePeriodSeconds": 2}


def container(name, script=IDLE, **fields) -> dict:
    return {"name": name, "image": image(), "command": ["sh", "-c", script], **fields}


def probe(script, **fields) -> dict:
    # On a busy machine, starting the script can take longer than the default timeout of a second.
    return {"exec": {"command": ["sh", "-c", script]}, "periodSeconds": 2, "timeoutSeconds": 20, **fields}


def deployment(name, namespace, script=IDLE, **options):
    return _workload(objects.deployment, name, namespace, script, **options)


def statefulset(name, namespace, script=IDLE, **options):
    return _workload(objects.statefulset, name, namespace, script, **options)


def daemonset(name, namespace, script=IDLE, **options):
    return _workload(objects.daemonset, name, namespace, script, **options)


def job(name, namespace, script="true", **options):
    return _workload(objects.job, name, namespace, script, **options)


def pod(name, namespace, script=IDLE, **options):
    options["container"] = container("app", script, **options.get("container", {}))
    return objects.pod(name, namespace, **{**_POD, **options})


def _workload(build, name, namespace, script, *, pod=None, **options):
    options["container"] = container("app", script, **options.get("container", {}))
    return build(name, namespace, pod={**_POD, **(pod or {})}, **options)
