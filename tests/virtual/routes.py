"""What a request asks for."""

import re
from urllib.parse import unquote

_PATH = re.compile(
    r"/(?:api/v1|apis/[^/]+/[^/]+)(?:/namespaces/([^/]+)(?=/))?/([^/]+)(?:/([^/]+))?(?:/(\w+))?"
)
_TERM = re.compile(r"(!?)([\w./-]+)(?:\s*(!=|==?|\snotin\b|\sin\b)\s*(?:\(([^)]*)\)|([^,]*)))?")


class Route:
    def __init__(self, path, query, accept):
        parts = match.groups() if (match := _PATH.fullmatch(path)) else (None,) * 4
        self.namespace, self.plural, self.name, self.subresource = (part and unquote(part) for part in parts)
        self.query = dict(query)
        self.metadata_only = "PartialObjectMetadata" in accept
        self._labels, self._fields = (self.query.get(key, "") for key in ("labelSelector", "fieldSelector"))
        self.breadth = (
            "cluster" if not self.namespace else "name" if "metadata.name=" in self._fields else "namespace"
        )

    def __repr__(self):
        return f"<{self.plural} in {self.namespace} {self.name or self.query}>"

    def selects(self, key, obj):
        return (
            key[0] == self.plural
            and self.namespace in (None, key[1])
            and matches(self._labels, obj["metadata"].get("labels", {}).get)
            and matches(self._fields, lambda path: _field(obj, path))
        )

    def shown(self, obj):
        return {"kind": "PartialObjectMetadata", "metadata": obj["metadata"]} if self.metadata_only else obj


def matches(selector, value_of):
    """For label and field selectors alike."""
    for absent, key, operator, several, one in _TERM.findall(selector):
        if operator:
            listed = value_of(key) in [value.strip() for value in (several or one).split(",")]
            if listed == (operator.strip() in ("!=", "notin")):
                return False
        elif (value_of(key) is None) != bool(absent):
            return False
    return True


def _field(obj, path):
    for name in path.split("."):
        obj = (obj or {}).get(name)
    return obj or ""
