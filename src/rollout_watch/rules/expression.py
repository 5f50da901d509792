"""`--for condition=...`, `jsonpath=...` and `cel=...`."""

import re
from dataclasses import dataclass, field

from msgspec.structs import replace

from rollout_watch.base.errors import InputError
from rollout_watch.base.model import Awaited, Json, Projection, Status, Verdict
from rollout_watch.base.projection import keys, union
from rollout_watch.rules.cel import CelCheck
from rollout_watch.rules.checks import Check, ConditionCheck, FieldCheck
from rollout_watch.rules.rule import Context, Rule, without_secrets
from rollout_watch.rules.verdicts import current, waiting

_CONDITION_READS: Projection = {
    "status": {
        "observedGeneration": True,
        "conditions": [keys("type", "status", "reason", "message", "observedGeneration")],
    }
}
# The path ends at the first "=" outside brackets.
_PATH_AND_VALUE = re.compile(r"""((?:\[(?:"[^"]*"|'[^']*'|[^\]"'])*\]|[^=\[])*)(?:=(.*))?""", re.DOTALL)


@dataclass(frozen=True)
class Expression:
    """A goal that takes the place of readiness."""

    text: str
    reads: Projection | None = field(compare=False)
    _check: Check = field(compare=False, repr=False)

    def over(self, base: Rule) -> Rule:
        """The rule for this goal. `base` still says when an object has failed, and why it is stuck."""

        def decide(obj: Json, context: Context) -> Verdict:
            answer = self._check.ask(without_secrets(obj) if base.confidential else obj)
            usual = base.judge(obj, context)
            if answer.holds and not answer.stale:
                return current("ConditionMet", answer.seen, progress=usual.progress, final=usual.final)
            if usual.status in (Status.FAILED, Status.TERMINATING):
                return usual
            if answer.stale:
                return answer.stale
            if usual.awaits in (Awaited.STATUS, Awaited.GENERATION):
                return replace(usual, message=f"{answer.seen}; {usual.message}")
            return waiting(
                "ConditionNotMet",
                answer.seen,
                progress=usual.progress,
                causes=usual.causes,
                hint="a Secret's data and annotations are never read" if base.confidential else usual.hint,
                failing=usual.failing,
            )

        return Rule(
            self.text,
            decide,
            base.reads if base.confidential else union(base.reads, self.reads),
            metadata_only=base.confidential,
            confidential=base.confidential,
            checks_generation=False,
            minds_deletion=False,
        )


def parse_expression(text: str) -> Expression:
    form, equals, source = text.partition("=")
    try:
        match form.lower() + equals:
            case "condition=":
                return Expression(text, _CONDITION_READS, ConditionCheck(source))
            case "jsonpath=":
                return Expression(text, None, _field_check(source))
            case "cel=":
                return Expression(text, None, CelCheck(source))
        raise ValueError(
            "expected ready, create, delete, condition=TYPE[=VALUE], jsonpath={PATH}[=VALUE] or cel=EXPR"
        )
    except ValueError as error:
        raise InputError(f"--for {text}: {error}") from None


def _field_check(source: str) -> FieldCheck:
    parts = _PATH_AND_VALUE.fullmatch(source)
    if parts is None:
        raise ValueError("a bracket or a quote is not closed")
    # Quotes are still there when no shell has taken them off.
    path, value = parts[1].strip("'\""), parts[2]
    if value is None:
        return FieldCheck(path, ())
    if not value or value.startswith("="):
        raise ValueError("write one = and a value after the path, as in {.status.phase}=Running")
    return FieldCheck(path, (value.strip("'\""),))
