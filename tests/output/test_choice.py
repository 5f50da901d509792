import re

import pytest

from rollout_watch.output import JsonRenderer, LineRenderer, LiveRenderer, TableRenderer, choose_renderer
from tests.output.samples import status, summary


@pytest.mark.parametrize(
    ("output", "mode", "is_terminal", "environment", "expected", "color"),
    [
        ("json", "wait", True, {}, JsonRenderer, False),
        ("text", "wait", True, {}, LiveRenderer, True),
        ("text", "wait", True, {"NO_COLOR": "1"}, LiveRenderer, False),
        ("text", "wait", True, {"TERM": "dumb"}, LineRenderer, False),
        ("text", "wait", False, {}, LineRenderer, False),
        ("text", "daemon", True, {}, LineRenderer, True),
        ("text", "look", True, {}, TableRenderer, True),
        ("text", "look", False, {}, TableRenderer, False),
    ],
)
def test_choice(monkeypatch, output, mode, is_terminal, environment, expected, color):
    for name, value in ({"TERM": "xterm", "NO_COLOR": ""} | environment).items():
        monkeypatch.setenv(name, value)
    renderer = choose_renderer(output, mode=mode, is_terminal=is_terminal)
    assert type(renderer) is expected
    assert (renderer.interval is not None) == (output == "text" and mode == "wait")
    assert bool(re.search(rb"\x1b\[\d+m", renderer.feed([status("web"), summary()]))) == color


@pytest.mark.parametrize(("typed", "explained"), [("0", False), ("0s", False), ("0.5s", True), ("10m", True)])
def test_only_a_real_stable_for_is_mentioned(typed, explained):
    renderer = choose_renderer("text", mode="wait", is_terminal=True, stable_for=typed)
    renderer.feed([status("web", "Current")])
    assert (f"waiting for {typed}".encode() in renderer.tick()) == explained
