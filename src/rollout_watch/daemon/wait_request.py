"""The body of `POST /v1/wait`, as targets and options."""

import re

import msgspec
from msgspec import UNSET, Struct, UnsetType

from rollout_watch.daemon.survey import Survey
from rollout_watch.errors import InputError
from rollout_watch.targets import Target, parse_arguments
from rollout_watch.tracker.options import Options, make_options

MOST_TARGETS = 10_000
_PLAIN_GOAL = re.compile(r"ready|create|delete|condition=.*", re.IGNORECASE)


class _Body(Struct, forbid_unknown_fields=True, rename={"for_": "for", "select_all": "all"}):
    targets: list[str]
    namespace: str | None = None
    all_namespaces: bool = False
    selector: str | None = None
    select_all: bool = False
    timeout: str | float = "5m"
    for_: str = "ready"
    stable_for: str | float = 0
    grace: str | float | UnsetType = UNSET
    fail_fast: bool = True
    strict: bool = False
    assume_ready: list[str] | str = []


def read_wait_request(data: bytes, survey: Survey) -> tuple[list[Target], Options]:
    try:
        fields = msgspec.json.decode(data, type=dict[str, object])
        body = msgspec.convert({_snake_case(name): value for name, value in fields.items()}, _Body)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"the body is not a wait request: {error}") from None
    if not _PLAIN_GOAL.fullmatch(body.for_):
        raise InputError(
            "`for` is ready, create, delete or condition=TYPE[=VALUE]; expressions are not taken"
        )
    if len(body.targets) > MOST_TARGETS:
        raise InputError(f"a wait takes at most {MOST_TARGETS} targets")
    daemon = survey.options
    only_namespace = survey.namespaces[0] if len(survey.namespaces) == 1 else None
    options = make_options(
        rules=daemon.rules,
        namespace=only_namespace if body.namespace is None else body.namespace,
        all_namespaces=body.all_namespaces,
        timeout=body.timeout,
        for_=body.for_,
        stable_for=body.stable_for,
        grace=daemon.policy.grace if body.grace is UNSET else body.grace,
        fail_fast=body.fail_fast,
        strict=body.strict,
        assume_ready=body.assume_ready,
        diagnose=daemon.policy.diagnose,
    )
    return parse_arguments(body.targets, selector=body.selector, select_all=body.select_all), options


def _snake_case(name: str) -> str:
    """`stable_for` may also be written as the flag is, or in camel case."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", name).lower()
