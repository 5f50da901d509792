"""`check`: verdicts on saved objects."""

import os
from collections.abc import Hashable, Sequence
from typing import Any

from rollout_watch.base.errors import InputError
from rollout_watch.base.events import Event
from rollout_watch.base.model import Json, ObjectRef, Outcome, Result, Status, Verdict, identity, is_guess
from rollout_watch.cli.ending import EXIT_CODES, STDOUT, Ending, complain, print_all
from rollout_watch.output import Renderer, choose_renderer
from rollout_watch.rules import ASSUME_READY, Context, Rules, misnamed_rule, rule_for
from rollout_watch.rules.fields import integer, section, text
from rollout_watch.status.bus import Bus
from rollout_watch.targets import Document, read_objects
from rollout_watch.waits.report import make_report, result_of, summary_of


def run_check(given: dict[str, Any]) -> int:
    renderer = choose_renderer(
        given["output"], mode="look", is_terminal=os.isatty(STDOUT), strict=given["strict"]
    )
    ending = Ending(renderer)
    return ending.run(lambda: _check(given, renderer, ending))


def _check(given: dict[str, Any], renderer: Renderer, ending: Ending) -> int:
    if not given["filename"]:
        raise InputError("check needs -f FILE, or -f - for standard input")
    rules = Rules(*given["rules"])
    assumed = [name.lower() for names in given["assume_ready"] for name in names.split(",")]
    events: list[Event] = []
    bus = Bus()
    bus.listeners.append(events.append)
    results: dict[Hashable, Result] = {}
    for number, document in enumerate(read_objects(given["filename"], recursive=given["recursive"])):
        ref = _reference(document.object)
        verdict = _judge(document, ref, rules, assumed)
        # In a recorded watch, an object's last event is where it stands.
        subject = identity(ref) if document.watched else number
        bus.publish_status(ref, verdict, results[subject].status if subject in results else None)
        is_ready = verdict.status is Status.CURRENT and not (
            given["strict"] and is_guess(verdict.assumed, verdict.rule)
        )
        results[subject] = result_of(ref, verdict, 0.0 if is_ready else None)
    kinds = dict.fromkeys((identity(result.object)[0], result.object.kind) for result in results.values())
    for group, kind in kinds:
        if slip := misnamed_rule(rules, group, kind, kinds):
            complain("warning", slip)
    report = make_report(_outcome(list(results.values())), list(results.values()), elapsed=0.0, waited=False)
    events.append(summary_of(report, bus.next_seq()))
    ending.saw(events[-1])
    print_all(renderer.feed(events) + renderer.close())
    return EXIT_CODES[report.outcome]


def _judge(document: Document, ref: ObjectRef, rules: Rules, assumed: Sequence[str]) -> Verdict:
    group = identity(ref)[0]
    is_assumed = any(_names_kind(typed, group, ref.kind) for typed in assumed)
    rule = ASSUME_READY if is_assumed else rule_for(document.object, rules)
    verdict = rule.judge(document.object, Context())
    if document.deleted and not verdict.final:
        return Verdict(Status.NOT_FOUND, "Deleted", "deleted", rule.name)
    return verdict


def _names_kind(typed: str, group: str, kind: str) -> bool:
    """Without discovery, a type is the kind or its likely plural, with or without the group."""
    name, _, qualifier = typed.partition(".")
    kind = kind.lower()
    return name in (kind, f"{kind}s", f"{kind}es", f"{kind[:-1]}ies") and group.startswith(qualifier)


def _reference(obj: Json) -> ObjectRef:
    metadata = section(obj, "metadata")
    return ObjectRef(
        text(obj, "apiVersion"),
        text(obj, "kind"),
        text(metadata, "namespace") or None,
        text(metadata, "name"),
        text(metadata, "uid") or None,
        integer(metadata.get("generation")),
        text(metadata, "resourceVersion") or None,
    )


def _outcome(results: Sequence[Result]) -> Outcome:
    if any(result.status is Status.FAILED for result in results):
        return "failed"
    return "timeout" if any(result.elapsed is None for result in results) else "ready"
