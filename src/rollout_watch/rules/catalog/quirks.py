"""Kinds that need a few lines beyond an entry or the conventions."""

from rollout_watch.base.model import Json, Status, Verdict
from rollout_watch.rules.catalog.entry import Entry, rules_for
from rollout_watch.rules.catalog.operators import SILENT_WHEN_WELL
from rollout_watch.rules.conventions import by_convention, is_blank, unobserved
from rollout_watch.rules.conventions.values import error_text
from rollout_watch.rules.fields import (
    count,
    describe,
    dig,
    entries,
    find_condition,
    integer,
    section,
    steady,
    text,
    truth,
)
from rollout_watch.rules.rule import Context, exists
from rollout_watch.rules.verdicts import (
    as_reason,
    assumed,
    current,
    lagging,
    no_status,
    not_observed,
    waiting,
)

_FLUX_SOURCE = Entry("source.toolkit.fluxcd.io", "HelmRepository", needs=("Ready",), unless=("Reconciling",))
_CERTIFICATE = Entry(
    "cert-manager.io", "Certificate", needs=("Ready",), unless=("Issuing",), retried=("Failed",)
)
_EXTERNAL_SECRET = Entry("external-secrets.io", "ExternalSecret", needs=("Ready",))
# The binding of a dependency follows its owner, and is never Scheduled itself.
_BINDING = Entry(
    "work.karmada.io",
    "ClusterResourceBinding ResourceBinding",
    needs=("FullyApplied",),
    unless_false=("Scheduled",),
)
_SUBSCRIPTION = Entry(
    "operators.coreos.com", "Subscription", field="state", ready=("AtLatestKnown",), conventions=True
)
_MACHINE_POOL = Entry(
    "cluster.x-k8s.io",
    "MachinePool",
    field="phase",
    ready=("Running",),
    fatal=("Failed",),
    conventions=True,
    unless_false=("MachinesReady", "MachinesUpToDate"),
)
_GLOO_STATES = {0: "Pending", 1: "Accepted", 2: "Rejected", 3: "Warning"}


def _healthy_flag(obj: Json, context: Context) -> Verdict:
    status = section(obj, "status")
    if not status:
        return no_status()
    if (stale := unobserved(obj)) is not None:
        return stale
    if status.get("healthy") is True:
        return current("Healthy", "status.healthy is true")
    errors = steady(error_text(status.get("errors")))
    message = "status.healthy is false" + (f": {errors}" if errors else "")
    return waiting("NotHealthy", message, hint="read the log of the Config Connector operator")


def _silent_when_well(obj: Json, context: Context) -> Verdict:
    verdict = by_convention(obj, context)
    quiet = verdict.assumed or verdict.reason in ("NoStatus", "NoConditions")
    return exists(obj, context) if quiet or is_blank(obj.get("status")) else verdict


def _helm_repository(obj: Json, context: Context) -> Verdict:
    # An OCI repository is only an address, and Flux does not reconcile it.
    if dig(obj, "spec.type") == "oci" and not dig(obj, "status.conditions"):
        return exists(obj, context)
    return _FLUX_SOURCE.decide(obj, context)


def _without(obj: Json, condition: Json) -> Json:
    status = section(obj, "status")
    others = [each for each in entries(status, "conditions") if each is not condition]
    return {**obj, "status": {**status, "conditions": others}}


def _certificate(obj: Json, context: Context) -> Verdict:
    # When a change that could not be issued is undone, its failure stays until the next renewal.
    issuing = find_condition(section(obj, "status"), "Issuing")
    if issuing and truth(issuing) is False and lagging(obj, issuing):
        obj = _without(obj, issuing)
    return _CERTIFICATE.decide(obj, context)


def _external_secret(obj: Json, context: Context) -> Verdict:
    verdict = _EXTERNAL_SECRET.decide(obj, context)
    spec = section(obj, "spec")
    interval = text(spec, "refreshInterval")
    fetched_once = spec.get("refreshPolicy") == "CreatedOnce" or (interval and not interval.strip("0hms"))
    if verdict.status is not Status.CURRENT or fetched_once or dig(spec, "target.immutable"):
        return verdict
    # It has no observedGeneration, but this field is GENERATION-HASH.
    synced = integer(text(section(obj, "status"), "syncedResourceVersion").partition("-")[0])
    generation = count(section(obj, "metadata"), "generation")
    return not_observed(generation, synced) if synced and synced < generation else verdict


def _cluster_external_secret(obj: Json, context: Context) -> Verdict:
    # Older releases keep Ready, PartiallyReady and NotReady all True, with the present one last.
    conditions = entries(section(obj, "status"), "conditions")
    if conditions and conditions[-1].get("type") != "Ready":
        return waiting("NotReady", describe(conditions[-1]))
    return _EXTERNAL_SECRET.decide(obj, context)


def _binding(obj: Json, context: Context) -> Verdict:
    verdict = _BINDING.decide(obj, context)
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


def _subscription(obj: Json, context: Context) -> Verdict:
    # OLM deletes old install plans, and then reports them as missing until the next upgrade.
    status = section(obj, "status")
    installed = text(status, "installedCSV")
    missing = find_condition(status, "InstallPlanMissing")
    if missing and installed and installed == status.get("currentCSV"):
        obj = _without(obj, missing)
    return _SUBSCRIPTION.decide(obj, context)


