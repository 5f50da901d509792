"""KEDA, Knative, the Prometheus Operator and volume snapshots."""

from rollout_watch.rules.catalog.entry import READY, CatalogEntry, rules_of

RULES = rules_of(
    # Active=False only means that there is no work.
    CatalogEntry("keda.sh", "ScaledJob ScaledObject", needs=READY, unless=("Fallback",)),
    CatalogEntry(
        "*.knative.dev", "*", needs=READY, fatal=("ProgressDeadlineExceeded",), retried=("RevisionFailed",)
    ),
    CatalogEntry(
        "monitoring.coreos.com", "Alertmanager Prometheus PrometheusAgent ThanosRuler",
        needs=("Available",), conventions=True,
    ),
    CatalogEntry(
        "snapshot.storage.k8s.io", "VolumeSnapshot VolumeSnapshotContent", field="readyToUse", ready=("true",)
    ),
)  # fmt: skip
