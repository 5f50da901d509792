"""Flux, Flagger and Karmada."""

from rollout_watch.base.model import Json, Status, Verdict
from rollout_watch.rules.catalog.entry import READY, CatalogEntry, rules_of
from rollout_watch.rules.fields import dig, entries, section, text
from rollout_watch.rules.verdicts import assumed, current, waiting


def _helm_repository(obj: Json, verdict: Verdict) -> Verdict:
    # An OCI repository is only an address, and Flux does not reconcile it.
    if dig(obj, "spec.type") == "oci" and not dig(obj, "status.conditions"):
        return current("Exists", "exists")
    return verdict


def _binding(obj: Json, verdict: Verdict) -> Verdict:
    if verdict.status is not Status.CURRENT:
        return verdict
    for member in entries(section(obj, "status"), "aggregatedStatus"):
        name, health = text(member, "clusterName"), text(member, "health")
        if member.get("applied") is not True:
            return waiting("NotApplied", f"not applied in cluster {name}")
        if health == "Unhealthy":
            return waiting(health, f"unhealthy in cluster {name}")
        if health != "Healthy":
            # Karmada says Unknown for good of a kind that it has no health check for.
            verdict = assumed("Applied", f"applied, but its health in cluster {name} is not known")
    return verdict


RULES = rules_of(
    CatalogEntry(
        "source.toolkit.fluxcd.io", "HelmRepository",
        needs=READY, unless=("Reconciling",), refine=_helm_repository, reads=("spec.type",),
        description="Ready=True; an OCI repository only has to exist",
    ),
    CatalogEntry("*.toolkit.fluxcd.io", "*", needs=READY, unless=("Reconciling",)),
    CatalogEntry(
        "flagger.app", "Canary", field="phase", ready=("Initialized", "Succeeded"), fatal=("Failed",)
    ),
    # The binding of a dependency follows its owner, and is never Scheduled itself.
    CatalogEntry(
        "work.karmada.io", "ClusterResourceBinding ResourceBinding",
        needs=("FullyApplied",), unless_false=("Scheduled",), refine=_binding,
        description="it is applied in every cluster, and unhealthy in none",
    ),
)  # fmt: skip
