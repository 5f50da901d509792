"""Why YAML was refused, in words that point to the slip and never quote the text."""

import re
from collections.abc import Callable
from typing import Any

from yaml import ScalarEvent

from rollout_watch.targets.text import NO_BREAK_SPACE, no_break_lines


class Refusal(Exception):
    """The YAML is well formed, but we do not take it."""

    def __init__(self, problem: str, event: Any) -> None:
        self.problem = problem
        self.problem_mark = event.start_mark


def explain(error: Any, text: str) -> str:
    line = error.problem_mark.line
    if isinstance(error, Refusal):
        return f"line {line + 1}: {error.problem}"
    start = error.context_mark.line if error.context and error.context_mark else line
    # The parser stumbles only at the next key.
    if slip := max((each for each in no_break_lines(text) if start <= each <= line + 1), default=None):
        return f"line {slip}: {NO_BREAK_SPACE}"
    message = f"line {line + 1}: broken YAML: {error.problem}"
    if start != line:
        message += f" {error.context} that starts on line {start + 1}"
    source = "".join(text.split("\n", line + 1)[line : line + 1])
    if "{{" in source:
        return f"{message}; if this is a template, render it first"
    if source.lstrip(" ").startswith("\t"):
        return f"{message}; indent with spaces, not tabs"
    if "\xa0" in source:
        return f"{message}; this line has a no-break space"
    if re.match(r"\s*//", source) or re.match(r"[\s{]*//", text):
        return f"{message}; // starts no comment in JSON or YAML"
    if source.startswith("```"):
        return f"{message}; remove the Markdown fence"
    return message


def refusing_no_break_spaces(next_event: Callable[[], Any], text: str) -> Callable[[], Any]:
    """Beside a key, such a space often leaves valid YAML that means something else."""
    lines = no_break_lines(text)

    def checked() -> Any:
        event = next_event()
        is_plain = type(event) is ScalarEvent and not event.style
        if is_plain and event.start_mark.line + 1 in lines and "\xa0" in event.value:
            raise Refusal(NO_BREAK_SPACE, event)
        return event

    return checked if lines else next_event
