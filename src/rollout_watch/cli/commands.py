"""The commands and their help. What they do is imported only when one runs."""

import sys
from typing import Any

import click

from rollout_watch.cli import flags
from rollout_watch.cli.kubectl_flags import KubectlLike

_EXIT_CODES = """
\b
Exit codes:
  0  all ready           3  not ready in time
  1  an object failed    4  the cluster could not be observed
  2  bad usage or input  130, 141, 143  interrupted
"""


@click.group(
    cls=KubectlLike,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog=_EXIT_CODES,
)
@click.version_option(package_name="rollout-watch")
def main() -> None:
    """Is what you deployed to Kubernetes ready? And if not, why?

    \b
    Examples:
      rollout-watch wait deploy/web
      kubectl apply -f app.yaml -o json | rollout-watch wait -f -
      rollout-watch status deploy,sts -l app=shop
      rollout-watch daemon -A --listen 127.0.0.1:9464

    \b
    Shell completion (also zsh_source and fish_source):
      eval "$(_ROLLOUT_WATCH_COMPLETE=bash_source rollout-watch)"
    """


@main.command(epilog=_EXIT_CODES)
@flags.targets
@click.option(
    "--timeout", default="5m", show_default=True, metavar="DURATION", help="0 looks once; none has no limit."
)
@click.option(
    "--for",
    "for_",
    default="ready",
    show_default=True,
    metavar="GOAL",
    shell_complete=flags.completing("ready", "create", "delete", "condition=", "jsonpath=", "cel="),
    help="ready, create, delete, condition=TYPE[=VALUE], jsonpath={PATH}[=VALUE], cel=EXPR.",
)
@click.option(
    "--stable-for", default="0s", metavar="DURATION", help="The whole set must stay ready this long."
)
@flags.grace
@click.option("--no-fail-fast", is_flag=True, help="Let the others settle after one has failed.")
@flags.judging
@flags.diagnosis
@flags.output("text")
@flags.cluster
def wait(**given: Any) -> None:
    """Wait until all are ready, one fails, or time runs out.

    TARGETS are written as for kubectl.

    \b
    Examples:
      rollout-watch wait deploy/web ds/agent
      rollout-watch wait deploy,sts -l app=shop --timeout 10m
      rollout-watch wait -f manifests/ -R --stable-for 30s -o json
      helm get manifest shop | rollout-watch wait -f -
      rollout-watch wait job/migrate --for delete
    """
    from rollout_watch.cli.waiting import run_wait

    sys.exit(run_wait(given))


@main.command(epilog=_EXIT_CODES)
@flags.targets
@flags.judging
@flags.diagnosis
@flags.output("text")
@flags.cluster
def status(**given: Any) -> None:
    """Look once, without waiting.

    \b
    Examples:
      rollout-watch status deploy/web
      rollout-watch status deploy,sts,ds --all -A
    """
    from rollout_watch.cli.waiting import run_wait

    once = {"timeout": "0", "for_": "ready", "stable_for": "0", "grace": "none", "no_fail_fast": False}
    sys.exit(run_wait(given | once))


@main.command(context_settings={"auto_envvar_prefix": "ROLLOUT_WATCH"})
@click.argument(
    "types", nargs=-1, metavar="[TYPE]...", envvar="ROLLOUT_WATCH_TYPES", shell_complete=flags.TYPES
)
@click.option(
    "-n", "--namespace", multiple=True, metavar="NAME", help="Repeatable; by default the context's."
)
@flags.all_namespaces
@flags.selector
@flags.rules
@flags.grace
@flags.no_diagnose
@click.option("--listen", metavar="HOST:PORT", help="Serve health, metrics and /v1 here.")
@flags.path_option("--token-file", help="The bearer token for /v1; needed off loopback.")
@flags.path_option("--tls-cert", help="Serve HTTPS with this certificate.")
@flags.path_option("--tls-key", help="The key of --tls-cert.")
@flags.output("json")
@flags.cluster
def daemon(**given: Any) -> None:
    """Report on every object of some types, until stopped.

    By default the types are Deployments, StatefulSets, DaemonSets and Jobs. Each option can also be
    a variable, such as ROLLOUT_WATCH_LISTEN. SIGTERM stops it with exit code 0.

    \b
    Examples:
      rollout-watch daemon -n shop -n billing
      rollout-watch daemon deploy certificates.cert-manager.io -A --listen 127.0.0.1:9464
    """
    from rollout_watch.cli.serving import run_daemon

    sys.exit(run_daemon(given))


@main.command(epilog=_EXIT_CODES)
@flags.files
@flags.judging
@flags.output("text")
def check(**given: Any) -> None:
    """Judge saved objects, with no cluster.

    \b
    Examples:
      kubectl get deploy,certificates -o yaml | rollout-watch check -f -
      rollout-watch check -f widget.yaml --rules my-rules.yaml
    """
    from rollout_watch.cli.checking import run_check

    sys.exit(run_check(given))


@main.command()
@flags.rules
@flags.output("text")
def rules(**given: Any) -> None:
    """List the rules in force.

    \b
    Examples:
      rollout-watch rules | grep kruise
      rollout-watch rules --rules my-rules.yaml -o json
    """
    from rollout_watch.cli.listing import run_rules

    sys.exit(run_rules(given))
