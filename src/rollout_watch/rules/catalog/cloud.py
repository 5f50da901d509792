"""Operators that manage a cloud provider's resources."""

from rollout_watch.base.model import Json, Verdict
from rollout_watch.rules.catalog.entry import READY, CatalogEntry, rules_for, rules_of
from rollout_watch.rules.conventions import unobserved
from rollout_watch.rules.conventions.values import error_text
from rollout_watch.rules.fields import section, steady
from rollout_watch.rules.rule import Context
from rollout_watch.rules.verdicts import STATUSLESS, current, no_status, waiting


def _healthy(obj: Json, context: Context) -> Verdict:
    status = section(obj, "status")
    if not status:
        return STATUSLESS if context.statusless else no_status()
    if (stale := unobserved(obj)) is not None:
        return stale
    if status.get("healthy") is True:
        return current("Healthy", "status.healthy is true")
    errors = steady(error_text(status.get("errors")))
    message = "status.healthy is false" + (f": {errors}" if errors else "")
    return waiting("NotHealthy", message, hint="read the log of the Config Connector operator")


_HEALTHY = "status.healthy is true"

RULES = rules_of(
    # AWS Controllers for Kubernetes
    CatalogEntry(
        "*.services.k8s.aws", "*",
        needs=("ACK.ResourceSynced",), unless=("ACK.Recoverable",), fatal=("ACK.Terminal",),
        unless_false=("Ready", "ACK.ReferencesResolved"),
    ),
    # Config Connector
    rules_for("core.cnrm.cloud.google.com", "ConfigConnector ConfigConnectorContext", _healthy, _HEALTHY),
    rules_for("customize.core.cnrm.cloud.google.com", "*", _healthy, _HEALTHY),
    CatalogEntry(
        "*.cnrm.cloud.google.com", "*",
        needs=READY, fatal=("DependencyInvalid", "ManagementConflict"),
        retried=("CreateFailed", "UpdateFailed"),
    ),
    # Crossplane
    CatalogEntry("pkg.crossplane.io", "Configuration Function Provider", needs=("Installed", "Healthy")),
    CatalogEntry(
        "apiextensions.crossplane.io", "CompositeResourceDefinition",
        needs=("Established",), unless_false=("Offered",),
    ),
    CatalogEntry(
        "apiextensions.crossplane.io", "CompositionRevision", optional=True, unless_false=("ValidPipeline",)
    ),
    CatalogEntry("*.*.crossplane.io", "*", needs=READY, unless_false=("AsyncOperation",), conventions=True),
    CatalogEntry("*.upbound.io", "*", needs=READY, unless_false=("AsyncOperation",), conventions=True),
    # Karpenter
    CatalogEntry("karpenter.sh", "NodeClaim", needs=READY),
    CatalogEntry("karpenter.sh", "NodePool", needs=READY, unless_false=("NodeRegistrationHealthy",)),
    CatalogEntry("karpenter.k8s.aws", "EC2NodeClass", needs=READY),
)  # fmt: skip
