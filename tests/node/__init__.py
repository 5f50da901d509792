"""A real kubelet, containerd and runc under the harness's control plane. It needs root.

    make test-node                                     # every test in this folder
    python -m tests.node pytest tests/node/test_x.py   # any command, beside a node of its own

The command finds the cluster through KUBECONFIG, with kubectl and helm on its PATH. All of it runs in
private namespaces whose only network is loopback, so several nodes can share a machine.

In this folder's tests `cluster` is that cluster, with all that a `ControlPlane` offers its clients, and
`namespace` is new for each test and removed after it. Pods have no network of their own, so build them
with `workloads`, whose containers run a busybox shell script:

    def test_a_crash_is_logged(cluster, namespace):
        cluster.api.apply(workloads.deployment("web", namespace, "echo no database; exit 1"))
        result = command.run("wait", "deploy/web", "-n", namespace, "--logs", "--grace=5s",
                             kubeconfig=cluster.kubeconfig)
        assert "no database" in result.stdout

Tests run side by side on the one node. `registry` lists the images that there are.
"""
