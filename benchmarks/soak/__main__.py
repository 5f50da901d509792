"""Run the daemon under churn, faults and clients. Fails if its memory grows or its final state is wrong."""

import argparse
import json
import statistics
import sys
import threading
import time
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import suppress

from benchmarks.child import Child
from benchmarks.report import Section, megabytes, table, targets_markdown
from benchmarks.soak import truth
from benchmarks.soak.load import Client, Load
from tests.harness import ControlPlane, until
from tests.harness.command import SCRIPT
from tests.harness.processes import Port
from tests.harness.proxy import FaultProxy

# Memory is taken as the median of each tenth of the run; the first two are the warm-up.
_PARTS, _WARM_UP = 10, 2
_GROWTH_PERCENT = 2


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.soak", description=__doc__)
    parser.add_argument("--minutes", type=float, default=10, help="default: %(default)s")
    minutes = parser.parse_args().minutes
    if not minutes > 0:
        parser.error("--minutes must be positive")
    section = Section("Soak", f"{minutes:g} minutes under the real controllers.", ("What", "Count"))
    with ControlPlane(audit=False) as cluster, FaultProxy(cluster) as proxy, Port() as port:
        namespace, client = cluster.create_namespace("soak"), Client(port)
        command = [SCRIPT, "daemon", "-n", namespace, "--listen", f"127.0.0.1:{port}"]
        with Child(command, cluster.environment(proxy.kubeconfig)) as daemon:
            daemon.until(client.is_ready, "/readyz")
            load = Load(cluster, namespace, proxy, client)
            memory = _endure(daemon, load, minutes * 60)
            daemon.until(client.is_ready, "/readyz")
            views = {
                "`/v1/objects`": lambda: _listed(client),
                "stdout": lambda: truth.told_by(event for _, event in daemon.events()),
            }
            for label, view in views.items():
                wrong = _lasting_differences(cluster, namespace, view)
                section.at_most(f"Objects on which {label} and the server differ", len(wrong), 0, "")
            load.counts["objects at the end"] = len(truth.on_server(cluster.api, namespace))
            load.counts["events on stdout"] = daemon.lines
            daemon.stop()
    section.rows = sorted(load.counts.items())
    section.at_most(
        "Memory growth after the warm-up", (memory[-1] / memory[_WARM_UP] - 1) * 100, _GROWTH_PERCENT, "%"
    )
    by_minute = [(f"{minutes * (part + 1) / _PARTS:g}", megabytes(size)) for part, size in enumerate(memory)]
    print(section.markdown(), table(("Up to minute", "Memory"), by_minute), "", sep="\n")
    print(targets_markdown(section.targets))
    return 0 if all(target.met for target in section.targets) else 1


def _endure(daemon, load, duration) -> list[float]:
    stopping, steps, memory = threading.Event(), load.steps(), []

    def repeat(step, pause):
        while not stopping.wait(pause):
            step()

    with ThreadPoolExecutor(len(steps)) as pool:
        workers = [pool.submit(repeat, *step) for step in steps.items()]
        try:
            for _ in range(_PARTS):
                samples, end = [daemon.memory()], time.monotonic() + duration / _PARTS
                while time.monotonic() < end:
                    for failed in wait(workers, 0.5, FIRST_EXCEPTION).done:
                        daemon.check_running()
                        failed.result()
                    samples.append(daemon.memory())
                memory.append(statistics.median(samples))
                print(f"({len(memory)} of {_PARTS}: {megabytes(memory[-1])})", file=sys.stderr)
        finally:
            stopping.set()
    for worker in workers:
        worker.result()
    return memory


def _listed(client) -> dict:
    items = json.loads(client.ask("/v1/objects")[1])["items"]
    # A deleted object that is still listed has to count as a difference.
    leftovers = {(item["object"]["kind"], item["object"]["name"]): "NotFound" for item in items}
    return leftovers | truth.told_by(items)


def _lasting_differences(cluster, namespace, view) -> list[str]:
    def differences():
        return truth.differences(truth.on_server(cluster.api, namespace), view())

    with suppress(AssertionError):
        until(lambda: not differences(), timeout=30)
        return []
    wrong = differences()
    print(*wrong, sep="\n", file=sys.stderr)
    return wrong


if __name__ == "__main__":
    sys.exit(main())
