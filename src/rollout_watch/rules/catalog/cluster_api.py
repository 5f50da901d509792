"""Cluster API."""

from rollout_watch.base.model import Json, Status, Verdict
from rollout_watch.rules.catalog.entry import CatalogEntry, rules_of
from rollout_watch.rules.fields import describe, find_condition, section, text, truth
from rollout_watch.rules.verdicts import as_reason, waiting


def _machine_pool(obj: Json, verdict: Verdict) -> Verdict:
    # In v1beta2 the phase only counts nodes, and the infrastructure's news is among the old conditions.
    old = section(section(section(obj, "status"), "deprecated"), "v1beta1")
    ready = find_condition(old, "Ready")
    if verdict.status is Status.CURRENT and ready and truth(ready) is False:
        return waiting(as_reason(text(ready, "reason"), "NotReady"), describe(ready))
    return verdict


RULES = rules_of(
    # Provisioned speaks only of the infrastructure, and Ready stays True through an upgrade.
    CatalogEntry(
        "cluster.x-k8s.io", "Cluster",
        field="phase", ready=("Provisioned",), fatal=("Failed",), conventions=True,
        unless_false=("ControlPlaneInitialized", "ControlPlaneReady", "TopologyReconciled"),
    ),
    CatalogEntry(
        "cluster.x-k8s.io", "MachineDeployment",
        field="phase", ready=("Running",), fatal=("Failed",), conventions=True,
        unless_false=("MachinesReady", "MachinesUpToDate"),
    ),
    # In v1beta1 Ready leaves out the node, and one that has stopped reporting is NodeHealthy=Unknown.
    CatalogEntry(
        "cluster.x-k8s.io", "Machine",
        field="phase", ready=("Running",), fatal=("Failed",), conventions=True, needs=("NodeHealthy",),
    ),
    CatalogEntry(
        "cluster.x-k8s.io", "MachinePool",
        field="phase", ready=("Running",), fatal=("Failed",), conventions=True,
        unless_false=("MachinesReady", "MachinesUpToDate"), refine=_machine_pool,
        description="status.phase is Running, not Ready=False in either API version, no bad news",
    ),
)  # fmt: skip
