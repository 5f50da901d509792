"""Narrow rights, and objects of an awkward size."""

from benchmarks import tools
from benchmarks.bench import Run
from benchmarks.fleet import each
from benchmarks.report import COST_COLUMNS, Section, cost_cells, seconds
from benchmarks.tenants import Tenants
from tests.harness import objects
from tests.harness.command import SCRIPT

_READY = {"conditions": [{"type": "Ready", "status": "True"}]}
_MOST_MEGABYTES = {300: 200, 1000: 350}


def namespaces(bench) -> Section:
    """One Deployment in each of many namespaces, with no right outside them."""
    section = Section(
        "Rights in each of many namespaces",
        "One ready Deployment in each. Where they turned ready only just now, settling follows the pods, "
        "ReplicaSets and Events of each namespace, which makes four streams. One run each, over TLS.",
        ("Namespaces", "Settling", *COST_COLUMNS),
    )
    tenants = Tenants(bench.cluster)
    for full_count in (100, 300, 1000):
        tenants.grow(count := max(2, bench.size * full_count // 5000))
        for settling, settle in [("no", "0"), ("yes", "1h")]:
            command = [SCRIPT, "wait", "-f", tenants.manifests(), "-o", "json", "--settle", settle]
            mark = bench.cluster.mark()
            with bench.start(command, env={"KUBECONFIG": str(tenants.user.kubeconfig)}) as child:
                costs = child.finish()
                assert [event for _, event in child.events()][-1]["counts"] == {"Current": count}
            section.add(count, settling, *cost_cells(Run(costs, len(bench.cluster.requests(since=mark)))))
            if limit := _MOST_MEGABYTES.get(count):
                name = f"{count:,} namespaces, {'settling' if settling == 'yes' else 'not settling'}"
                section.at_most(f"{name}: peak memory", costs.peak / 1e6, limit, " MB")
    return section


def neighbours(bench) -> Section:
    """Two small objects beside many of 1 MB."""
    count, api = max(bench.size // 20, 4), bench.cluster.api
    section = Section(
        f"Two small objects beside {count} of 1 MB",
        "Half of the neighbours have their bulk in `spec`, and half in `status`.",
        ("Names", *COST_COLUMNS),
    )
    api.install_crd("example.com", "Crate", status=False)
    namespace = bench.cluster.create_namespace()

    def create(name, **fields):
        api.create(objects.custom("example.com/v1", "Crate", name, namespace, **{"status": _READY, **fields}))

    create("a"), create("z")
    bulk = {"bulk": ["x" * 100] * 10_000}
    each(lambda n: create(f"big-{n}", **{("spec", "status")[n % 2]: bulk}), range(count))
    peaks = []
    for names in (["a"], ["a", "z"]):
        run = bench.run([SCRIPT, "wait", "crates", *names, "-n", namespace, "-o", "json"], ready=len(names))
        section.add(len(names), *cost_cells(run))
        peaks.append(run.costs.peak)
    section.at_most(
        "Beside large neighbours: memory for two names against one", peaks[1] / peaks[0], 1.5, " times"
    )
    return section


def large_status(bench) -> Section:
    """One event with a status of 1 MB."""
    section = Section(
        "A status of 1 MB",
        "CPU time for one event of a kind with no rule of its own: decoding, judging and packing. Of parts"
        " that say the same, one is judged. Each part with another phase, reason, counter or generation than"
        " all before it takes 50 to 100 µs.",
        ("The status holds", "Verdict", "CPU"),
    )
    with bench.start(tools.program("large_status")) as child:
        child.finish()
        rows = [row for _, row in child.events()]
    for row in rows:
        section.add(row["shape"], row["status"], seconds(row["cpu"]))
    section.at_most("A status of 1 MB: the slowest shape", 1000 * max(row["cpu"] for row in rows), 30, " ms")
    return section
