"""`daemon`."""

import os
from contextlib import suppress
from typing import Any

from rollout_watch.base.errors import InputError
from rollout_watch.base.selector import Selector
from rollout_watch.cli.ending import STDOUT, Ending
from rollout_watch.output import Renderer, choose_renderer
from rollout_watch.rules import Rules
from rollout_watch.targets import check_namespace
from rollout_watch.targets.target import check_type

_DEFAULT_TYPES = ("deployments.apps", "statefulsets.apps", "daemonsets.apps", "jobs.batch")
_DESCRIPTORS = 10_240


def run_daemon(given: dict[str, Any]) -> int:
    renderer = choose_renderer(given["output"], mode="daemon", is_terminal=os.isatty(STDOUT))
    ending = Ending(None)
    return ending.run(lambda: _serve(given, renderer, ending), on_signal=0)


def _serve(given: dict[str, Any], renderer: Renderer, ending: Ending) -> int:
    from rollout_watch.cli.session import run_session
    from rollout_watch.daemon.http.endpoint import make_endpoint
    from rollout_watch.daemon.service import serve
    from rollout_watch.daemon.survey import Brief
    from rollout_watch.status.options import make_options

    if given["namespace"] and given["all_namespaces"]:
        raise InputError("give either -n or -A, not both")
    brief = Brief(
        types=[check_type(name) for name in _split(given["types"])] or list(_DEFAULT_TYPES),
        namespaces=[check_namespace(name) for name in _split(given["namespace"])],
        selector=None if given["selector"] is None else Selector.parse(given["selector"]),
        options=make_options(
            rules=Rules(*given["rules"]),
            all_namespaces=given["all_namespaces"],
            grace=given["grace"],
            diagnose=not given["no_diagnose"],
        ),
    )
    endpoint = make_endpoint(given["listen"], given["token_file"], given["tls_cert"], given["tls_key"])
    if endpoint is not None:
        _allow_many_connections()
    return run_session(lambda engine: serve(engine, brief, endpoint), given, renderer, ending)


def _allow_many_connections() -> None:
    """With the usual 1,024 descriptors, waiting clients would leave none for the streams."""
    with suppress(ImportError, OSError, ValueError):
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = _DESCRIPTORS if hard == resource.RLIM_INFINITY else min(_DESCRIPTORS, hard)
        if 0 <= soft < wanted:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _split(values: tuple[str, ...]) -> list[str]:
    return list(dict.fromkeys(part for value in values for part in value.rstrip(",").split(",")))
