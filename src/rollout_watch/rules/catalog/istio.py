"""Istio, which writes a status only in ambient mode, for health checks, or with analysis on."""

from rollout_watch.base.model import Json, Status, Verdict
from rollout_watch.rules.catalog.entry import CatalogEntry, rules_of
from rollout_watch.rules.fields import entries, section, text
from rollout_watch.rules.verdicts import as_reason, lagging, waiting

_KINDS = {
    "extensions": "WasmPlugin",
    "networking": "DestinationRule EnvoyFilter Gateway ProxyConfig ServiceEntry Sidecar VirtualService "
    "WorkloadEntry WorkloadGroup",
    "security": "AuthorizationPolicy PeerAuthentication RequestAuthentication",
    "telemetry": "Telemetry",
}


def _conditions_only(obj: Json) -> Json:
    # status.observedGeneration stays behind for good once the analyzer has nothing more to say.
    return {**obj, "status": {"conditions": entries(section(obj, "status"), "conditions")}}


def _analysis(obj: Json, verdict: Verdict) -> Verdict:
    status = section(obj, "status")
    if verdict.status is Status.CURRENT and not lagging(obj, status):
        for message in entries(status, "validationMessages"):
            if message.get("level") == "ERROR":
                name, code = (text(section(message, "type"), key) for key in ("name", "code"))
                said = f"Istio's analysis reports the error {code} {name}".rstrip()
                return waiting(as_reason(name, "Invalid"), said, hint="run `istioctl analyze`")
    return verdict


RULES = rules_of(
    *(
        CatalogEntry(
            f"{name}.istio.io", kinds,
            optional=True, conventions=True, prepare=_conditions_only, refine=_analysis,
        )
        for name, kinds in _KINDS.items()
    )
)  # fmt: skip