def _machine_pool(obj: Json, context: Context) -> Verdict:
    verdict = _MACHINE_POOL.decide(obj, context)
    # In v1beta2 the phase only counts nodes, and the infrastructure's news is among the old conditions.
    old = section(section(section(obj, "status"), "deprecated"), "v1beta1")
    ready = find_condition(old, "Ready")
    if verdict.status is Status.CURRENT and ready and truth(ready) is False:
        return waiting(as_reason(text(ready, "reason"), "NotReady"), describe(ready))
    return verdict


def _gloo(obj: Json, context: Context) -> Verdict:
    status = section(obj, "status")
    # One report for each installation; older releases write one only, with the state as a number.
    reports = [each for each in section(status, "statuses").values() if isinstance(each, dict)] or [status]
    if not any(reports):
        return no_status()
    for report in reports:
        state = text(report, "state") or _GLOO_STATES.get(count(report, "state"), "Pending")
        if state != "Accepted":
            why = text(report, "reason")
            return waiting(
                as_reason(state, "Pending"), steady(f"its state is {state}" + (why and f": {why}"))
            )
    return current("Accepted", "its state is Accepted")


def _flink(obj: Json, context: Context) -> Verdict:
    status = section(obj, "status")
    if dig(obj, "spec.job.state") == "suspended" and dig(status, "jobStatus.state") in (
        "SUSPENDED",
        "FINISHED",
    ):
        return unobserved(obj) or current("Suspended", "its job is suspended, as the spec asks")
    verdict = by_convention(obj, context)
    # DEPLOYED is only submitted: it may yet be rolled back.
    if verdict.status is Status.CURRENT and (state := status.get("lifecycleState")) in (
        "CREATED",
        "DEPLOYED",
    ):
        return waiting("NotStable", f"status.lifecycleState is {state}, not yet STABLE")
    return verdict


def _numaflow(obj: Json, context: Context) -> Verdict:
    if dig(obj, "spec.lifecycle.desiredPhase") == dig(obj, "status.phase") == "Paused":
        return unobserved(obj) or current("Suspended", "it is paused, as the spec asks")
    return by_convention(obj, context)


def _deployment_config(obj: Json, context: Context) -> Verdict:
    verdict = by_convention(obj, context)
    progressing = find_condition(section(obj, "status"), "Progressing") or {"type": "Progressing"}
    if verdict.status is Status.CURRENT and progressing.get("reason") != "NewReplicationControllerAvailable":
        return waiting("Progressing", describe(progressing))
    return verdict


_HEALTHY = "status.healthy is true"
_OR_SUSPENDED = "good news and no bad news, or suspended as its spec asks"

RULES = (
    *rules_for(
        "core.cnrm.cloud.google.com", "ConfigConnector ConfigConnectorContext", _healthy_flag, _HEALTHY
    ),
    *rules_for("customize.core.cnrm.cloud.google.com", "*", _healthy_flag, _HEALTHY),
    *(
        rule
        for group, kinds in SILENT_WHEN_WELL.items()
        for rule in rules_for(group, kinds, _silent_when_well, "it exists, with no bad news")
    ),
    *rules_for(
        _FLUX_SOURCE.group,
        _FLUX_SOURCE.kinds,
        _helm_repository,
        "Ready=True; an OCI repository only has to exist",
        "spec.type",
    ),
    *rules_for(_CERTIFICATE.group, _CERTIFICATE.kinds, _certificate, "Ready=True, not Issuing"),
    *rules_for(
        _EXTERNAL_SECRET.group,
        _EXTERNAL_SECRET.kinds,
        _external_secret,
        "Ready=True, and this generation is synced",
        "spec.refreshInterval",
        "spec.refreshPolicy",
        "spec.target.immutable",
    ),
    *rules_for(_EXTERNAL_SECRET.group, "ClusterExternalSecret", _cluster_external_secret, "Ready=True"),
    *rules_for(
        _BINDING.group, _BINDING.kinds, _binding, "it is applied in every cluster, and unhealthy in none"
    ),
    *rules_for(
        _SUBSCRIPTION.group, _SUBSCRIPTION.kinds, _subscription, "status.state is AtLatestKnown, no bad news"
    ),
    *rules_for(
        _MACHINE_POOL.group,
        _MACHINE_POOL.kinds,
        _machine_pool,
        "status.phase is Running, not Ready=False in either API version, no bad news",
    ),
    *rules_for("gloo.solo.io", "*", _gloo, "its state is Accepted"),
    *rules_for("gateway.solo.io", "*", _gloo, "its state is Accepted"),
    *rules_for(
        "flink.apache.org", "FlinkDeployment FlinkSessionJob", _flink, _OR_SUSPENDED, "spec.job.state"
    ),
    *rules_for("numaflow.numaproj.io", "MonoVertex Pipeline", _numaflow, _OR_SUSPENDED, "spec.lifecycle"),
    *rules_for(
        "apps.openshift.io", "DeploymentConfig", _deployment_config, "its newest version is available"
    ),
)
