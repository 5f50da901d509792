"""OpenShift and the Operator Lifecycle Manager."""

from rollout_watch.base.model import Json, Status, Verdict
from rollout_watch.rules.catalog.entry import CatalogEntry, rules_for, rules_of, without
from rollout_watch.rules.conventions import by_convention
from rollout_watch.rules.fields import describe, find_condition, section, text
from rollout_watch.rules.rule import Context
from rollout_watch.rules.verdicts import waiting


def _subscription(obj: Json) -> Json:
    # OLM deletes old install plans, and then reports them as missing until the next upgrade.
    status = section(obj, "status")
    installed = text(status, "installedCSV")
    missing = find_condition(status, "InstallPlanMissing")
    if missing and installed and installed == status.get("currentCSV"):
        return without(obj, missing)
    return obj


def _deployment_config(obj: Json, context: Context) -> Verdict:
    verdict = by_convention(obj, context)
    progressing = find_condition(section(obj, "status"), "Progressing") or {"type": "Progressing"}
    if verdict.status is Status.CURRENT and progressing.get("reason") != "NewReplicationControllerAvailable":
        return waiting("Progressing", describe(progressing))
    return verdict


RULES = rules_of(
    # OLM leaves the phase Failed by itself, except for these reasons.
    CatalogEntry(
        "operators.coreos.com", "ClusterServiceVersion",
        field="phase", ready=("Succeeded",),
        fatal=("InstallComponentFailedNoRetry", "InvalidInstallStrategy"),
    ),
    CatalogEntry(
        "operators.coreos.com", "Subscription",
        field="state", ready=("AtLatestKnown",), conventions=True, prepare=_subscription,
    ),
    rules_for("apps.openshift.io", "DeploymentConfig", _deployment_config, "its newest version is available"),
)  # fmt: skip
