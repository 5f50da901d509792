"""Causes name their nodes, and say when one is NotReady."""

import asyncio

import pytest
from structlog.testing import capture_logs

from rollout_watch import Cause
from rollout_watch.output.wording import cause_lines
from tests.harness.objects import daemonset, deployment, ref
from tests.virtual import CRASH, HOLD, MANUAL, reasons, running, virtual, waiting


def set_ready(scene, node, status):
    scene.api.patch_status(ref("Node", node), {"conditions": [{"type": "Ready", "status": status}]})


async def one_node_dead(scene, shows):
    """A DaemonSet whose pod on node-2 shows what a kubelet left behind."""
    agent = scene.apply(daemonset, image=MANUAL)
    well, lost = await scene.pods(2)
    scene.report(well, running(), ready=True)
    if shows == "starting":
        scene.report(lost, waiting("ContainerCreating"))
    elif shows == "running":
        conditions = scene.report(lost, running(), ready=True)["status"]["conditions"]
        marked = [{**each, "status": "False"} if each["type"] == "Ready" else each for each in conditions]
        scene.api.patch_status(lost, {"conditions": marked})
    set_ready(scene, "node-2", "Unknown")
    return agent, lost


@virtual
async def test_a_cause_names_the_nodes_of_its_pods(scene):
    (blocker,) = (await scene.outcome("failed", scene.apply(daemonset, image=CRASH), grace=60)).blocking
    assert blocker.causes[0].nodes == ("node-1", "node-2")
    assert not scene.server.seen(plural="nodes")


@pytest.mark.parametrize("timeout", [0, 5, 60])
@pytest.mark.parametrize("shows", ["nothing", "starting", "running"])
@virtual
async def test_a_node_that_is_not_ready_is_the_cause(scene, shows, timeout):
    agent, _ = await one_node_dead(scene, shows)
    (cause,) = (await scene.outcome("timeout", agent, grace=0, timeout=timeout)).blocking[0].causes
    assert (cause.reason, cause.message, cause.nodes) == (
        "NodeNotReady",
        "node node-2 is NotReady",
        ("node-2",),
    )


@virtual
async def test_the_cause_ends_when_the_node_is_back(scene):
    agent, _ = await one_node_dead(scene, "starting")
    wait = await scene.follow(agent)
    await wait.cause("NodeNotReady")
    set_ready(scene, "node-2", "True")
    await wait.until(lambda event: not event.causes)


@virtual
async def test_an_old_pod_that_cannot_stop_names_its_dead_node(scene):
    await scene.healthy(daemonset)
    scene.api.controllers.pop()  # the kubelets
    set_ready(scene, "node-1", "Unknown")
    (blocker,) = (await scene.outcome("timeout", scene.apply(daemonset, image=HOLD), timeout=60)).blocking
    assert {cause.reason: cause.nodes for cause in blocker.causes}["NodeNotReady"] == ("node-1",)


@pytest.mark.parametrize(("shows", "reason"), [("running", "NodeNotReady"), ("nothing", "NotStarted")])
@virtual
async def test_without_the_right_to_read_nodes_the_pods_tell_and_nothing_is_logged(scene, shows, reason):
    scene.server.denied = {"nodes"}
    agent, _ = await one_node_dead(scene, shows)
    with capture_logs() as logged:
        (blocker,) = (await scene.outcome("timeout", agent, timeout=60)).blocking
    assert (reasons(blocker), blocker.causes[0].nodes, logged) == ([reason], ("node-2",), [])


@virtual
async def test_a_rollout_at_an_ordinary_pace_reads_no_node(scene):
    wait = await scene.follow(scene.apply(deployment, replicas=4, image=HOLD))
    await asyncio.sleep(20)
    scene.kubelet.release(scene.namespace)
    await wait.ends("ready")
    assert not scene.server.seen(plural="nodes")


@virtual
async def test_dead_nodes_are_one_cause(scene):
    agent = scene.apply(daemonset, image=MANUAL)
    for node in ("node-1", "node-2"):
        set_ready(scene, node, "False")
    (cause,) = (await scene.outcome("timeout", agent, timeout=5)).blocking[0].causes
    assert (cause.count, cause.message) == (2, "nodes node-1, node-2 are NotReady")


@virtual
async def test_a_refusal_of_nodes_is_not_retried(scene):
    scene.server.denied = {"nodes"}
    agent, _ = await one_node_dead(scene, "running")
    await scene.outcome("timeout", agent, timeout=3000)
    assert len(scene.server.seen(plural="nodes")) == 1


@pytest.mark.parametrize(
    ("message", "nodes", "line"),
    [
        ("no image", ("a", "b", "c", "d"), "- 1 pod: no image (web) on a, b, c, ..."),
        ("nodes a, b are NotReady", ("a", "b"), "- 1 pod: nodes a, b are NotReady (web)"),
    ],
)
def test_the_text_names_the_nodes_once(message, nodes, line):
    (parts,) = cause_lines([Cause("Any", message, 1, ("web",), nodes=nodes)])
    assert "".join(text for text, _ in parts) == line
