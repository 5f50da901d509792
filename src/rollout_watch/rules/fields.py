"""Reading fields of objects that may have any shape."""

import re
from typing import Any

from rollout_watch.base.limits import excerpt
from rollout_watch.base.model import Json

_EMPTY: Json = {}
_LONGEST_QUOTE = 400
_TIME = re.compile(
    r"\b(?:\d{4}[-/]\d\d[-/]\d\d[T ]|[IWEF]\d{4} |(?<!:))"
    r"\d\d:\d\d:\d\d(?:[.,]\d+)?(?:Z| ?[+-]\d\d:?\d\d)?(?![\w:]\w)"
)
_REQUEST_ID = re.compile(r"(request[ _-]?id\W{1,3})[\w-]{8,}", re.IGNORECASE)


class Malformed(Exception):
    """A field that the verdict depends on has the wrong type."""


class TooLarge(Exception):
    """Judging it would hold up every other object."""


def section(parent: Json, key: str) -> Json:
    value = parent.get(key)
    return value if isinstance(value, dict) else _EMPTY


def dig(value: Any, path: str) -> Any:
    """The value at a dotted path, or None."""
    for key in path.split("."):
        if not isinstance(value, dict):
            return None
        value = value.get(key)
    return value


def entries(parent: Json, key: str) -> list[Json]:
    """The mappings in a list."""
    value = parent.get(key)
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def text(parent: Json, key: str) -> str:
    value = parent.get(key)
    return value if isinstance(value, str) else ""


def integer(value: Any) -> int | None:
    """A whole number, however it is written; None for anything else."""
    if type(value) is int:
        return value
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if isinstance(value, str) and len(value) < 20 and value.removeprefix("-").isdecimal():
        return int(value)
    return None


def count(parent: Json, key: str, default: int = 0) -> int:
    """A counter. Controllers leave out those that are zero."""
    value = parent.get(key)
    if type(value) is int:
        return value
    if value is None:
        return default
    number = integer(value)
    if number is None:
        raise Malformed(f"{key} is not a number")
    return number


def scalar(value: Any) -> str:
    """A value as kubectl prints it."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    return "null" if value is None else str(value)


def one_line(message: str) -> str:
    line = " ".join(excerpt(message).split())
    return line if len(line) <= _LONGEST_QUOTE else line[: _LONGEST_QUOTE - 3] + "..."


def steady(message: str) -> str:
    """A controller's words on one line, without what changes with every retry."""
    return one_line(_REQUEST_ID.sub(r"\1ID", _TIME.sub("TIME", excerpt(message))))


def find_condition(status: Json, name: str) -> Json | None:
    """The last condition of a type, since a few controllers append instead of replacing."""
    found = None
    for condition in entries(status, "conditions"):
        if condition.get("type") == name:
            found = condition
    return found


def truth(condition: Json | None) -> bool | None:
    """A condition's status; None when it is Unknown or absent."""
    if condition is None:
        return None
    return {"true": True, "false": False}.get(scalar(condition.get("status")).lower())


def describe(condition: Json, brief: bool = False) -> str:
    """Such as "Ready=False (Pending): waiting for a node".

    Good news is given briefly: its message adds little, and often tells how long the last sync took.
    """
    line = f"{text(condition, 'type')}={scalar(condition.get('status', 'Unknown'))}"
    if reason := text(condition, "reason"):
        line += f" ({reason})"
    if not brief and (message := text(condition, "message")):
        line += f": {message}"
    return steady(line)
