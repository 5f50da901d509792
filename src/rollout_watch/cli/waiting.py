"""`wait` and `status`."""

import gc
import os
from collections.abc import Sequence

from rollout_watch.base.duration import format_duration
from rollout_watch.base.errors import InputError
from rollout_watch.cli.ending import EXIT_CODES, STDOUT, Ending
from rollout_watch.cli.flags import ClusterFlags, Files, Format, OptionParser
from rollout_watch.output import choose_renderer
from rollout_watch.targets import Target, parse_arguments, read_targets
from rollout_watch.waits.options import WaitOptions

# One look has no timeout to lend to a pipe.
_INPUT_PATIENCE = 300.0


def run_wait(
    words: Sequence[str], files: Files, parse: OptionParser, output: Format, cluster: ClusterFlags
) -> int:
    # This renderer only ever shows that the options are bad.
    ending = Ending(choose_renderer(output, mode="look", is_terminal=False))

    def run() -> int:
        from rollout_watch.cli.session import run_session
        from rollout_watch.tracker import ServiceTracker

        options = parse()
        renderer = ending.renderer = choose_renderer(
            output,
            mode="look" if options.timeout == 0 else "wait",
            is_terminal=os.isatty(STDOUT),
            goal=options.goal,
            strict=options.strict,
            stable_for=format_duration(options.stable_for),
            selecting=not files.paths and bool(options.selector or options.select_all),
            kubectl_flags=cluster.for_kubectl(),
        )
        targets = _targets(words, files, options)
        # The cache holds no cycles, and a wait makes few others, so frequent collections would be in vain.
        gc.set_threshold(50_000, 20, 20)

        async def wait(tracker: ServiceTracker) -> int:
            return EXIT_CODES[(await tracker.new_wait(targets, options).run()).outcome]

        return run_session(wait, cluster, output, renderer, ending)

    return ending.run(run)


def _targets(words: Sequence[str], files: Files, options: WaitOptions) -> list[Target]:
    if not files.paths:
        return parse_arguments(words, selector=options.selector, select_all=options.select_all)
    if words:
        raise InputError(f"{words[0]!r} cannot be combined with -f; each file needs its own -f")
    return read_targets(
        files.paths,
        recursive=files.recursive,
        selector=options.selector,
        timeout=_INPUT_PATIENCE if options.timeout == 0 else options.timeout,
        deleting=options.goal == "delete",
    )
