"""CloudNativePG's clusters, and Elastic Cloud on Kubernetes."""

from msgspec.structs import replace

from rollout_watch.base.model import Json, Status, Verdict
from rollout_watch.rules.catalog.entry import READY, CatalogEntry, rules_for, rules_of
from rollout_watch.rules.conventions import by_convention
from rollout_watch.rules.fields import count, entries, section, text
from rollout_watch.rules.rule import Context
from rollout_watch.rules.verdicts import waiting

_GREEN = CatalogEntry("*.k8s.elastic.co", "*", field="health", ready=("green",), conventions=True)
_INVALID = CatalogEntry("*.k8s.elastic.co", "*", field="phase", fatal=("Invalid",))
_STACK = {
    "agent": "Agent",
    "apm": "ApmServer",
    "beat": "Beat",
    "enterprisesearch": "EnterpriseSearch",
    "kibana": "Kibana",
}


def _with_enough(verdict: Verdict, available: int, desired: int, noun: str) -> Verdict:
    progress = {"desired": desired, "available": available}
    if verdict.status is Status.CURRENT and available < desired:
        return waiting("Unavailable", f"{available} of {desired} {noun} ready", progress=progress)
    return replace(verdict, progress=progress)


def _postgres(obj: Json, verdict: Verdict) -> Verdict:
    status, desired = section(obj, "status"), count(section(obj, "spec"), "instances")
    verdict = _with_enough(verdict, count(status, "readyInstances"), desired, "instances")
    if verdict.status is Status.CURRENT and 0 < desired < (total := count(status, "instances")):
        return waiting("ScalingDown", f"{total} instances left, {desired} wanted", progress=verdict.progress)
    return verdict


def _once_upgraded(obj: Json, verdict: Verdict) -> Verdict:
    """Health stays green while old pods serve. status.version is the lowest version that runs."""
    running, wanted = text(section(obj, "status"), "version"), text(section(obj, "spec"), "version")
    if verdict.status is Status.CURRENT and running and wanted and running != wanted:
        return waiting("Updating", f"version {running} still runs, {wanted} is wanted")
    return verdict


def _green(obj: Json, context: Context) -> Verdict:
    return _once_upgraded(obj, _GREEN.decide(obj, context))


def _logstash(obj: Json, context: Context) -> Verdict:
    # Its first releases report no health.
    return _once_upgraded(obj, by_convention(obj, context))


def _elasticsearch(obj: Json, context: Context) -> Verdict:
    status = section(obj, "status")
    if status.get("phase") == "Invalid":
        return _INVALID.decide(obj, context)
    desired = sum(count(nodes, "count") for nodes in entries(section(obj, "spec"), "nodeSets"))
    return _with_enough(_green(obj, context), count(status, "availableNodes"), desired, "nodes")


_UPGRADED = "no bad news, and no older version runs"

RULES = rules_of(
    CatalogEntry(
        "postgresql.cnpg.io", "Cluster",
        field="phase", ready=("Cluster in healthy state",), unless=("cnpg.io/hibernation",),
        fatal=(
            "Cluster is unrecoverable and needs manual intervention",
            "Cluster is in an unrecoverable state, needs manual intervention",
        ),
        unless_false=READY, refine=_postgres, description="it is healthy, with every instance ready",
    ),
    CatalogEntry(
        "postgresql.cnpg.io", "Backup",
        field="phase", ready=("completed",), fatal=("failed",), runs_once=True,
    ),
    rules_for(
        "elasticsearch.k8s.elastic.co", "Elasticsearch", _elasticsearch,
        "its health is green, with every node available and no change under way",
        "spec.nodeSets", "spec.version",
    ),
    *(
        rules_for(f"{name}.k8s.elastic.co", kind, _green, f"its health is green, {_UPGRADED}", "spec.version")
        for name, kind in _STACK.items()
    ),
    rules_for("logstash.k8s.elastic.co", "Logstash", _logstash, f"good news, {_UPGRADED}", "spec.version"),
)  # fmt: skip
