"""How a kind with no rule of its own is judged."""

from rollout_watch.model import Json, Verdict
from rollout_watch.rules.fields import describe, find_condition, section, truth
from rollout_watch.rules.rule import Context, Rule, keys
from rollout_watch.rules.verdicts import assumed, current, lagging_condition, no_status, waiting


def _decide(obj: Json, context: Context) -> Verdict:
    status = section(obj, "status")
    if not status:
        if context.has_status is False:
            return assumed("Exists", "exists, and its kind has no status subresource")
        return no_status("check its controller; if this kind never gets a status, use --assume-ready")
    ready = find_condition(status, "Ready")
    if ready is None:
        return assumed("NotUnderstood", "its status says nothing about readiness")
    verdict = current("Ready", describe(ready)) if truth(ready) else waiting("NotReady", describe(ready))
    return lagging_condition(obj, ready) or verdict


CONVENTIONS = Rule("conventions", _decide, keys("status"), "its status shows good news and no bad news")
