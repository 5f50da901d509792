"""Rules for widely used operators, where the conventions would be wrong or too vague."""

from rollout_watch.rules.builtin import existence_rules
from rollout_watch.rules.catalog import argo, databases, gateway, kruise, quirks
from rollout_watch.rules.catalog.operators import ENTRIES, ONLY_EXIST

# Among patterns the first match wins, so the exceptions come before the entries for whole groups.
RULES = (
    *existence_rules(ONLY_EXIST),
    *argo.RULES,
    *databases.RULES,
    *gateway.RULES,
    *kruise.RULES,
    *quirks.RULES,
    *(rule for entry in ENTRIES for rule in entry.rules()),
)
