"""What pods cost: on the replay server, with their ReplicaSets and Events."""

import statistics
from contextlib import contextmanager

from benchmarks import tools
from benchmarks.replay_stories import TEAMS, Story
from benchmarks.report import Section, megabytes, seconds
from benchmarks.scenarios.replayed import churn_cpu, pin_to_one_core, until_watching
from tests.harness.command import SCRIPT

# Seconds between a workload's pod events, and how many there are. The first is longer than the pause that
# lets pods share an examination.
_ALONE, _STEADY = (0.2, 40), (0.01, 400)


def pod_event(bench) -> Section:
    """One pod's event, under a small and a large workload."""
    sizes = max(bench.size // 10, 1), bench.size
    section = Section(
        "A pod's event",
        f"Replayed: the process's CPU time for each change of a Deployment's pod. At {_ALONE[0]:g} s apart, "
        "each wakes it twice, to be read and to be examined. The bare script only reads them.",
        ("Tool", "The pods are", "Events apart", *(f"Among {pods:,} pods" for pods in sizes)),
    )
    for tool, case in [
        *((tool, "all crashing") for tool in bench.among(tools.FLOOR)),
        (tools.OURS, "settling"),
    ]:
        for apart, events in (_ALONE, _STEADY):
            plot = (
                {"young_pod_changes": events} if case == "settling" else {"troubled": 1, "restarts": events}
            )
            costs = [_play(bench, tool, Story(1, pods, events * apart, **plot)) / events for pods in sizes]
            section.add(tool.label, case, f"{apart:g} s", *map(seconds, costs))
            if tool is tools.OURS:
                name = f"Pod events {apart:g} s apart, {case}: CPU among"
                section.at_most(f"{name} {sizes[1]:,}", costs[1] * 1000, 0.5, " ms")
                section.at_most(f"{name} ten times the pods", costs[1] / costs[0], 1.5, " times")
    return section


def _play(bench, tool, story) -> float:
    with (
        bench.recording.replay(story) as replay,
        bench.start(_with_pods(tool, replay, "--grace=1h", "--settle=9m"), replay) as child,
    ):
        _until_reading_pods(child, replay)
        return churn_cpu(child, replay)


def _with_pods(tool, replay, *options) -> list:
    if tool is tools.FLOOR:
        return tools.program("floor_rollouts", replay.namespace)
    return tools.wait(replay, "deploy", "--all", *options)


def rollouts(bench) -> Section:
    """Many Deployments roll out and settle, beside a bare script."""
    story = Story(size := max(bench.size // 5, 2), 5, 20, rollouts=size, is_applied=True)
    section = Section(
        "Rollouts with their pods",
        f"Replayed, from start to exit. {size:,} Deployments of {story.replicas} pods replace them "
        f"one at a time, all within {story.seconds:g} s. The script lists and watches the same four "
        "resources, and does not wait for pods to settle.",
        ("Tool", "Events in", "Lines out", "CPU", "Peak memory", "Requests"),
    )
    cpu = {}
    for tool in bench.among(tools.FLOOR):
        with bench.recording.replay(story) as replay:
            with bench.start(_with_pods(tool, replay), replay) as child:
                _until_reading_pods(child, replay)
                replay.play()
                costs = child.finish()
                child.expect_ready(size)
            cpu[tool], cells = costs.cpu, (megabytes(costs.peak), replay.requests())
            section.add(tool.label, replay.events(), child.lines, seconds(costs.cpu), *cells)
    if tools.FLOOR in cpu:
        ratio = cpu[tools.OURS] / cpu[tools.FLOOR]
        section.at_most("Rollouts with settling: CPU against the bare script", ratio, 3, " times")
    return section


def limit(bench) -> Section:
    """The daemon at Kubernetes' stated limit of 150,000 pods."""
    size = bench.size * 6
    story = Story(
        size, 5, 75, max(size // 100, 1), troubled=size // 10, restarts=size // 2, rollouts=size // 100
    )
    section = Section(
        "The daemon at 150,000 pods",
        f"Replayed, on one core. {size:,} Deployments of {story.replicas} pods in {story.namespaces} "
        "namespaces; in a tenth, every pod is in a crash loop and has an Event. Once all is read, "
        f"{story.seconds:g} s pass in which those containers restart or crash {story.restarts:,} times, "
        f"their grace period runs out, and {story.rollouts} others roll out. "
        "Lag is from the server's write of a Deployment to its line on stdout.",
        ("CPU to start", "Events in", "CPU, of one core", "Lag p50", "Lag p99", "Longest", "Peak memory"),
    )
    with _daemon(bench, story) as (replay, child):
        start_cpu = child.cpu()
        share = churn_cpu(child, replay) / story.seconds * 100
        child.until(lambda: _count(child, "Failed") == story.troubled, "every crash loop to fail")
        peak = child.stop().peak
        child.expect_ready(size - story.troubled)
        lags = sorted(_lags(child, replay))
        p50, p99 = (statistics.quantiles(lags, n=100, method="inclusive")[each] for each in (49, 98))
        cells = (f"{share:.0f}%", *map(seconds, (p50, p99, lags[-1])), megabytes(peak))
        section.add(seconds(start_cpu), replay.events(), *cells)
    section.at_most(f"The daemon at {size * 5:,} pods: peak memory", peak / 1e6, 500, " MB")
    section.at_most(f"The daemon at {size * 5:,} pods: CPU, of one core", share, 100, "%")
    section.at_most(f"The daemon at {size * 5:,} pods: lag, p99", p99 * 1000, 250, " ms")
    return section


def selector(bench) -> Section:
    """A daemon with `-l`, among other teams' pods."""
    size = max(bench.size * 2, TEAMS)
    section = Section(
        "A daemon with a selector",
        f"Replayed. `-l` selects one in {TEAMS} of {size:,} Deployments, and no pod has that label. "
        "One is in trouble.",
        ("Daemon", "Pods in the cluster", "Peak memory"),
    )
    for options in (["-l", "team=team-0"], []):
        with _daemon(bench, Story(size, 5, 0, troubled=1), *options) as (_, child):
            section.add("with `-l`" if options else "without", size * 5, megabytes(child.stop().peak))
    return section


@contextmanager
def _daemon(bench, story, *options):
    with (
        bench.recording.replay(story) as replay,
        bench.start([SCRIPT, "daemon", "-A", *options], replay) as child,
    ):
        _until_reading_pods(child, replay)
        pin_to_one_core(child)
        yield replay, child


def _until_reading_pods(child, replay) -> None:
    child.until(lambda: "pods" in replay.watching(), "a watch of pods")
    until_watching(child, replay, quiet=1)


def _count(child, status) -> int:
    statuses = (event for _, event in child.events() if event["type"] == "status")
    return len({event["object"]["name"] for event in statuses if event["status"] == status})


def _lags(child, replay):
    written = replay.written_at()
    for arrived, event in child.events():
        if event["type"] == "status" and (at := written.pop(event["object"]["resourceVersion"], None)):
            yield arrived - at
