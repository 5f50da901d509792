"""What every renderer offers, and which one suits a command and its stdout."""

import os
from collections.abc import Sequence
from typing import Literal, Protocol

from rollout_watch.base.events import Event
from rollout_watch.base.model import Goal
from rollout_watch.output.json_lines import JsonRenderer
from rollout_watch.output.lines import LineRenderer
from rollout_watch.output.live import LiveRenderer, terminal_size
from rollout_watch.output.table import TableRenderer


class Renderer(Protocol):
    """Each method returns the bytes to write next, in UTF-8."""

    # Seconds between calls of `tick`; None for never.
    interval: float | None

    def feed(self, events: Sequence[Event]) -> bytes: ...

    def tick(self) -> bytes: ...

    def interject(self, line: str) -> bytes:
        """A log line, for a terminal that the log shares with this renderer."""

    def close(self) -> bytes:
        """Leave the terminal fit for the shell's prompt."""


def choose_renderer(
    output: Literal["text", "json"],
    *,
    mode: Literal["wait", "look", "daemon"],
    is_terminal: bool,
    goal: Goal = "ready",
    strict: bool = False,
    kubectl_flags: Sequence[str] = (),
    selecting: bool = False,
    stable_for: str = "0",
) -> Renderer:
    """`stable_for` is the option as it was typed."""
    if output == "json":
        return JsonRenderer()
    capable = is_terminal and os.environ.get("TERM") != "dumb"
    color = capable and not os.environ.get("NO_COLOR")
    if mode == "look":
        width = terminal_size()[0] - 1 if capable else None
        return TableRenderer(color=color, goal=goal, strict=strict, kubectl_flags=kubectl_flags, width=width)
    holding = stable_for if stable_for.strip("0.hms") else None
    if mode == "wait" and capable:
        return LiveRenderer(
            color=color,
            goal=goal,
            strict=strict,
            kubectl_flags=kubectl_flags,
            selecting=selecting,
            stable_for=holding,
        )
    return LineRenderer(
        color=color,
        goal=goal,
        strict=strict,
        kubectl_flags=kubectl_flags,
        selecting=selecting,
        stable_for=holding,
        remind=mode == "wait",
    )
