"""Text from the cluster is shown, and never obeyed by a terminal or a CI system."""

import json
import re

import msgspec
import pytest

from rollout_watch.base.model import Cause
from rollout_watch.output import (
    DaemonRenderer,
    JsonRenderer,
    LineRenderer,
    LiveRenderer,
    TableRenderer,
    TextOptions,
    printable,
)
from tests.output.samples import PULL, result, status, stream, summary
from tests.output.terminal import Terminal

NASTY = "::error::a\x1b]0;t\x07\x9b2J\x7f\r\n::error::b\u2028\u202e##[group]##vso[x][red]\ud800"


def nasty_events():
    fields = {"kind": NASTY, "namespace": NASTY, "message": NASTY, "reason": NASTY, "hint": NASTY}
    fields["causes"] = (Cause(NASTY, NASTY, 1, (NASTY,), NASTY), Cause(NASTY, NASTY, 1))
    blocker = result(NASTY, elapsed=1, **fields)
    ending = summary(message=NASTY, blocking=(blocker,), slowest=(blocker,), notes=(NASTY,))
    return [status(NASTY, **fields), stream("interrupted", NASTY, NASTY)], ending


def test_printable():
    assert printable("naïve 日本 [bold] ## a::b") == "naïve 日本 [bold] ## a::b"
    assert printable("a\x1b[2J\r\n\tb\u202e\n") == "a\\x1b[2J  b\\u202e"
    assert printable("\ufe0f:\u034f:error::a #\ufe0f#[group]") == "\ufe0f: \u034f:error::a # \ufe0f#[group]"
    assert printable(printable(NASTY)) == printable(NASTY)


@pytest.mark.parametrize("color", [False, True])
@pytest.mark.parametrize("make", [DaemonRenderer, LineRenderer, LiveRenderer, TableRenderer])
def test_text_renderers(make, color):
    renderer, (events, ending) = make(TextOptions(color=color)), nasty_events()
    data = renderer.feed(events) + renderer.tick()
    data += (renderer.interject(NASTY) if make is LiveRenderer else b"") + renderer.feed([ending])
    terminal = Terminal()
    terminal.write(data, may_wrap=True)
    assert any("[red]" in line for line in terminal.lines)
    assert [line for line in terminal.lines if re.search(r"^\s*::|##\w*\[", line)] == []
    assert bool(re.search(rb"\x1b\[\d+m", data)) == color


@pytest.mark.parametrize("text", [NASTY, NASTY[:-1], "\x7f", "##[group]", "é"])
def test_json_keeps_the_text_and_escapes_what_is_active(text):
    *lines, rest = JsonRenderer().feed([status("a", message=text), status("b")]).decode().split("\n")
    assert rest == ""
    assert all(line.isprintable() and "##[" not in line for line in lines)
    first, second = map(msgspec.json.decode, lines)
    assert first["message"] == text.replace("\ud800", "\ufffd")
    assert second == json.loads(msgspec.json.encode(status("b")))


def test_json_lines_have_the_documented_shape():
    event = json.loads(JsonRenderer().feed([status("web", causes=(PULL,))]))
    assert (event["v"], event["type"], event["time"]) == (1, "status", "2030-01-02T12:00:00Z")
    assert event["object"]["apiVersion"] == "apps/v1"
    assert event["causes"][0]["examples"] == ["web-1", "web-2"]
