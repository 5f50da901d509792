"""Dask's real operator, for one namespace. Scaling down, `idleTimeout` and its autoscaler would dial pods."""

import sys
from contextlib import contextmanager
from importlib.metadata import distribution

import yaml

from tests.harness.objects import IMAGE, custom
from tests.harness.processes import ProcessGroup
from tests.harness.waiting import until

API_VERSION = "kubernetes.dask.org/v1"
_CONTROLLER = "dask_kubernetes.operator.controller"


@contextmanager
def operator(plane):
    """Gives the namespace that it serves."""
    namespace = plane.create_namespace("dask")
    for file in distribution("dask-kubernetes").files:
        if file.parent.name == "crds":
            crd = plane.api.apply(yaml.load(file.read_text(), yaml.CSafeLoader))
            plane.api.until_served(crd)
    command = ["kopf", "run", "--standalone", "-q", "-n", namespace, "-m", _CONTROLLER]
    with ProcessGroup() as group:
        group.spawn([sys.executable, "-m", *command], env=plane.environment())
        yield namespace


def until_running(api, obj, timeout):
    workers = {**obj, "apiVersion": "apps/v1", "kind": "Deployment"}
    labels = f"dask.org/workergroup-name={obj['metadata']['name']}-default"
    until(lambda: len(api.list(workers, labels=labels)) >= 2, timeout=timeout, what="Dask's workers")
    # Two of its handlers race, and if the one that writes Pending is last, that stays for good.
    if api.get(obj)["status"]["phase"] == "Pending":
        api.patch(obj, {"status": {"phase": "Running"}})


def cluster(name, namespace, scheduler=IMAGE, workers=IMAGE):
    ports = [{"name": "tcp-comm", "port": 8786}]
    service = {"type": "ClusterIP", "selector": {"dask.org/cluster-name": name}, "ports": ports}
    spec = {
        "scheduler": {"spec": pod_spec(scheduler), "service": service},
        "worker": {"replicas": 2, "spec": pod_spec(workers)},
    }
    return custom(API_VERSION, "DaskCluster", name, namespace, spec=spec)


def job(name, namespace, image=IMAGE):
    runner = {"spec": pod_spec(image) | {"restartPolicy": "Never"}}
    spec = {"job": runner, "cluster": {"spec": cluster(name, namespace)["spec"]}}
    return custom(API_VERSION, "DaskJob", name, namespace, spec=spec)


def pod_spec(image):
    return {"containers": [{"name": "dask", "image": image}]}
