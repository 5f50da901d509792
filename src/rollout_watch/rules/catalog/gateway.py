"""Gateway API, whose routes and policies have one set of conditions for each parent, and Gloo."""

from rollout_watch.base.model import Json, Verdict
from rollout_watch.rules.catalog.entry import CatalogEntry, rules_for, rules_of
from rollout_watch.rules.fields import count, describe, entries, find_condition, section, steady, text, truth
from rollout_watch.rules.rule import Context
from rollout_watch.rules.verdicts import (
    STATUSLESS,
    as_reason,
    assumed,
    current,
    lagging_condition,
    no_status,
    waiting,
)

_GROUP = "gateway.networking.k8s.io"
_GLOO_STATES = {0: "Pending", 1: "Accepted", 2: "Rejected", 3: "Warning"}
_HINT = "check that the parent exists, and that its controller is running"


def _route(obj: Json, context: Context) -> Verdict:
    reports = entries(section(obj, "status"), "parents")
    wanted = entries(section(obj, "spec"), "parentRefs")
    if not reports:
        return no_status(_HINT)
    namespace = text(section(obj, "metadata"), "namespace")
    # Reports for parents that the spec no longer names stay behind, and do not count.
    relevant = [] if wanted else reports
    for parent in wanted:
        own = [each for each in reports if _same_parent(parent, section(each, "parentRef"), namespace)]
        if not own:
            return waiting("NotAccepted", f"parent {text(parent, 'name')} has not reported on it", hint=_HINT)
        relevant += own
    return _judge_reports(obj, relevant, "parentRef")


def _same_parent(wanted: Json, reported: Json, namespace: str) -> bool:
    defaults = {
        "group": _GROUP,
        "kind": "Gateway",
        "namespace": namespace or wanted.get("namespace") or reported.get("namespace"),
    }
    # Linkerd reports a Service's group as "core", however the spec writes it.
    wanted, reported = (
        {**ref, "group": ""} if ref.get("group") == "core" else ref for ref in (wanted, reported)
    )
    return all(
        wanted.get(key, defaults.get(key)) == reported.get(key, defaults.get(key))
        for key in ("group", "kind", "namespace", "name", "sectionName")
    ) and (wanted.get("port") == reported.get("port", wanted.get("port")))


def _policy(obj: Json, context: Context) -> Verdict:
    reports = entries(section(obj, "status"), "ancestors")
    if section(obj, "status").get("ancestors") == []:
        return assumed("Unused", "no gateway uses its target")
    return _judge_reports(obj, reports, "ancestorRef") if reports else no_status(_HINT)


def _judge_reports(obj: Json, reports: list[Json], reference: str) -> Verdict:
    names = [text(section(report, reference), "name") for report in reports]
    for name, report in zip(names, reports, strict=True):
        if find_condition(report, "Accepted") is None:
            return waiting("NotAccepted", f"{name} has not accepted it yet", hint=_HINT)
        for kind in ("Accepted", "ResolvedRefs", "Programmed", "PartiallyInvalid"):
            condition = find_condition(report, kind)
            if condition is None:
                continue
            if stale := lagging_condition(obj, condition):
                return stale
            if bool(truth(condition)) == (kind == "PartiallyInvalid"):
                reason = as_reason(text(condition, "reason"), "NotAccepted")
                return waiting(reason, f"{name}: {describe(condition)}")
    return current("Accepted", f"accepted by {', '.join(dict.fromkeys(names))}")


def _gloo(obj: Json, context: Context) -> Verdict:
    status = section(obj, "status")
    # One report for each installation; older releases write one only, with the state as a number.
    reports = [each for each in section(status, "statuses").values() if isinstance(each, dict)] or [status]
    if not any(reports):
        return STATUSLESS if context.statusless else no_status()
    for report in reports:
        state = text(report, "state") or _GLOO_STATES.get(count(report, "state"), "Pending")
        if state != "Accepted":
            why = text(report, "reason")
            return waiting(
                as_reason(state, "Pending"), steady(f"its state is {state}" + (why and f": {why}"))
            )
    return current("Accepted", "its state is Accepted")


RULES = rules_of(
    CatalogEntry(_GROUP, "GatewayClass", needs=("Accepted",)),
    CatalogEntry(_GROUP, "Gateway", needs=("Accepted", "Programmed"), conventions=True),
    rules_for(
        _GROUP, "GRPCRoute HTTPRoute TCPRoute TLSRoute UDPRoute", _route,
        "every parent in its spec accepts this generation", "spec.parentRefs",
    ),
    rules_for(_GROUP, "BackendTLSPolicy", _policy, "every ancestor accepts this generation"),
    rules_for("gloo.solo.io", "*", _gloo, "its state is Accepted"),
    rules_for("gateway.solo.io", "*", _gloo, "its state is Accepted"),
)  # fmt: skip
