"""Why YAML was refused, in words that point to the slip and never quote the text."""

import re
from typing import Any

from rollout_watch.targets.odd_spaces import misplaced_spaces, name_of_space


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
