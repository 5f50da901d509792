"""The command at the end of a pipe, and under kubectl."""

import os
import subprocess
import tomllib
from pathlib import Path

import pytest

from tests.harness import objects
from tests.harness.binaries import binary
from tests.harness.command import SCRIPT, run
from tests.tracker.support import Widgets


def test_the_output_of_kubectl_delete_even_without_the_crd(cluster, namespace):
    widgets = Widgets(cluster, namespace, "Relic", "relics.example.com")
    widgets.create("a")
    held = objects.configmap("held", namespace)
    held["metadata"]["finalizers"] = ["example.com/hold"]
    cluster.api.create(held)
    printed = cluster.kubectl("delete", "relic/a", "cm/held", "--wait=false", "-n", namespace).stdout
    printed += cluster.kubectl("delete", "crd", "relics.relics.example.com").stdout

    def wait():
        options = ("-f", "-", "--for", "delete", "--timeout", "0", "-o", "json")
        return run("wait", *options, input=printed, kubeconfig=cluster.kubeconfig)

    result = wait()
    assert (result.code, [each["object"]["name"] for each in result.summary["blocking"]]) == (3, ["held"])
    cluster.kubectl("patch", "cm/held", "-n", namespace, "-p", '{"metadata": {"finalizers": null}}')
    assert wait().code == 0


def test_the_timeout_covers_a_standard_input_that_never_ends(tmp_path):
    command = [SCRIPT, "wait", "-f", "-", "--timeout", "0.2s", "--kubeconfig", tmp_path / "unread"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as process:
        process.stdin.write("deployment.apps/web created\n")
        process.stdin.flush()
        assert process.wait(60) == 2
        assert "standard input did not end within 0.2s" in process.stderr.read()


def test_a_repeated_context_or_namespace_takes_the_last_and_warns(cluster, namespace):
    cluster.api.create(objects.configmap("a", namespace))
    context = cluster.kubectl("config", "current-context").stdout.strip()
    flags = ("--context=other", "--context", context, "-nother", "--namespace", namespace)
    result = run("status", "cm/a", *flags, kubeconfig=cluster.kubeconfig)
    assert (result.code, result.stderr.splitlines()) == (
        0,
        [f"warning: --{flag} is repeated; only the last counts" for flag in ("context", "namespace")],
    )


@pytest.mark.parametrize(("output", "warns"), [("name", True), ("json", False)])
def test_pin_says_that_names_do_not_tell_a_release(cluster, namespace, output, warns):
    printed = cluster.kubectl("create", "configmap", "a", "-n", namespace, "-o", output).stdout
    result = run("wait", "-f", "-", "--pin", "-n", namespace, input=printed, kubeconfig=cluster.kubeconfig)
    assert (result.code, "give kubectl -o json" in result.stderr) == (0, warns)


def test_a_warning_about_a_manifest_is_printed():
    result = run("check", "-f", "-", input="kind: ConfigMap\ndata: {a: b, a: c}\n", kubeconfig=None)
    assert result.code == 0 and result.stderr.startswith("warning: a key is given twice")


def test_kubectl_runs_it_as_a_plugin(cluster, namespace, tmp_path):
    scripts = tomllib.loads((Path(__file__).parents[2] / "pyproject.toml").read_text())["project"]["scripts"]
    (name,) = (name for name in scripts if name.startswith("kubectl-"))
    assert scripts[name] == scripts["rollout-watch"]
    (tmp_path / name).symlink_to(SCRIPT)
    environment = cluster.environment() | {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    command = [binary("kubectl"), "rollout-watch", "status", "cm/absent", "-n", namespace]
    result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=60)
    assert result.returncode == 3 and "NotFound" in result.stdout
