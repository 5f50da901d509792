"""Building, joining and applying projections: the parts of an object that are worth keeping."""

from typing import Any

from rollout_watch.base.model import Projection


def keys(*names: str) -> Projection:
    """A projection that keeps these dotted paths whole."""
    projection: dict[str, Any] = {}
    for name in names:
        branch: Any = True
        for key in reversed(name.split(".")):
            branch = {key: branch}
        projection = _merge(projection, branch)
    return projection


def union(first: Projection | None, second: Projection | None) -> Projection | None:
    if first is None or second is None:
        return None
    merged: Projection = _merge(first, second)
    return merged


def prune(value: Any, projection: Any) -> Any:
    """What a projection keeps. A value of another shape than it expects is kept as it is."""
    if isinstance(projection, list) and isinstance(value, list):
        return [prune(item, projection[0]) for item in value]
    if isinstance(projection, dict) and isinstance(value, dict):
        return {key: prune(value[key], part) for key, part in projection.items() if key in value}
    return value


def _merge(first: Any, second: Any) -> Any:
    if isinstance(first, list) and isinstance(second, list):
        return [_merge(first[0], second[0])]
    if isinstance(first, dict) and isinstance(second, dict):
        shared = {key: _merge(first[key], second[key]) for key in first if key in second}
        return first | second | shared
    return True
