"""cert-manager, External Secrets and Sealed Secrets."""

from rollout_watch.base.model import Json, Status, Verdict
from rollout_watch.rules.catalog.entry import READY, CatalogEntry, rules_of, without
from rollout_watch.rules.fields import (
    count,
    describe,
    dig,
    entries,
    find_condition,
    integer,
    section,
    text,
    truth,
)
from rollout_watch.rules.verdicts import lagging, not_observed, waiting


def _certificate(obj: Json) -> Json:
    # When a change that could not be issued is undone, its failure stays until the next renewal.
    issuing = find_condition(section(obj, "status"), "Issuing")
    if issuing and truth(issuing) is False and lagging(obj, issuing):
        return without(obj, issuing)
    return obj


def _external_secret(obj: Json, verdict: Verdict) -> Verdict:
    spec = section(obj, "spec")
    interval = text(spec, "refreshInterval")
    fetched_once = spec.get("refreshPolicy") == "CreatedOnce" or (interval and not interval.strip("0hms"))
    if verdict.status is not Status.CURRENT or fetched_once or dig(spec, "target.immutable"):
        return verdict
    # It has no observedGeneration, but this field is GENERATION-HASH.
    synced = integer(text(section(obj, "status"), "syncedResourceVersion").partition("-")[0])
    generation = count(section(obj, "metadata"), "generation")
    return not_observed(generation, synced) if synced and synced < generation else verdict


def _latest_only(obj: Json, verdict: Verdict) -> Verdict:
    # Older releases keep Ready, PartiallyReady and NotReady all True, with the present one last.
    conditions = entries(section(obj, "status"), "conditions")
    if conditions and conditions[-1].get("type") != "Ready":
        return waiting("NotReady", describe(conditions[-1]))
    return verdict


RULES = rules_of(
    CatalogEntry(
        "cert-manager.io", "Certificate",
        needs=READY, unless=("Issuing",), retried=("Failed",), prepare=_certificate,
    ),
    CatalogEntry(
        "cert-manager.io", "CertificateRequest", needs=READY, fatal=("Denied", "Failed", "InvalidRequest"),
    ),
    CatalogEntry("cert-manager.io", "ClusterIssuer Issuer", needs=READY),
    CatalogEntry(
        "acme.cert-manager.io", "Challenge Order",
        field="state", ready=("valid",), fatal=("invalid", "errored", "expired"),
    ),
    CatalogEntry(
        "external-secrets.io", "ExternalSecret",
        needs=READY, refine=_external_secret, description="Ready=True, and this generation is synced",
        reads=("spec.refreshInterval", "spec.refreshPolicy", "spec.target.immutable"),
    ),
    CatalogEntry("external-secrets.io", "ClusterExternalSecret", needs=READY, refine=_latest_only),
    CatalogEntry("external-secrets.io", "*", needs=READY),
    CatalogEntry("bitnami.com", "SealedSecret", needs=("Synced",)),
)  # fmt: skip
