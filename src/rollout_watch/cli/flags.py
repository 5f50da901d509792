"""The options that several commands share."""

from collections.abc import Callable
from typing import Any, TypeAlias

import click

Decorator: TypeAlias = Callable[[Any], Any]


def together(*decorators: Decorator) -> Decorator:
    def apply(command: Any) -> Any:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return apply


def completing(*words: str) -> Callable[[click.Context, click.Parameter, str], list[str]]:
    return lambda _context, _parameter, typed: [word for word in words if word.startswith(typed)]


def output(default: str) -> Decorator:
    choice = click.Choice(["text", "json"])
    return click.option(
        "-o", "--output", type=choice, default=default, show_default=True, help="Output format."
    )


def path_option(*names: str, **settings: Any) -> Decorator:
    """Paths are checked by whoever reads them, whose errors say more."""
    return click.option(*names, type=click.Path(readable=False), **{"metavar": "FILE", **settings})


TYPES = completing("deploy", "sts", "ds", "job", "cronjob", "pod", "svc", "pvc", "ingress", "crd", "ns")

files = together(
    path_option("-f", "--filename", multiple=True, metavar="FILE|DIR|-", help="Manifests; repeatable."),
    click.option("-R", "--recursive", is_flag=True, help="Read the directories of -f recursively."),
)
selector = click.option("-l", "--selector", metavar="SELECTOR", help="Only objects with these labels.")
all_namespaces = click.option("-A", "--all-namespaces", is_flag=True, help="Select in every namespace.")
targets = together(
    click.argument("targets", nargs=-1, shell_complete=TYPES),
    files,
    selector,
    click.option("--all", "select_all", is_flag=True, help="Every object of the given types."),
    click.option("-n", "--namespace", metavar="NAME", help="The namespace; by default the context's."),
    all_namespaces,
)
rules = path_option("--rules", multiple=True, help="Your own rules, which win over ours; repeatable.")
judging = together(
    rules,
    click.option("--strict", is_flag=True, help="An assumed verdict does not count as ready."),
    click.option(
        "--assume-ready", multiple=True, metavar="TYPE", help="Existence is enough for this type; repeatable."
    ),
)
grace = click.option(
    "--grace",
    default="60s",
    show_default=True,
    metavar="DURATION",
    help="How long a crash loop, image pull or config error may last before it fails its workload, or none.",
)
no_diagnose = click.option("--no-diagnose", is_flag=True, help="Do not read pods and Events to find causes.")
diagnosis = together(
    no_diagnose,
    click.option(
        "--logs", is_flag=True, help="Show a crashed container's last lines. Logs can hold secrets."
    ),
)
cluster = together(
    path_option("--kubeconfig", help="By default $KUBECONFIG, ~/.kube/config, or the pod's own account."),
    click.option("--context", metavar="NAME", help="The kubeconfig context to use."),
    click.option("--as", metavar="USER", help="Impersonate this user."),
    click.option("--as-group", multiple=True, metavar="GROUP", help="Impersonate this group; repeatable."),
)
