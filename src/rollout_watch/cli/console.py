"""Writes events and log lines from threads, so that a slow reader never holds up a stream."""

import asyncio
import os
import stat
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import anyio

from rollout_watch import log
from rollout_watch.cli.ending import STDERR, STDOUT, write
from rollout_watch.events import Event
from rollout_watch.output import LiveRenderer, Renderer, printable
from rollout_watch.tracker.bus import Mailbox
from rollout_watch.watch.wakeup import Wakeup, now

# Events that come within this time of the last write share the next one.
_PACE = 0.01
_LOG_BACKLOG = 1000


class Console:
    def __init__(self, renderer: Renderer, *, json_logs: bool) -> None:
        self._renderer = renderer
        self._json_logs = json_logs
        self._shares_terminal = isinstance(renderer, LiveRenderer) and os.isatty(STDERR)
        self._lines: deque[str] = deque(maxlen=_LOG_BACKLOG)
        self._logged = Wakeup()
        self._stdout_turn = anyio.Lock(fast_acquire=True)
        self._finished = False
        self.failure: OSError | None = None
        log.before_first_use.append(self._configure_logs)

    async def run(
        self, mailbox: Mailbox, on_failure: Callable[[], None], on_event: Callable[[Event], None]
    ) -> None:
        """Until the mailbox is closed and all is written.

        `on_failure` hears that stdout is gone, and `on_event` of the last event of each write.
        """

        def fail(error: OSError) -> None:
            self.failure = self.failure or error
            on_failure()

        _on_closed_pipe(lambda: fail(BrokenPipeError()))
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._write_logs, fail)
            async with anyio.create_task_group() as ticking:
                ticking.start_soon(self._tick, fail)
                while events := await mailbox.take():
                    next_write = now() + _PACE
                    on_event(events[-1])
                    await self._show(fail, self._renderer.feed, events)
                    if events[-1].type != "summary":
                        await asyncio.sleep(next_write - now())
                ticking.cancel_scope.cancel()
            await self._show(fail, self._renderer.close)
            self._finished = True
            self._logged.set()

    async def _tick(self, fail: Callable[[OSError], None]) -> None:
        while self._renderer.interval is not None:
            await anyio.sleep(self._renderer.interval)
            # Half a frame must not be followed by other output.
            with anyio.CancelScope(shield=os.isatty(STDOUT)):
                await self._show(fail, self._renderer.tick)

    async def _write_logs(self, fail: Callable[[OSError], None]) -> None:
        while self._lines or not self._finished:
            if not self._lines:
                await self._logged.wait()
            elif self._shares_terminal:
                await self._show(fail, self._renderer.interject, self._lines.popleft())
            else:
                with suppress(OSError):
                    await _write_from_thread(STDERR, f"{self._lines.popleft()}\n".encode())

    async def _show(
        self, fail: Callable[[OSError], None], render: Callable[..., bytes], *given: object
    ) -> None:
        async with self._stdout_turn:
            if self.failure is None and (data := render(*given)):
                try:
                    await _write_from_thread(STDOUT, data)
                except OSError as error:
                    fail(error)

    def _configure_logs(self) -> None:
        import structlog

        processors: list[Any] = [_as_text]
        if self._json_logs:
            stamp = structlog.processors.TimeStamper("iso", key="time")
            processors = [structlog.processors.add_log_level, stamp, structlog.processors.JSONRenderer()]
        structlog.configure(processors=processors, logger_factory=lambda *_: self)

    def info(self, line: str) -> None:
        """With `warning`, this makes the console structlog's logger."""
        self._lines.append(line)
        self._logged.set()

    warning = info


def _as_text(_logger: object, level: str, fields: dict[str, object]) -> str:
    message = fields.pop("event")
    details = "".join(f" {name}={value}" for name, value in fields.items())
    return printable(f"{'note' if level == 'info' else level}: {message}{details}")


async def _write_from_thread(descriptor: int, data: bytes) -> None:
    await anyio.to_thread.run_sync(write, descriptor, data, abandon_on_cancel=True)


def _on_closed_pipe(notify: Callable[[], None]) -> None:
    """Without this, `| head` would be noticed only at the next event, which may never come."""
    loop = asyncio.get_running_loop()

    def closed() -> None:
        loop.remove_reader(STDOUT)
        notify()

    with suppress(OSError, NotImplementedError, ImportError):
        import fcntl

        # The writing end of a pipe turns readable only when the other end is closed.
        write_only = fcntl.fcntl(STDOUT, fcntl.F_GETFL) & os.O_ACCMODE == os.O_WRONLY
        if write_only and stat.S_ISFIFO(os.fstat(STDOUT).st_mode):
            loop.add_reader(STDOUT, closed)
