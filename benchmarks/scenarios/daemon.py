"""What the daemon costs to keep running."""

import statistics
import time
from contextlib import contextmanager

from benchmarks import tools
from benchmarks.replay_log import Script
from benchmarks.report import COST_COLUMNS, Section, cost_cells, megabytes, seconds
from benchmarks.scenarios.replayed import churn_cpu, until_watching
from tests.daemon.support import Client
from tests.harness.processes import Port

_CHURN = 1000


@contextmanager
def listening(bench, fleet):
    """The URL of a daemon that has read the fleet and come to rest."""
    with Port() as port, bench.start(tools.daemon(fleet, f"--listen=127.0.0.1:{port}")) as child:
        Client(port).until_answers()
        child.settle(quiet=0.5)
        yield f"http://127.0.0.1:{port}"


def idle(bench) -> Section:
    """The daemon, while nothing changes."""
    fleet, mark = bench.fleet(bench.size), bench.cluster.mark()
    with bench.start(tools.daemon(fleet)) as child:
        bench.until_watching(child, mark)
        child.expect_ready(fleet.size)
        mark, before = bench.cluster.mark(), child.cpu()
        time.sleep(bench.idle_seconds)
        share, memory = (child.cpu() - before) / bench.idle_seconds * 100, child.memory()
        verbs = [request.verb for request in bench.cluster.requests(since=mark)]
        child.stop()
    section = Section(
        "Idle daemon",
        f"On the real API server, over {bench.idle_seconds:g} s.",
        ("Objects", "CPU, of one core", "Memory", "Watch renewals", "Other requests"),
    )
    others = len(verbs) - verbs.count("watch")
    section.add(fleet.size, f"{share:.3f}%", megabytes(memory), verbs.count("watch"), others)
    section.at_most("Idle daemon: CPU, of one core", share, 0.5, "%")
    section.at_most("Idle daemon: requests other than watch renewals", others, 0, "")
    return section


def server(bench) -> Section:
    """`wait --server` beside `kubectl wait`, for one ready object."""
    section = Section(
        "One ready object, through a daemon",
        "From start to exit, over plain HTTP. The commands take turns. The daemon's own CPU and memory are "
        "not counted, but its requests are.",
        ("Command", *COST_COLUMNS),
    )
    fleet = bench.fleet(1)
    target = f"deploy/{fleet.names[0]}"
    with listening(bench, fleet) as url:
        turns = [
            (
                bench.run(tools.wait(fleet, target, "--server", url), ready=1, repeats=False),
                bench.run(tools.kubectl_wait(fleet, target), repeats=False),
            )
            for _ in range(bench.repeat * 3)
        ]
    for label, runs in zip(("`wait --server`", "`kubectl wait`"), zip(*turns, strict=True), strict=True):
        section.add(label, *cost_cells(sorted(runs, key=lambda run: run.costs.wall)[len(runs) // 2]))
    ratio = statistics.median(ours.costs.wall / kubectl.costs.wall for ours, kubectl in turns)
    section.at_most("One object through a daemon: wall time against `kubectl wait`", ratio, 1.3, " times")
    return section


def sizing(bench) -> Section:
    """The daemon's memory and CPU by the number of objects, with and without diagnosis."""
    section = Section(
        "Daemon sizing",
        "Replayed. Each Deployment has one ReplicaSet and one pod, and one Deployment is unready, which "
        "starts diagnosis unless `--no-diagnose` is given. "
        f"That one then changes {_CHURN:,} times, a millisecond apart.",
        (
            "Deployments",
            "Pods watched",
            "All reported after",
            "CPU to start",
            "CPU a change",
            "Memory",
            "Peak memory",
        ),
    )
    for size in (max(bench.size // 5, 2), bench.size, bench.size * 10):
        for options in (["--no-diagnose"], []):
            script = Script(size, unready=1, replicas=2, pods=not options, churn=_CHURN)
            with (
                bench.recording.replay(script) as replay,
                bench.start(tools.daemon(replay, *options), replay) as child,
            ):
                until_watching(child, replay)
                if not options:
                    child.until(lambda: "pods" in replay.watching(), "diagnosis")
                    child.settle(quiet=0.5)
                start_cpu, watches_pods = child.cpu(), "pods" in replay.watching()
                change_cpu, memory = churn_cpu(child, replay) / _CHURN, child.memory()
                costs = child.stop()
                child.expect_ready(size - 1)
                times = (max(child.ready_at().values()) - costs.started, start_cpu, change_cpu)
            cells = (*map(seconds, times), megabytes(memory), megabytes(max(memory, costs.peak)))
            section.add(size, "yes" if watches_pods else "no", *cells)
    return section
