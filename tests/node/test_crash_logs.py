"""`--logs` against a real kubelet, which removes dead containers and their logs."""

import pytest

from tests.harness import command
from tests.node import workloads

_CRASH = "echo starting; sleep 2; echo 'fatal: no database' >&2; exit 7"


@pytest.fixture
def logs_of_failed(cluster, namespace):
    def logs(manifest):
        target = f"{cluster.api.apply(manifest)['kind']}/web"
        options = ("-n", namespace, "-ojson", "--logs", "--settle=25s", "--grace=10s")
        result = command.run("wait", target, *options, kubeconfig=cluster.kubeconfig, timeout=120)
        assert result.code == 1, result.stdout
        return result.summary["blocking"][0]["causes"][0]["logs"]

    return logs


def test_a_crash_loop_shows_its_last_lines(logs_of_failed, namespace):
    assert "fatal: no database" in logs_of_failed(workloads.deployment("web", namespace, _CRASH))


def test_a_container_that_crashes_at_once_shows_its_own_words(logs_of_failed, namespace):
    web = workloads.deployment("web", namespace, "echo 'bad flag'; exit 2")
    assert logs_of_failed(web).strip() == "bad flag"


def test_an_init_container_shows_its_log(logs_of_failed, namespace):
    web = workloads.deployment(
        "web", namespace, pod={"initContainers": [workloads.container("migrate", _CRASH)]}
    )
    assert "fatal: no database" in logs_of_failed(web)
