"""Targets from what kubectl prints about the objects it wrote or deleted: `deployment.apps/web created`."""

import io
import re
from collections.abc import Iterator

from rollout_watch.base.errors import InputError
from rollout_watch.targets.target import Target, check_name, check_namespace

_TYPE = r"(?P<type>[A-Za-z][-A-Za-z0-9.]*)"
_WRITTEN = rf"{_TYPE}/(?P<name>\S*[^\s:])(?P<action>[ \t][-a-z ()]+)?"
# Only newer versions of kubectl give the namespace.
_DELETED = rf'{_TYPE} "(?P<name>.+)" (force )?deleted( from (?P<namespace>\S+) namespace)?( \([a-z ]+\))?'
# With 2>&1, kubectl's warnings come between the names.
_CONTENT = r"(?m)^[ \t]*+(?!#|[Ww]arning: )(\S.*)"
_NOTHING = "No resources found"


def has_name_lines(text: str) -> bool:
    first = re.search(_CONTENT, text)
    line = first[1].rstrip() if first else ""
    return bool(re.fullmatch(_WRITTEN, line) or re.fullmatch(_DELETED, line) or line.startswith(_NOTHING))


def read_name_lines(text: str, place: str, *, deleting: bool) -> Iterator[Target]:
    for number, line in enumerate(io.StringIO(text), 1):
        if re.match(_CONTENT, line) and not line.startswith(_NOTHING):
            origin = f"{place}, line {number}"
            try:
                yield from _targets(line.strip(), origin, deleting)
            except InputError as error:
                raise InputError(f"{origin}: {error}") from None


def _targets(line: str, origin: str, deleting: bool) -> Iterator[Target]:
    if match := re.fullmatch(_WRITTEN, line):
        # `apply --prune` also lists what it deleted, which will never be ready.
        if "pruned" not in (match["action"] or ""):
            yield Target(match["type"], check_name(match["name"]), origin=origin)
    elif match := re.fullmatch(_DELETED, line):
        if deleting:
            namespace = match["namespace"] and check_namespace(match["namespace"])
            yield Target(match["type"], check_name(match["name"]), namespace, origin=origin)
        else:
            raise InputError("kubectl deleted this object; to wait until it is gone, add --for delete")
    else:
        advice = "; kubectl reported an error there" if line.lower().startswith("error") else ""
        raise InputError(f"expected TYPE/NAME as kubectl prints it{advice}")
