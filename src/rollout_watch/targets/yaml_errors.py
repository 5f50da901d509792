"""Why YAML was refused, in words that point to the slip and never quote the text."""

import re
from collections.abc import Callable, Iterator
from typing import Any

from yaml import ScalarEvent

from rollout_watch.targets.odd_spaces import (
    has_odd_spaces,
    looks_like_a_slip,
    misplaced,
    misplaced_spaces,
    name_of_space,
)


class Refusal(Exception):
    """The YAML is well formed, but we do not take it."""

    def __init__(self, problem: str, line: int) -> None:
        self.problem, self.line = problem, line


def explain(error: Any, text: str) -> str:
    if isinstance(error, Refusal):
        return f"line {error.line + 1}: {error.problem}"
    line = error.problem_mark.line
    start = error.context_mark.line if error.context and error.context_mark else line
    slips = misplaced_spaces(text)
    # The parser stumbles only at the next key.
    if slip := max((each for each in slips if start <= each <= line + 1), default=None):
        return f"line {slip}: {slips[slip]}"
    message = f"line {line + 1}: broken YAML: {error.problem}"
    if start != line:
        message += f" {error.context} that starts on line {start + 1}"
    source = "".join(text.split("\n", line + 1)[line : line + 1])
    if "{{" in source:
        return f"{message}; if this is a template, render it first"
    if source.lstrip(" ").startswith("\t"):
        return f"{message}; indent with spaces, not tabs"
    if space := name_of_space(source):
        return f"{message}; this line has {space}"
    if re.match(r"\s*//", source) or re.match(r"[\s{]*//", text):
        return f"{message}; // starts no comment in JSON or YAML"
    if source.startswith("```"):
        return f"{message}; remove the Markdown fence"
    return message


class OddScalars:
    """The plain scalars with odd spaces. Beside a key, one often leaves valid YAML with another meaning."""

    def __init__(self) -> None:
        self._lines: dict[str, int] = {}
        # The first that looks like a slip, and its line.
        self.doubtful: tuple[str, int] | None = None

    def noting(self, next_event: Callable[[], Any]) -> Callable[[], Any]:
        def noted() -> Any:
            event = next_event()
            is_plain = type(event) is ScalarEvent and not event.style
            if is_plain and has_odd_spaces(event.value):
                line = self._lines.setdefault(event.value, event.start_mark.line)
                if self.doubtful is None and looks_like_a_slip(event.value):
                    self.doubtful = event.value, line
            return event

        return noted

    def check(self, documents: list[Any]) -> None:
        """Refuse only what changes which object is meant: elsewhere such a space may be prose."""
        lines, self._lines = self._lines, {}
        for text in _identities(documents) if lines else ():
            if type(text) is str and text in lines:
                raise Refusal(misplaced(text), lines[text])


def _identities(objects: list[Any]) -> Iterator[Any]:
    for obj in objects:
        if not isinstance(obj, dict):
            yield obj
            continue
        yield from (*obj, *map(obj.get, ("apiVersion", "kind", "metadata", "items")))
        if isinstance(metadata := obj.get("metadata"), dict):
            yield from (*metadata, metadata.get("name"), metadata.get("namespace"))
        if isinstance(items := obj.get("items"), list):
            yield from _identities(items)
