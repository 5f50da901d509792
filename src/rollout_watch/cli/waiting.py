"""`wait` and `status`."""

import gc
import os
import re
from typing import Any

from rollout_watch.base.errors import InputError
from rollout_watch.cli.ending import EXIT_CODES, STDOUT, Ending
from rollout_watch.output import Renderer, choose_renderer
from rollout_watch.rules import Rules
from rollout_watch.targets import Target, parse_arguments, read_targets


def run_wait(given: dict[str, Any]) -> int:
    renderer = _renderer(given)
    ending = Ending(renderer)
    return ending.run(lambda: _wait(given, renderer, ending))


def _wait(given: dict[str, Any], renderer: Renderer, ending: Ending) -> int:
    from rollout_watch.cli.session import run_session
    from rollout_watch.status.cluster import Cluster
    from rollout_watch.status.options import make_options
    from rollout_watch.waits.wait import Wait

    shared = "namespace all_namespaces timeout for_ stable_for grace strict assume_ready logs"
    options = make_options(
        rules=Rules(*given["rules"]),
        fail_fast=not given["no_fail_fast"],
        diagnose=not given["no_diagnose"],
        **{name: given[name] for name in shared.split()},
    )
    targets = _targets(given)
    # The cache holds no cycles, and a wait makes few others, so frequent collections would be in vain.
    gc.set_threshold(50_000, 20, 20)

    async def wait(engine: Cluster) -> int:
        return EXIT_CODES[(await Wait(engine, targets, options).run()).outcome]

    return run_session(wait, given, renderer, ending)


def _targets(given: dict[str, Any]) -> list[Target]:
    words, paths, selector = given["targets"], given["filename"], given["selector"]
    if not paths:
        return parse_arguments(words, selector=selector, select_all=given["select_all"])
    if words:
        raise InputError(f"{words[0]!r} cannot be combined with -f; each file needs its own -f")
    return read_targets(paths, recursive=given["recursive"], selector=selector)


def _renderer(given: dict[str, Any]) -> Renderer:
    goal = given["for_"].lower()
    passed_on = [(name, given[name]) for name in ("kubeconfig", "context", "as") if given[name]]
    passed_on += [("as-group", group) for group in given["as_group"]]
    return choose_renderer(
        given["output"],
        mode="look" if re.fullmatch(r"[0.]+[a-z]*", given["timeout"]) else "wait",
        is_terminal=os.isatty(STDOUT),
        goal=goal if goal in ("create", "delete") else "ready",
        strict=given["strict"],
        stable_for=given["stable_for"],
        selecting=not given["filename"] and bool(given["selector"] or given["select_all"]),
        kubectl_flags=[f"--{name}={value}" for name, value in passed_on],
    )
