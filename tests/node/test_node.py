"""The node itself."""

import socket

from tests.node import workloads


def test_a_container_runs_and_its_log_is_served(cluster, namespace):
    pod = cluster.api.create(workloads.pod("p", namespace, 'echo "I am $IMAGE"', restartPolicy="Never"))
    cluster.api.until(pod, lambda o: o["status"]["phase"] == "Succeeded")
    assert cluster.kubectl("logs", "p", "-n", namespace).stdout == "I am app:v1\n"


def test_loopback_is_the_only_network(cluster):
    assert "lo" in (names := [name for _, name in socket.if_nameindex()])
    # The kernel may add tunnel devices to every namespace, but they have no route.
    with open("/proc/net/route") as routes:  # noqa: PTH123
        assert routes.readlines()[1:] == [], names
