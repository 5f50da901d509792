"""When the command's event loop rests, on a virtual clock."""

import socket
from selectors import EVENT_READ

import pytest

from rollout_watch.cli import pacing


class Clock:
    def __init__(self):
        self.now = 100.0

    def monotonic(self):
        return self.now

    def sleep(self, seconds):
        self.now += seconds


@pytest.mark.parametrize(
    ("events", "apart", "has_more", "rest"),
    [(1, 0.01, False, 0), (20, 0.2, False, 0), (20, 0.01, True, 0), (20, 0.01, False, 0.025)],
    ids=["lone", "far-apart", "flood", "trickle"],
)
def test_only_a_trickle_is_held_back(monkeypatch, events, apart, has_more, rest):
    monkeypatch.setattr(pacing, "time", clock := Clock())
    monkeypatch.setattr(pacing.SSLProtocol, "max_size", pacing.SSLProtocol.max_size)
    ours, theirs = socket.socketpair()
    with pacing.PacedSelector() as selector, ours, theirs:
        selector.register(ours, EVENT_READ)
        for _ in range(events):
            clock.sleep(apart)
            selector.note_activity()
        if has_more:
            theirs.send(b"more")
        began = clock.now
        assert len(selector.select(0.001)) == has_more
    assert clock.now - began == pytest.approx(rest)
