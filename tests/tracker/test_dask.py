"""A real operator, whose kinds the catalog does not know."""

import pytest

from tests.harness import command, dask, objects
from tests.virtual import CRASH, HOLD, MISSING

# The operator may still be starting.
PATIENCE = 120


@pytest.fixture(scope="module")
def namespace(cluster):
    with dask.operator(cluster) as namespace:
        yield namespace


@pytest.fixture
def wait(cluster, namespace):
    def wait(obj, *options):
        target = f"{obj['kind'].lower()}/{obj['metadata']['name']}"
        arguments = ["wait", target, "-n", namespace, "-o", "json", *options]
        return command.run(*arguments, kubeconfig=cluster.kubeconfig, timeout=PATIENCE)

    return wait


def statuses(result):
    return [event for event in result.events if event["type"] == "status"]


def test_a_good_cluster_passes_and_its_bad_update_fails(cluster, namespace, wait):
    etl = cluster.api.apply(dask.cluster("etl", namespace))
    dask.until_running(cluster.api, etl, PATIENCE)
    passed = wait(etl, "--strict", "--settle", "2s")
    assert passed.code == 0 and statuses(passed)[-1]["rule"] == "conventions"

    workers = objects.ref(f"{dask.API_VERSION}/DaskWorkerGroup", "etl-default", namespace)
    cluster.api.patch(workers, {"spec": {"worker": {"spec": dask.pod_spec(CRASH)}}})
    cluster.api.patch(etl, {"spec": {"worker": {"replicas": 3}}})
    failed = wait(etl, "--grace", "1s", "--settle", "1m")
    assert failed.code == 1 and "Current" not in [event["status"] for event in statuses(failed)]
    assert statuses(failed)[-1]["causes"][0]["reason"] == "CrashLoopBackOff"


def test_a_cluster_that_says_running_fails_by_its_workers(cluster, namespace, wait):
    bad = cluster.api.apply(dask.cluster("bad", namespace, workers=MISSING))
    failed = wait(bad, "--grace", "1s", "--settle", "1m")
    assert failed.code == 1 and "Current" not in [event["status"] for event in statuses(failed)]
    last = statuses(failed)[-1]
    assert [each["object"]["name"] for each in last["children"]] == ["bad-default"]
    assert last["causes"][0]["object"]["name"].startswith("bad-default-worker-")
    dask.until_running(cluster.api, bad, PATIENCE)
    assert wait(bad, "--timeout", "0").code == 3
    assert wait(bad, "--timeout", "0", "--shallow").code == 0


def test_a_job_passes_only_once_it_has_succeeded(cluster, namespace, wait):
    job = cluster.api.apply(dask.job("report", namespace, HOLD))
    cluster.api.until(job, lambda obj: obj["status"]["jobStatus"] != "JobCreated", timeout=PATIENCE)
    assert wait(job, "--timeout", "0").code == 3
    cluster.kubelet.release(namespace)
    assert wait(job, "--strict").code == 0
    assert cluster.api.get(job)["status"]["jobStatus"] == "Successful"


def test_a_failed_job_fails(cluster, namespace, wait):
    assert wait(cluster.api.apply(dask.job("broken", namespace, CRASH))).code == 1
