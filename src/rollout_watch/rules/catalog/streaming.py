"""Strimzi, Flink and Numaflow."""

from rollout_watch.base.model import Json, Status, Verdict
from rollout_watch.rules.catalog.entry import READY, CatalogEntry, rules_for, rules_of
from rollout_watch.rules.conventions import by_convention, unobserved
from rollout_watch.rules.fields import dig
from rollout_watch.rules.rule import Context
from rollout_watch.rules.verdicts import current, waiting


def _node_pool(obj: Json, verdict: Verdict) -> Verdict:
    if verdict.status is not Status.CURRENT:
        return verdict
    # Strimzi keeps a broker that still holds partitions, and reports the old size.
    wanted, assigned = dig(obj, "spec.replicas"), dig(obj, "status.replicas")
    if None not in (wanted, assigned) and wanted != assigned:
        return waiting(
            "Scaling", f"it has {assigned} nodes, {wanted} wanted", hint="read its Kafka's conditions"
        )
    return current("Observed", "the operator has assigned its nodes", weak=True)


def _flink(obj: Json, context: Context) -> Verdict:
    job, state = dig(obj, "status.jobStatus.state"), dig(obj, "status.lifecycleState")
    if dig(obj, "spec.job.state") == "suspended" and job in ("SUSPENDED", "FINISHED"):
        return unobserved(obj) or current("Suspended", "its job is suspended, as the spec asks")
    verdict = by_convention(obj, context)
    # DEPLOYED is only submitted: it may yet be rolled back.
    if verdict.status is Status.CURRENT and state in ("CREATED", "DEPLOYED"):
        return waiting("NotStable", f"status.lifecycleState is {state}, not yet STABLE")
    return verdict


def _numaflow(obj: Json, context: Context) -> Verdict:
    if dig(obj, "spec.lifecycle.desiredPhase") == dig(obj, "status.phase") == "Paused":
        return unobserved(obj) or current("Suspended", "it is paused, as the spec asks")
    return by_convention(obj, context)


_OR_SUSPENDED = "good news and no bad news, or suspended as its spec asks"

RULES = rules_of(
    CatalogEntry(
        "kafka.strimzi.io", "Kafka KafkaBridge KafkaConnect KafkaTopic KafkaUser",
        needs=READY, unless=("NotReady", "ReconciliationPaused"),
    ),
    CatalogEntry(
        "kafka.strimzi.io", "KafkaConnector KafkaMirrorMaker2",
        needs=READY, unless=("NotReady", "ReconciliationPaused"), conventions=True,
    ),
    CatalogEntry(
        "kafka.strimzi.io", "KafkaNodePool",
        unless=("NotReady",), refine=_node_pool, description="the nodes of this generation are assigned",
    ),
    rules_for("flink.apache.org", "FlinkDeployment FlinkSessionJob", _flink, _OR_SUSPENDED, "spec.job.state"),
    rules_for("numaflow.numaproj.io", "MonoVertex Pipeline", _numaflow, _OR_SUSPENDED, "spec.lifecycle"),
)  # fmt: skip
