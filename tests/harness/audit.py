"""The requests that the API server has received, from its audit log."""

import json
from dataclasses import dataclass
from pathlib import Path

# A request is logged before it is served, so a watch counts from its start, and a client
# that has its answer is certainly in the log.
POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "omitStages": ["ResponseStarted", "ResponseComplete", "Panic"],
    "rules": [{"level": "None", "users": ["harness", "system:apiserver"]}, {"level": "Metadata"}],
}


@dataclass(frozen=True)
class Request:
    username: str
    verb: str
    # The plural alone, such as "deployments"; None for discovery.
    resource: str | None
    subresource: str | None
    namespace: str | None
    name: str | None
    uri: str
    user_agent: str


def read(log: Path, offset: int) -> list[Request]:
    with log.open("rb") as file:
        file.seek(offset)
        return [
            _request(json.loads(line)) for line in file if line.endswith(b"}\n") and b'{"kind"' in line[:8]
        ]


def _request(entry):
    target = entry.get("objectRef", {})
    return Request(
        username=entry["user"].get("username", ""),
        verb=entry["verb"],
        resource=target.get("resource"),
        subresource=target.get("subresource"),
        namespace=target.get("namespace"),
        name=target.get("name"),
        uri=entry["requestURI"],
        user_agent=entry.get("userAgent", ""),
    )
