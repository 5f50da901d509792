"""The command: arguments, signals and exit codes."""

import gc
import logging
import os
import signal
import sys
from contextlib import suppress
from typing import NoReturn


def run() -> NoReturn:
    # Until a command has its own handler. click would exit with 1, which says that a rollout failed.
    signal.signal(signal.SIGINT, lambda number, _frame: os._exit(128 + number))
    # Imports make nothing worth collecting; `session` turns the collector back on.
    gc.disable()
    # The cache holds no cycles. Frequent collections would only age the objects of each page being read,
    # and so bring on full ones.
    gc.set_threshold(50_000, 20, 20)
    from rollout_watch.base import open_files
    from rollout_watch.cli.commands import main

    open_files.raise_limit()
    # Until a console takes the log over.
    handler = logging.StreamHandler()
    handler.setFormatter(logging.Formatter("warning: %(message)s"))
    logging.getLogger("rollout_watch").addHandler(handler)
    code = 0
    try:
        main(prog_name="rollout-watch")
    except SystemExit as ended:
        code = ended.code if isinstance(ended.code, int) else 0
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with suppress(OSError):
            stream.flush()
    # Everything is closed by now. Freeing each object one by one would only delay the pipeline,
    # and a thread that is stuck on a full stdout must not keep the process alive.
    os._exit(code)
