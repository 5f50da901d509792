"""The text that ends a wait: the outcome, then each blocker with what to do about it."""

from collections.abc import Sequence

from rollout_watch.base.duration import format_duration
from rollout_watch.base.events import SummaryEvent
from rollout_watch.base.model import Result, Status
from rollout_watch.output.commands import further_command
from rollout_watch.output.standings import problem_of
from rollout_watch.output.text import Line, Style, indent
from rollout_watch.output.wording import cause_lines, label, message_of, plural

# Up to this many blockers are each shown in full; past it, one is shown for each problem.
_MAX_BLOCKERS = 10
_MAX_NAMES = 3
_MAX_NOTES = 10
_MARKS = {"ready": ("✓", Style.GREEN), "failed": ("✗", Style.RED)}


def closing_lines(
    summary: SummaryEvent, kubectl_flags: Sequence[str], *, namespaces: bool, causes: bool = True
) -> list[Line]:
    """`causes` is False where they have just been shown."""
    lines: list[Line] = []
    blockers = summary.blocking
    if summary.outcome == "error":
        # The error goes to stderr, and is all there is to say about what no rule has judged.
        blockers = tuple(each for each in blockers if each.rule or each.status is not Status.UNKNOWN)
    else:
        mark, style = _MARKS.get(summary.outcome, ("✗", Style.YELLOW))
        lines.append([(f"{mark} ", style), (summary.message, Style.BOLD)])
    lines += [[(f"  {remark}", Style.PLAIN)] for remark in _remarks(summary, namespaces)]
    groups = _fold(blockers)
    for first, *others in groups[:_MAX_BLOCKERS]:
        lines += [[], _heading(first, namespaces)]
        lines += indent("    ", _details(first, kubectl_flags, causes))
        if others:
            lines.append([(f"    {_alike(others, namespaces)}", Style.PLAIN)])
    if rest := sum(map(len, groups[_MAX_BLOCKERS:])):
        lines += [[], [(f"  and {rest:,} more with other problems; -o json lists them all", Style.PLAIN)]]
    return lines


def _remarks(summary: SummaryEvent, namespaces: bool) -> list[str]:
    remarks = []
    slowest = [
        f"{label(result.object, namespace=namespaces)} ({format_duration(result.elapsed)})"
        for result in summary.slowest
        if result.elapsed is not None
    ]
    if slowest:
        remarks.append(f"Slowest: {', '.join(slowest)}")
    if summary.assumed:
        remarks.append(f"Assumed ready, with nothing to prove it: {plural(summary.assumed, 'object')}")
    remarks += [f"Note: {note}" for note in summary.notes[:_MAX_NOTES]]
    if len(summary.notes) > _MAX_NOTES:
        remarks.append(f"and {plural(len(summary.notes) - _MAX_NOTES, 'more note')}")
    return remarks


def _fold(blockers: Sequence[Result]) -> list[list[Result]]:
    if len(blockers) <= _MAX_BLOCKERS:
        return [[blocker] for blocker in blockers]
    groups: dict[tuple[Status, str], list[Result]] = {}
    for blocker in blockers:
        groups.setdefault((blocker.status, problem_of(blocker)), []).append(blocker)
    return sorted(
        groups.values(), key=lambda group: (group[0].status is not Status.FAILED, not group[0].causes)
    )


def _heading(blocker: Result, namespaces: bool) -> Line:
    mark, style = ("✗", Style.RED) if blocker.status is Status.FAILED else ("!", Style.YELLOW)
    return [
        (f"  {mark} ", style),
        (label(blocker.object, namespace=namespaces), Style.BOLD),
        (f" {blocker.status}", style),
        (f": {message_of(blocker)}", Style.PLAIN),
    ]


def _details(blocker: Result, kubectl_flags: Sequence[str], causes: bool) -> list[Line]:
    lines = cause_lines(blocker.causes) if causes else []
    if blocker.hint:
        lines.append([("Hint: ", Style.DIM), (blocker.hint, Style.PLAIN)])
    if command := further_command(blocker, kubectl_flags):
        lines.append([("$ ", Style.DIM), (command, Style.CYAN)])
    return lines


def _alike(others: Sequence[Result], namespaces: bool) -> str:
    names = ", ".join(label(other.object, namespace=namespaces) for other in others[:_MAX_NAMES])
    more = ", ..." if len(others) > _MAX_NAMES else ""
    return f"and {len(others):,} more with {problem_of(others[0])}: {names}{more}"
