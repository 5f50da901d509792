import json
import re

import pytest

from rollout_watch.output import (
    DaemonRenderer,
    JsonRenderer,
    LineRenderer,
    LiveRenderer,
    TableRenderer,
    choose_renderer,
)
from tests.output.samples import PLAIN, PULL, result, status, stream, summary


@pytest.mark.parametrize(
    ("output", "mode", "is_terminal", "environment", "expected", "color"),
    [
        ("json", "wait", True, {}, JsonRenderer, False),
        ("text", "wait", True, {}, LiveRenderer, True),
        ("text", "wait", True, {"NO_COLOR": "1"}, LiveRenderer, False),
        ("text", "wait", True, {"TERM": "dumb"}, LineRenderer, False),
        ("text", "wait", False, {}, LineRenderer, False),
        ("text", "daemon", True, {}, DaemonRenderer, True),
        ("text", "look", True, {}, TableRenderer, True),
        ("text", "look", False, {}, TableRenderer, False),
    ],
)
def test_choice(monkeypatch, output, mode, is_terminal, environment, expected, color):
    for name, value in ({"TERM": "xterm", "NO_COLOR": ""} | environment).items():
        monkeypatch.setenv(name, value)
    renderer = choose_renderer(output, PLAIN, mode=mode, is_terminal=is_terminal)
    assert type(renderer) is expected
    assert (renderer.interval is not None) == (output == "text" and mode == "wait")
    assert bool(re.search(rb"\x1b\[\d+m", renderer.feed([status("web"), summary()]))) == color


@pytest.mark.parametrize("is_terminal", [False, True])
@pytest.mark.parametrize("mode", ["wait", "look"])
def test_quiet_prints_only_the_ending_which_has_the_causes(monkeypatch, mode, is_terminal):
    monkeypatch.setenv("NO_COLOR", "1")
    renderer = choose_renderer("text", PLAIN, mode=mode, is_terminal=is_terminal, quiet=True)
    assert renderer.feed([status("web", causes=(PULL,)), stream("interrupted")]) + renderer.tick() == b""
    lines = renderer.feed([summary(blocking=(result("web", causes=(PULL,)),))]).decode().splitlines()
    assert (lines[0], lines[3][:25]) == ("✗ Timed out", "    - 2 pods: cannot pull")


def test_problems_are_told_by_each_objects_last_event():
    renderer = choose_renderer("json", PLAIN, mode="look", is_terminal=False, problems=True)
    assert renderer.feed([status("healed"), status("fell", "Current"), stream("synced")]) == b""
    later = [status("healed", "Current", previous="InProgress"), status("fell", "Failed", previous="Current")]
    events = map(json.loads, renderer.feed([*later, summary()]).splitlines())
    assert [each.get("status", each["type"]) for each in events] == ["stream", "Failed", "summary"]
