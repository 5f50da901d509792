"""How the command's log lines look."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from rollout_watch.base import log
from rollout_watch.output import printable


def send_logs_to(write: Callable[[str], None], *, as_json: bool, quiet: bool) -> None:
    def configure() -> None:
        import structlog

        processors: list[Any] = [_as_text]
        if as_json:
            stamp = structlog.processors.TimeStamper("iso", key="time")
            processors = [structlog.processors.add_log_level, stamp, structlog.processors.JSONRenderer()]
        logger = SimpleNamespace(warning=write, info=(lambda _line: None) if quiet else write)
        structlog.configure(processors=processors, logger_factory=lambda *_: logger)

    log.before_first_use.append(configure)


def _as_text(_logger: object, level: str, fields: dict[str, object]) -> str:
    message = fields.pop("event")
    details = "".join(f" {name}={value}" for name, value in fields.items() if value is not None)
    return printable(f"{'note' if level == 'info' else level}: {message}{details}")
