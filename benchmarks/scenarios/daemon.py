"""What the daemon costs to keep running."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from benchmarks import tools
from benchmarks.fleet import name_of
from benchmarks.replay_log import Script
from benchmarks.report import COST_COLUMNS, Section, cost_cells, megabytes, seconds
from benchmarks.scenarios.replayed import churn_cpu, until_watching
from tests.daemon.support import Client, answer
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
    target, ours, kubectl = f"deploy/{fleet.names[0]}", "`wait --server`", "`kubectl wait`"
    with listening(bench, fleet) as url:
        commands = {
            ours: tools.wait(fleet, target, "--server", url),
            kubectl: tools.kubectl_wait(fleet, target),
        }
        turns = bench.in_turns(commands, ready={ours: 1}, rounds=bench.repeat * 3)
    for label in commands:
        section.add(label, *cost_cells(turns.median(label)))
    ratio = turns.ratio(ours, kubectl)
    section.at_most("One object through a daemon: wall time against `kubectl wait`", ratio, 1.3, " times")
    return section


def options(bench) -> Section:
    """Many waits on a daemon, with the same options or each with its own."""
    count = max(bench.size // 5, 2)
    section = Section(
        "Waits with different options",
        f"Replayed. {count:,} requests to `/v1/wait`, each for its own unready Deployment with a pod, "
        "are held until the daemon is at rest. Then all turn ready. "
        "Meanwhile `/healthz` is asked every 20 ms.",
        ("The waits have", "CPU", "Slowest `/healthz`", "Memory"),
    )
    cases = {
        "the same options": lambda n: {"grace": "10m"},
        "each another `grace`": lambda n: {"grace": 600 + n},
        "each another `settle`": lambda n: {"grace": "10m", "settle": 1 + n / count},
    }
    cpu = []
    for case, fields in cases.items():
        spent, slowest, memory = _hold_waits(bench, count, fields)
        section.add(case, seconds(spent), seconds(slowest), megabytes(memory))
        if cpu:
            section.at_most(f"{count:,} waits, {case}: CPU against one value", spent / cpu[0], 2, " times")
            section.at_most(f"{count:,} waits, {case}: slowest `/healthz`", slowest, 0.5, " s")
        cpu.append(spent)
    return section


def _hold_waits(bench, count, fields) -> tuple[float, float, int]:
    with (
        bench.recording.replay(Script(count, unready=count, pods=True)) as replay,
        Port() as port,
        bench.start(tools.daemon(replay, f"--listen=127.0.0.1:{port}"), replay) as child,
        ThreadPoolExecutor(1) as pool,
    ):
        until_watching(child, replay)
        client, done, before = Client(port), threading.Event(), child.cpu()
        slowest = pool.submit(_slowest_health_check, client, done)
        try:
            bodies = ({"targets": [f"deploy/{name_of(n)}"], **fields(n)} for n in range(count))
            waits = [client.send("POST", "/v1/wait", body) for body in bodies]
            child.until(lambda: client.metric("waits") == count, "every wait")
            child.settle(quiet=0.5)
            memory = child.memory()
            replay.play()
            if (outcomes := {answer(each).json["outcome"] for each in waits}) != {"ready"}:
                raise RuntimeError(f"the waits ended as {outcomes}")
        finally:
            done.set()
        return child.cpu() - before, slowest.result(), memory


def _slowest_health_check(client, done) -> float:
    slowest = 0.0
    while not done.wait(0.02):
        asked = time.monotonic()
        client.get("/healthz")
        slowest = max(slowest, time.monotonic() - asked)
    return slowest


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
