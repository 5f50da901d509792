"""What an HTTP request to an API server asks for."""

import re
import time
from dataclasses import dataclass, field

_PATH = re.compile(
    r"/(?:api|apis/(?P<group>[^/]+))/[^/]+(?:/namespaces/(?P<namespace>[^/]+))?"
    r"/(?P<resource>[^/]+)(?:/(?P<name>[^/]+)(?:/(?P<subresource>.+))?)?"
)


@dataclass(eq=False)
class Route:
    method: str
    path: str
    query: dict[str, str]
    headers: dict[str, str] = field(repr=False)
    # "list", "watch", "get", "discovery", or a write's method in lower case.
    verb: str
    group: str | None = None
    namespace: str | None = None
    # The plural alone, such as "deployments".
    resource: str | None = None
    name: str | None = None
    subresource: str | None = None
    # Of the reply, once it has begun.
    status: int | None = None
    time: float = field(default_factory=time.monotonic)

    def matches(self, match) -> bool:
        """`match` is None for any request, a resource, a dict of attributes, or a predicate."""
        if isinstance(match, str):
            return self.resource == match
        if isinstance(match, dict):
            return all(getattr(self, name) == value for name, value in match.items())
        return match is None or bool(match(self))


def route(request) -> Route:
    """From an aiohttp request."""
    parts = found.groupdict() if (found := _PATH.fullmatch(request.path)) else {}
    if request.method != "GET":
        verb = request.method.lower()
    elif request.query.get("watch", "").lower() in ("true", "1"):
        verb = "watch"
    else:
        verb = "discovery" if not parts else "get" if parts["name"] else "list"
    return Route(request.method, request.path, dict(request.query), dict(request.headers), verb, **parts)
