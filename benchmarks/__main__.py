"""Measure rollout-watch beside its peers, and print the results as Markdown."""

import argparse
import sys
import time
from pathlib import Path

from benchmarks import chart, tools
from benchmarks.bench import Bench
from benchmarks.report import machine, targets_markdown
from benchmarks.scenarios import SCENARIOS
from tests.harness import ControlPlane

_FULL_SIZE = 5000
_PEERS = [tool.key for tool in tools.PEERS]


def main() -> None:
    options = _options()
    tools.compile_product()
    sections = []
    with ControlPlane(controllers=False) as cluster:
        bench = Bench(
            cluster, options.size, set(options.peers), options.repeat, options.idle, options.profile
        )
        print(_setting(bench), end="\n\n", flush=True)
        for name in (name for name in SCENARIOS if name in (options.scenarios or SCENARIOS)):
            bench.scenario, started = name, time.monotonic()
            sections.append(SCENARIOS[name](bench))
            print(sections[-1].markdown(), flush=True)
            print(f"({name} took {time.monotonic() - started:.0f} s)", file=sys.stderr)
    if targets := [target for section in sections for target in section.targets]:
        print(targets_markdown(targets))
    if options.chart:
        options.chart.write_text(chart.svg(sections))
        print(f"(wrote {options.chart})", file=sys.stderr)


def _options() -> argparse.Namespace:
    listing = "\n".join(f"  {name:12}{scenario.__doc__}" for name, scenario in SCENARIOS.items())
    parser = argparse.ArgumentParser(
        "python -m benchmarks",
        description=__doc__,
        epilog=f"scenarios:\n{listing}",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    add = parser.add_argument
    add("scenarios", nargs="*", metavar="SCENARIO", help="default: all")
    add("--size", type=int, default=_FULL_SIZE, help="Deployments; other sizes follow (default: %(default)s)")
    add("--peers", type=_peers, default=_PEERS, help=f"'none', or some of {','.join(_PEERS)} (default: all)")
    add("--repeat", type=int, default=5, help="quick runs are the median of this many (default: %(default)s)")
    add("--idle", type=float, default=65, help="seconds to observe the idle daemon (default: %(default)s)")
    add("--profile", type=Path, metavar="FOLDER", help="run ours under cProfile, and save the profiles here")
    add(
        "--chart", type=Path, metavar="FILE", help="write an SVG (a run with no options: docs/benchmarks.svg)"
    )
    options = parser.parse_args()
    if unknown := set(options.scenarios) - set(SCENARIOS):
        parser.error(f"no such scenario: {', '.join(sorted(unknown))}")
    if options.size < 2 or options.repeat < 1 or options.idle <= 0:
        parser.error("--size must be at least 2, and --repeat and --idle positive")
    if sys.platform != "linux":
        parser.error("the measurements need Linux")
    if not sys.argv[1:]:
        options.chart = Path(__file__).parents[1] / "docs" / "benchmarks.svg"
    return options


def _peers(text: str) -> list[str]:
    peers = [] if text == "none" else text.split(",")
    if unknown := set(peers) - set(_PEERS):
        raise argparse.ArgumentTypeError(f"no such peer: {', '.join(sorted(unknown))}")
    return peers


def _setting(bench: Bench) -> str:
    text = f"{machine(bench.cluster)}. Quick runs are the median of {bench.repeat}."
    if bench.size != _FULL_SIZE:
        text += f" The targets are meant for {_FULL_SIZE:,} objects, and this run has {bench.size:,}."
    return text + (" The profiler slows rollout-watch in this run." if bench.profiles else "")


if __name__ == "__main__":
    main()
