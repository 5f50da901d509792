"""The options of a wait. The flags, the keywords of `wait_all` and the fields of /v1/wait come from here."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

from msgspec import Meta

from rollout_watch.base.errors import InputError
from rollout_watch.base.model import GOAL_MET, Goal
from rollout_watch.rules import Expression, Rules, RuleSource, as_rules, parse_expression
from rollout_watch.targets import check_namespace
from rollout_watch.waits.option import Duration, Option, duration, switch

# The daemon applies these to every object or type, on the loop that reads the streams.
_Short = Annotated[str, Meta(max_length=4096)]
_FewTypes = Annotated[list[Annotated[str, Meta(max_length=512)]], Meta(max_length=32)]


def _goal(text: str) -> Goal | Expression:
    if not isinstance(text, str):
        raise InputError(f"for_ takes a string such as 'delete', not {type(text).__name__}")
    return next((goal for goal in GOAL_MET if goal == text.lower()), None) or parse_expression(text)


def _types(given: str | Iterable[str]) -> tuple[str, ...]:
    return tuple(
        name for names in ([given] if isinstance(given, str) else given) for name in names.split(",")
    )


@dataclass(kw_only=True, eq=False)
class WaitOptions:
    selector: Option[str | None, str | None] = Option(
        None,
        "-l --selector SELECTOR",
        "Only objects with these labels.",
        on="wait status daemon",
        json=_Short | None,
    )
    select_all: Option[bool, bool] = switch("--all", "Every object of the given types.")
    namespace: Option[str | None, str | None] = Option(
        None,
        "-n --namespace NAME",
        "The namespace; by default the context's.",
        parse=lambda name: None if name is None else check_namespace(name),
        json=str | None,
    )
    all_namespaces: Option[bool, bool] = switch(
        "-A --all-namespaces", "Select in every namespace.", on="wait status daemon"
    )
    timeout: Option[Duration | None, float | None] = duration(
        300, "5m", "--timeout", "0 looks once; none has no limit.", allow_none=True
    )
    for_: Option[str, Goal | Expression] = Option(
        "ready",
        "--for GOAL",
        "ready, create, delete, condition=TYPE[=VALUE], jsonpath={PATH}[=VALUE], cel=EXPR.",
        on="wait check",
        parse=_goal,
        json=_Short,
        shown="ready",
        words="ready create delete condition= jsonpath= cel=",
    )
    settle: Option[Duration, float] = duration(
        10, "10s", "--settle", "How long new containers must stay up; 0 turns that off.", on="wait daemon"
    )
    stable_for: Option[Duration, float] = duration(
        0, "0s", "--stable-for", "The whole set must stay ready this long."
    )
    grace: Option[Duration | None, float | None] = duration(
        60,
        "60s",
        "--grace",
        "How long a crash loop, image pull or config error may last before it fails its workload, or none.",
        on="wait daemon",
        allow_none=True,
    )
    fail_fast: Option[bool, bool] = switch(
        "--no-fail-fast", "Let the others settle after one has failed.", on="wait"
    )
    rules: Option[RuleSource | None, Rules] = Option(
        None,
        "--rules FILE...",
        "Your own rules, which win over ours; repeatable.",
        on="wait status daemon check rules",
        parse=as_rules,
        not_over_http="the daemon judges by its own --rules",
    )
    strict: Option[bool, bool] = switch(
        "--strict", "An assumed verdict does not count as ready.", on="wait status check"
    )
    assume_ready: Option[str | Iterable[str], tuple[str, ...]] = Option(
        (),
        "--assume-ready TYPE...",
        "Existence is enough for this type; repeatable.",
        on="wait status check",
        parse=_types,
        json=_FewTypes | _Short,
    )
    diagnose: Option[bool, bool] = switch(
        "--no-diagnose", "Do not read pods and Events to find causes.", on="wait status daemon"
    )
    logs: Option[bool, bool] = switch(
        "--logs",
        "Show a crashed container's last lines. Logs can hold secrets.",
        not_over_http="logs can hold secrets",
    )

    def __post_init__(self) -> None:
        if self.timeout is not None and self.stable_for and self.stable_for >= self.timeout:
            raise InputError("stable-for must be shorter than the timeout, or the wait could never succeed")
        if self.logs and not self.diagnose:
            raise InputError("logs are part of the diagnosis, which is turned off")

    @cached_property
    def goal(self) -> Goal:
        """An expression is another meaning of ready."""
        return "ready" if isinstance(self.for_, Expression) else self.for_

    @cached_property
    def settle_time(self) -> float:
        """0 where nothing settles."""
        return self.settle if self.for_ == "ready" and self.diagnose and self.timeout != 0 else 0.0

    @cached_property
    def expression(self) -> Expression | None:
        return self.for_ if isinstance(self.for_, Expression) else None


OPTIONS: list[Option[Any, Any]] = [each for each in vars(WaitOptions).values() if isinstance(each, Option)]
