"""--contexts: two contexts of the real control plane, and a port on which nothing listens."""

import json
import socket
from xml.etree import ElementTree

import pytest

from tests.harness import command, objects


@pytest.fixture
def fleet(cluster, tmp_path):
    """A way to run the command, and the namespaces of the contexts east and west."""
    config = json.loads(cluster.kubeconfig.read_text())
    namespaces = {name: cluster.create_namespace() for name in ("east", "west")}
    usual = config["contexts"][0]["context"]
    config["contexts"] = [{"name": n, "context": {**usual, "namespace": ns}} for n, ns in namespaces.items()]
    config["contexts"] += [
        {"name": "dead", "context": {**usual, "cluster": "dead"}},
        {"name": "locked", "context": {**usual, "user": "stranger"}},
    ]
    config["users"].append({"name": "stranger", "user": {"token": "wrong"}})
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        server = f"https://127.0.0.1:{unused.getsockname()[1]}"
        config["clusters"].append({"name": "dead", "cluster": {"server": server}})
        (path := tmp_path / "config").write_text(json.dumps(config))
        yield lambda *arguments: command.run(*arguments, kubeconfig=path), namespaces


def test_each_context_has_its_own_namespace_and_every_object_its_context(cluster, fleet, tmp_path):
    run, namespaces = fleet
    for namespace in namespaces.values():
        cluster.api.apply(objects.deployment("web", namespace))
    report = tmp_path / "report.json"
    result = run("wait", "deploy/web", "--contexts", "east,west", "-o", "json", f"--report=json={report}")
    assert (result.code, result.summary["counts"]) == (0, {"Current": 2})
    for holders in (
        [e for e in result.events if e["type"] == "status"],
        json.loads(report.read_text())["objects"],
    ):
        assert {(e["object"]["context"], e["object"]["namespace"]) for e in holders} == set(
            namespaces.items()
        )
    assert {e["context"] for e in result.events if e["type"] == "stream"} == {"east", "west"}
    numbers = [event["seq"] for event in result.events]
    assert numbers == sorted(set(numbers))
    alone = run("status", "deploy/web", "--context", "east", "-o", "json")
    assert alone.code == 0 and "east" not in alone.stdout


def test_a_failure_outranks_an_unreachable_cluster_and_all_are_reported(cluster, fleet, tmp_path):
    run, namespaces = fleet
    cluster.api.apply(objects.deployment("web", namespaces["east"]))
    cluster.api.apply(objects.deployment("web", namespaces["west"], image="web:missing"))
    report = tmp_path / "report.xml"
    flags = (
        "--contexts=dead,east",
        "--contexts=west",
        "--grace=0",
        "--no-fail-fast",
        f"--report=junit={report}",
    )
    result = run("wait", "deploy/web", *flags)
    assert result.code == 1
    assert "✗ 1 failed, 1 of 3 ready, no result from dead" in result.stdout
    assert "✗ west:deployment/web Failed" in result.stdout and "--context=west" in result.stdout
    assert "context=dead" in result.stderr
    cases = ElementTree.parse(report).iter("testcase")
    assert {case.get("name").partition(":")[0]: len(case) for case in cases} == {
        "east": 0,
        "west": 1,
        "dead": 1,
    }


def test_a_cluster_that_cannot_be_seen_is_never_a_pass(cluster, fleet):
    run, namespaces = fleet
    cluster.api.apply(objects.ref("ConfigMap", "settings", namespaces["east"]))
    result = run("status", "cm/settings", "--contexts", "east,locked")
    assert result.code == 4
    assert "east:configmap/settings  Current" in result.stdout
    assert "error: locked: no access" in result.stderr


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (["--contexts=east,wset"], "there is no context 'wset'"),
        (["--contexts="], "one or more names"),
        (["--contexts=east", "--context=west"], "not both"),
    ],
)
def test_bad_contexts_are_bad_input(fleet, flags, complaint):
    result = fleet[0]("wait", "deploy/web", *flags)
    assert result.code == 2 and complaint in result.stderr
