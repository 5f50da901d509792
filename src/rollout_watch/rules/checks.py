"""Yes-or-no questions about an object: a condition, a field, or a CEL expression.

Each raises ValueError when it is badly written.
"""

from typing import NamedTuple, Protocol

from rollout_watch.base.model import Json, Verdict
from rollout_watch.rules.fields import describe, entries, one_line, scalar, section, text
from rollout_watch.rules.jsonpath import JsonPath
from rollout_watch.rules.verdicts import lagging, lagging_condition


class Answer(NamedTuple):
    # None when it cannot be evaluated.
    holds: bool | None
    # What the object says, for a message.
    seen: str
    # Set when what it says describes an older spec.
    stale: Verdict | None = None
    # It may hold only because a list is empty.
    vacuous: bool = False


class Check(Protocol):
    def ask(self, obj: Json) -> Answer: ...


class ConditionCheck:
    """`TYPE` or `TYPE=VALUE`. As in kubectl, case does not matter."""

    def __init__(self, source: str, bad_news: bool = False) -> None:
        self._bad_news = bad_news
        name, equals, value = source.partition("=")
        self._name = name.strip()
        self._value = value.strip().casefold() if equals else "true"
        if not self._name or not self._value or "=" in value:
            raise ValueError("write a condition as TYPE or TYPE=VALUE, such as Ready or Degraded=False")

    def ask(self, obj: Json) -> Answer:
        status = section(obj, "status")
        for condition in reversed(entries(status, "conditions")):
            if text(condition, "type").casefold() == self._name.casefold():
                dated = condition.get("observedGeneration")
                stale = lagging_condition(obj, condition) if dated else lagging(obj, status)
                holds = scalar(condition.get("status")).casefold() == self._value
                return Answer(holds, describe(condition, brief=holds and not self._bad_news), stale)
        others = ", ".join(dict.fromkeys(text(other, "type") for other in entries(status, "conditions")))
        return Answer(False, f"no condition {self._name}" + (f" (it has {others})" if others else ""))


class FieldCheck:
    """Every match of the path is one of `values`; with no values, the path matches something."""

    def __init__(self, path: str, values: tuple[str, ...]) -> None:
        self._path = JsonPath(path)
        self._values = tuple(value.strip() for value in values)

    def ask(self, obj: Json) -> Answer:
        name = self._path.text
        stale = lagging(obj, section(obj, "status")) if name.startswith(".status") else None
        found = self._path.find(obj)
        if not found:
            return Answer(False, f"{name} is not set", stale)
        if not self._values:
            return Answer(True, f"{name} is set", stale)
        if any(isinstance(value, dict | list) for value in found):
            return Answer(False, f"{name} is a list or a mapping, which equals no value", stale)
        words = list(dict.fromkeys(scalar(value).strip() for value in found))
        seen = one_line(f"{name} is {', '.join(word or 'empty' for word in words)}")
        if all(word in self._values for word in words):
            return Answer(True, seen, stale)
        return Answer(False, f"{seen}, not {' or '.join(self._values)}", stale)
