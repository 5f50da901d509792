"""Targets from what kubectl prints about the objects it wrote: `deployment.apps/web created`."""

import re

from rollout_watch.base.errors import InputError
from rollout_watch.targets.target import Target, check_name

_LINE = r"(?P<type>[A-Za-z][-A-Za-z0-9.]*)/(?P<name>\S*[^\s:])(?P<action>[ \t][-a-z ()]+)?"
# With 2>&1, kubectl's warnings come between the names.
_CONTENT = r"(?m)^[ \t]*+(?!#|Warning: )(\S.*)"


def has_name_lines(text: str) -> bool:
    first = re.search(_CONTENT, text)
    return bool(first and re.fullmatch(_LINE, first[1].rstrip()))


def read_name_lines(text: str, place: str) -> list[Target]:
    targets = []
    for number, line in enumerate(text.split("\n"), 1):
        if not re.match(_CONTENT, line):
            continue
        origin = f"{place}, line {number}"
        match = re.fullmatch(_LINE, line.strip())
        if not match:
            advice = "; kubectl reported an error there" if line.lower().startswith("error") else ""
            raise InputError(f"{origin}: expected TYPE/NAME as kubectl prints it{advice}")
        # `apply --prune` also lists what it deleted, which will never be ready.
        if "pruned" in (match["action"] or ""):
            continue
        try:
            targets.append(Target(match["type"], check_name(match["name"]), origin=origin))
        except InputError as error:
            raise InputError(f"{origin}: {error}") from None
    return targets
