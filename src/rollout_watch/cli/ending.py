"""How a command ends: its exit code, its last words, and one summary whatever happens."""

import os
import select
import signal
from collections.abc import Callable
from contextlib import suppress
from typing import NoReturn

from rollout_watch.base.errors import InputError, RolloutWatchError
from rollout_watch.base.events import Event
from rollout_watch.base.model import Outcome
from rollout_watch.output import Renderer, printable
from rollout_watch.waits.report import make_report, summary_of

STDOUT, STDERR = 1, 2
EXIT_CODES: dict[Outcome, int] = {"ready": 0, "failed": 1, "timeout": 3}
BAD_INPUT = 2
UNOBSERVED = 4
CLOSED_STDOUT = 128 + 13


class Interrupted(BaseException):
    def __init__(self, number: int) -> None:
        self.number = number


class Ending:
    """Runs a command's body. `renderer` is None for commands that have no summary."""

    def __init__(self, renderer: Renderer | None) -> None:
        self.renderer = renderer
        self._last_seq = 0
        self._has_summary = False

    def saw(self, event: Event) -> None:
        self._last_seq = event.seq
        self._has_summary |= event.type == "summary"

    def run(self, body: Callable[[], int], *, on_signal: int | None = None) -> int:
        try:
            raise_on_signals()
            return body()
        except Interrupted as interrupted:
            self._summarise("interrupted", "")
            return 128 + interrupted.number if on_signal is None else on_signal
        except BrokenPipeError:
            return CLOSED_STDOUT
        except RolloutWatchError as error:
            return self._fail(str(error), BAD_INPUT if isinstance(error, InputError) else UNOBSERVED)
        except Exception as error:
            # Python's own exit code, 1, would tell a pipeline that the rollout failed.
            return self._fail(f"internal error, please report it: {error!r}", UNOBSERVED)
        finally:
            _ignore_signals()

    def _fail(self, message: str, code: int) -> int:
        _ignore_signals()
        self._summarise("error", message)
        complain("error", message)
        return code

    def _summarise(self, outcome: Outcome, detail: str) -> None:
        if self.renderer is not None and not self._has_summary:
            summary = summary_of(make_report(outcome, [], elapsed=0.0, detail=detail), self._last_seq + 1)
            with suppress(OSError):
                write(STDOUT, self.renderer.feed([summary]) + self.renderer.close())


def complain(level: str, message: str) -> None:
    with suppress(OSError):
        write(STDERR, f"{level}: {printable(message)}\n".encode())


def print_all(data: bytes) -> None:
    try:
        write(STDOUT, data)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise unwritable(error) from None


def unwritable(error: OSError) -> InputError:
    return InputError(f"cannot write to stdout: {error.strerror}")


def write(descriptor: int, data: bytes) -> None:
    rest = memoryview(data)
    while rest:
        try:
            rest = rest[os.write(descriptor, rest) :]
        except BlockingIOError:
            select.select([], [descriptor], [])


def raise_on_signals() -> None:
    def interrupt(number: int, _frame: object) -> NoReturn:
        _ignore_signals()
        raise Interrupted(number)

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, interrupt)


def _ignore_signals() -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)
