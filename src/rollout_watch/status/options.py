"""The options of a wait, checked once for the command, the library and the daemon."""

from collections.abc import Iterable
from datetime import timedelta
from typing import TypeAlias

from msgspec import Struct

from rollout_watch.base.duration import parse_duration
from rollout_watch.base.errors import InputError
from rollout_watch.base.model import Goal
from rollout_watch.rules import Expression, Rules, parse_expression
from rollout_watch.targets import check_namespace

Duration: TypeAlias = float | str | timedelta

_GOALS: dict[str, Goal] = {"ready": "ready", "create": "create", "delete": "delete"}


class Policy(Struct, frozen=True):
    """What shapes a verdict beyond its rule. Waits with the same policy share their verdicts."""

    expression: Expression | None = None
    grace: float | None = 60.0
    diagnose: bool = True
    logs: bool = False


class Options(Struct, frozen=True):
    namespace: str | None
    all_namespaces: bool
    timeout: float | None
    goal: Goal
    stable_for: float
    fail_fast: bool
    strict: bool
    assume_ready: tuple[str, ...]
    rules: Rules
    policy: Policy


def make_options(
    *,
    rules: Rules,
    namespace: str | None = None,
    all_namespaces: bool = False,
    timeout: Duration | None = "5m",
    for_: str = "ready",
    stable_for: Duration = 0,
    grace: Duration | None = "60s",
    fail_fast: bool = True,
    strict: bool = False,
    assume_ready: str | Iterable[str] = (),
    diagnose: bool = True,
    logs: bool = False,
) -> Options:
    limit = parse_duration(timeout, name="timeout", allow_none=True)
    steady = parse_duration(stable_for, name="stable-for", allow_none=False) or 0.0
    if limit is not None and steady and steady >= limit:
        raise InputError("stable-for must be shorter than the timeout, or the wait could never succeed")
    if logs and not diagnose:
        raise InputError("logs are part of the diagnosis, which is turned off")
    if not isinstance(for_, str):
        raise InputError(f"for_ takes a string such as 'delete', not {type(for_).__name__}")
    goal = _GOALS.get(for_.lower())
    patience = parse_duration(grace, name="grace", allow_none=True)
    if goal in ("create", "delete"):
        policy = Policy(grace=None, diagnose=False)
    else:
        policy = Policy(None if goal else parse_expression(for_), patience, diagnose, logs)
    assumed = [assume_ready] if isinstance(assume_ready, str) else assume_ready
    return Options(
        namespace=None if namespace is None else check_namespace(namespace),
        all_namespaces=all_namespaces,
        timeout=limit,
        goal=goal or "ready",
        stable_for=steady,
        fail_fast=fail_fast,
        strict=strict,
        assume_ready=tuple(name for names in assumed for name in names.split(",")),
        rules=rules,
        policy=policy,
    )
