"""Judge good and bad releases with rollout-watch, kubectl and Helm, and print the results as Markdown."""

import argparse
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor

from benchmarks.gauntlet import tables
from benchmarks.gauntlet.trial import TIMEOUT, Trial
from benchmarks.report import machine
from benchmarks.tools import compile_product
from tests.harness import until
from tests.node.cluster import VARIABLE, NodeCluster
from tests.node.releases import RELEASES

# Between releases, so that one's start does not slow the next.
_PAUSE = 2
# The previous versions are no longer new when they are replaced.
_PREVIOUS_AGE = 15


def main() -> None:
    parser = argparse.ArgumentParser("make gauntlet", description=__doc__)
    parser.add_argument("releases", nargs="*", metavar="RELEASE", help=f"default: {', '.join(RELEASES)}")
    parser.add_argument("--transcripts", action="store_true", help="print each tool's output to stderr")
    options = parser.parse_args()
    if unknown := set(options.releases) - set(RELEASES):
        parser.error(f"no such release: {', '.join(sorted(unknown))}")
    if VARIABLE not in os.environ:
        parser.error("this needs the real node, which `make gauntlet` starts")
    compile_product()
    cluster = NodeCluster.attach()
    trials = [Trial(cluster, RELEASES[name]) for name in options.releases or RELEASES]
    # The good ones are timed to the second, so they go before crash loops keep the node busy.
    trials.sort(key=lambda trial: trial.release.cause is not None)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(Trial.install_previous, trials))
    time.sleep(_PREVIOUS_AGE)

    with ThreadPoolExecutor(len(trials)) as pool:
        runs = []
        for trial in trials:
            runs.append(pool.submit(run, trial, options.transcripts))
            # A starved kubelet reports crashes late, so on a busy machine the releases spread out.
            until(
                lambda t=trial: t.is_under_way() or runs[-1].done(),
                timeout=TIMEOUT * 2,
                what="a release to start",
            )
            time.sleep(_PAUSE)
    results = [each.result() for each in runs]
    print(f"{machine(cluster)}. Every timeout is {TIMEOUT} s.\n\n{tables.markdown(results)}")


def run(trial, transcripts):
    answers = trial.run()
    print(f"({trial.release.name} is judged)", file=sys.stderr)
    for tool, answer in answers.items() if transcripts else ():
        print(f"--- {trial.release.name}, {tool}: exit {answer.code}\n{answer.output}", file=sys.stderr)
    return trial.release, answers


if __name__ == "__main__":
    main()
