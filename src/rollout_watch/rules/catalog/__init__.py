"""Rules for widely used operators, where the conventions would be wrong or too vague."""

from rollout_watch.rules.catalog import (
    addons,
    argo,
    cloud,
    cluster_api,
    databases,
    delivery,
    gateway,
    istio,
    kruise,
    openshift,
    passive,
    secrets,
    streaming,
)

# Among patterns the first match wins, so the exceptions in `passive` precede the entries for whole groups.
RULES = (
    *passive.RULES, *addons.RULES, *argo.RULES, *cloud.RULES, *cluster_api.RULES, *databases.RULES,
    *delivery.RULES, *gateway.RULES, *istio.RULES, *kruise.RULES, *openshift.RULES, *secrets.RULES,
    *streaming.RULES,
)  # fmt: skip
