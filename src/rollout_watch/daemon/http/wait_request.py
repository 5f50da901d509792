"""The body of `POST /v1/wait`, as targets and options."""

import re
from typing import Annotated

import msgspec
from msgspec import UNSET, Meta, Struct, UnsetType

from rollout_watch.base.errors import InputError
from rollout_watch.daemon.http import limits
from rollout_watch.daemon.survey import Survey
from rollout_watch.status.options import Options, make_options
from rollout_watch.targets import Target, parse_arguments

_PLAIN_GOAL = re.compile(r"ready|create|delete|condition=.*", re.IGNORECASE)
# The library's keywords, and the flags that turn something off.
_SYNONYMS = {"for_": "for", "select_all": "all"}
_OPPOSITES = {"no_fail_fast": "fail_fast", "no_diagnose": "diagnose"}
_NOT_TAKEN = {
    "rules": "the daemon judges by its own --rules",
    "logs": "logs can hold secrets",
    "filename": "name the objects in `targets`",
}

# These are applied to every object or type, on the loop that reads the streams.
_Short = Annotated[str, Meta(max_length=4096)]
_FewTypes = Annotated[list[Annotated[str, Meta(max_length=512)]], Meta(max_length=32)]


class _Body(Struct, forbid_unknown_fields=True, rename=_SYNONYMS):
    targets: list[str] | str
    namespace: str | None = None
    all_namespaces: bool = False
    selector: _Short | None = None
    select_all: bool = False
    timeout: str | float | None = "5m"
    for_: _Short = "ready"
    stable_for: str | float = 0
    grace: str | float | UnsetType | None = UNSET
    fail_fast: bool = True
    strict: bool = False
    assume_ready: _FewTypes | _Short = []
    diagnose: bool = True


def read_wait_request(data: bytes, survey: Survey) -> tuple[list[Target], Options]:
    try:
        body = msgspec.convert(_respell(msgspec.json.decode(data, type=dict[str, object])), _Body)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise InputError(f"the body is not a wait request: {error}") from None
    if not _PLAIN_GOAL.fullmatch(body.for_):
        raise InputError(
            "`for` is ready, create, delete or condition=TYPE[=VALUE]; expressions are not taken"
        )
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
        diagnose=daemon.policy.diagnose and body.diagnose,
    )
    return _targets(body), options


def _targets(body: _Body) -> list[Target]:
    words = body.targets.split() if isinstance(body.targets, str) else body.targets
    count = len(words)
    if words and "/" not in words[0]:
        # `TYPE,TYPE NAME NAME` is every name of every type.
        count = (words[0].count(",") + 1) * max(1, count - 1)
    if count > limits.MOST_TARGETS:
        raise InputError(f"a wait takes at most {limits.MOST_TARGETS} targets")
    return parse_arguments(words, selector=body.selector, select_all=body.select_all)


def _respell(given: dict[str, object]) -> dict[str, object]:
    """`stable_for` may also be written as the flag is, or in camel case."""
    fields: dict[str, object] = {}
    for written, value in given.items():
        name = re.sub(r"(?<=[a-z])(?=[A-Z])|-", "_", written.removeprefix("--")).lower()
        if name in _NOT_TAKEN:
            raise InputError(f"`{name}` is not taken: {_NOT_TAKEN[name]}")
        if name in _OPPOSITES:
            if not isinstance(value, bool):
                raise InputError(f"`{name}` is true or false")
            name, value = _OPPOSITES[name], not value
        name = _SYNONYMS.get(name, name)
        if fields.setdefault(name, value) != value:
            raise InputError(f"`{name}` is given twice, with different values")
    return fields
