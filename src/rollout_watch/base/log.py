"""Logging through structlog, which is imported only when there is something to say."""

import logging
from collections.abc import Callable, Mapping
from typing import Any

# The command's set-up of structlog, put off until the first message.
before_first_use: list[Callable[[], None]] = []


def warning(message: str, **fields: object) -> None:
    _logger().warning(message, **fields)


def info(message: str, **fields: object) -> None:
    _logger().info(message, **fields)


def _logger() -> Any:
    import structlog

    while before_first_use:
        before_first_use.pop()()
    if structlog.is_configured():
        return structlog.get_logger("rollout_watch")
    # Unconfigured structlog prints to stdout, which is not a library's to use.
    return structlog.wrap_logger(logging.getLogger("rollout_watch"), processors=[_as_record])


def _as_record(_logger: object, _level: str, fields: Mapping[str, Any]) -> str:
    """The usual formats of `logging` show only the message, so the fields follow it."""
    return " ".join([fields["event"], *(f"{k}={v!r}" for k, v in fields.items() if k != "event")])
