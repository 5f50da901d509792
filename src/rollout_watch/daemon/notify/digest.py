"""Any number of notifications as one short message for people."""

import re
from collections import Counter
from collections.abc import Sequence

from rollout_watch.base.duration import format_duration
from rollout_watch.base.model import identity
from rollout_watch.daemon.records import Phase, RolloutRecord
from rollout_watch.output import printable
from rollout_watch.output.names import label
from rollout_watch.output.wording import cause_text, plural

_MOST_IN_DETAIL = 3
_NAMES_PER_PHASE = 5
# With the limits above, these keep a message within Discord's 2,000 characters.
_LONGEST_LINE = 200
_LONGEST_BODY = 1700
_WORST_FIRST: tuple[Phase, ...] = ("failed", "stuck", "recovered", "superseded", "completed", "started")
_TROUBLE = ("failed", "stuck")

# Chats mention with @name, <!channel>, <at>name</at> or a link, and Markdown reads &#64; as @.
_LOOKALIKES = str.maketrans("<>", "\u2039\u203a")
_AT = re.compile(r"[@\uff20](?!sha256:[0-9a-f])")
_ENTITY_OR_LINK = re.compile(r"&(?=#?\w+;)|\](?=\()")


def digest(records: Sequence[RolloutRecord]) -> tuple[str, str]:
    """A title and a body, in plain text."""
    counts = Counter(record.phase for record in records)
    title = "Rollouts: " + ", ".join(f"{counts[phase]:,} {phase}" for phase in _WORST_FIRST if counts[phase])
    if len(records) == 1:
        title, lines = _headline(records[0]), _details(records[0])
    elif len(records) <= _MOST_IN_DETAIL:
        lines = [line for record in records for line in (_headline(record), *_details(record), "")]
    elif len(records) <= 2 * _MOST_IN_DETAIL:
        lines = [line for record in records for line in (_headline(record), *_causes(record)[:1])]
    else:
        lines = _by_phase(records)
    return _inert(title), _shorten("\n".join(map(_inert, lines)).strip(), _LONGEST_BODY)


def _headline(record: RolloutRecord) -> str:
    after = "" if record.duration is None else f" after {format_duration(record.duration)}"
    what = "rollback" if record.rollback else "rollout"
    return f"{label(record.object, namespace=True)}: {what} {record.phase}{after}"


def _details(record: RolloutRecord) -> list[str]:
    lines = [record.message or record.phase, *_causes(record)]
    if record.images:
        changed = record.previous_images not in ((), record.images)
        before = f" (was {', '.join(record.previous_images)})" if changed else ""
        lines.append(f"Images: {', '.join(record.images)}{before}")
    if origin := ": ".join(filter(None, (record.manager, record.change_cause))):
        lines.append(f"Started by {origin}")
    return lines


def _causes(record: RolloutRecord) -> list[str]:
    return [f"- {cause_text(cause)}" for cause in record.causes[:2] if record.phase in _TROUBLE]


def _by_phase(records: Sequence[RolloutRecord]) -> list[str]:
    """Each object once, under its latest phase."""
    latest = {identity(record.object): record for record in records}.values()
    lines = []
    for phase in _WORST_FIRST:
        group = [record for record in latest if record.phase == phase]
        if not group:
            continue
        lines.append(f"{phase.capitalize()}: {plural(len(group), 'object')}")
        lines += [f"- {label(record.object, namespace=True)}" for record in group[:_NAMES_PER_PHASE]]
        if len(group) > _NAMES_PER_PHASE:
            lines.append(f"- and {len(group) - _NAMES_PER_PHASE:,} more")
        causes = [record.causes[0] for record in group if record.causes and phase in _TROUBLE]
        for reason, count in Counter(cause.reason for cause in causes).most_common(2):
            example = next(cause for cause in causes if cause.reason == reason)
            lines.append(f"{count:,} with {reason}, such as: {example.message}")
        if phase in _TROUBLE and not causes:
            lines.append(f"For example: {group[0].message}")
        lines.append("")
    return lines


def _inert(text: str) -> str:
    """One line that mentions nobody."""
    text = _ENTITY_OR_LINK.sub(r"\g<0> ", printable(text).translate(_LOOKALIKES))
    return _shorten(_AT.sub("(at)", text), _LONGEST_LINE)


def _shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit - 3]}..."
