"""The ways to wait for every Deployment in a namespace."""

import compileall
import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import rollout_watch
from benchmarks.fleet import RELEASE
from tests.harness.binaries import binary
from tests.harness.command import SCRIPT


@dataclass(frozen=True)
class Tool:
    key: str
    label: str
    # Takes a fleet or a replay.
    command: Callable[..., list]
    # It prints a JSON line for each change of an object.
    reports: bool = False
    # A slow tool gets this many times fewer objects.
    handicap: int = 1
    repeats: bool = False


def compile_product() -> None:
    # An installed package has its bytecode; a checkout under PYTHONDONTWRITEBYTECODE would not.
    compileall.compile_dir(Path(rollout_watch.__file__).parent, quiet=1)


def program(name, *args) -> list:
    return [sys.executable, Path(__file__).parent / "programs" / f"{name}.py", *args]


def wait(place, *targets) -> list:
    return [SCRIPT, "wait", *targets, "-n", place.namespace, "-o", "json", "--timeout", "10m"]


def daemon(place, *options) -> list:
    return [SCRIPT, "daemon", "-n", place.namespace, *options]


def kubectl_wait(place, *targets) -> list:
    return [
        binary("kubectl"),
        "wait",
        *targets,
        "-n",
        place.namespace,
        "--for=condition=Available",
        "--timeout=10m",
    ]


def _kubectl_get(place):
    return [binary("kubectl"), "get", "deploy", "-n", place.namespace, "-o", "json"]


def _helm(fleet):
    # At its default of five requests a second, only that limit would be measured.
    unthrottled = ["--qps=1000", "--burst-limit=1000"]
    options = ["--install", "--wait", "--timeout=10m", *unthrottled, "-n", fleet.namespace]
    return [binary("helm"), "upgrade", RELEASE, fleet.chart, *options]


OURS = Tool("ours", "rollout-watch", lambda p: wait(p, "deploy", "--all"), reports=True, repeats=True)
FLOOR = Tool(
    "floor", "bare aiohttp and msgspec", lambda p: program("floor", p.namespace), reports=True, repeats=True
)
KUBECTL_GET = Tool("kubectl-get", "kubectl get -o json", _kubectl_get, repeats=True)
WATCH_LOOP = Tool(
    "watch-loop", "kubernetes-asyncio Watch", lambda p: program("watch_loop", p.namespace), reports=True
)
KR8S = Tool("kr8s", "kr8s wait", lambda p: program("kr8s_wait", p.namespace), handicap=10)
HELM = Tool("helm", "Helm 4 upgrade --wait", _helm, handicap=5)
KUBECTL_WAIT = Tool("kubectl-wait", "kubectl wait", lambda p: kubectl_wait(p, "deploy", "--all"), handicap=50)

PEERS = (FLOOR, KUBECTL_GET, WATCH_LOOP, KR8S, HELM, KUBECTL_WAIT)
