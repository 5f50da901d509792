import pytest

from rollout_watch.base.selector import Selector
from rollout_watch.watch.scope import Scope, plan

WEB = Selector.parse("app=web")
AX, AY, BX = Scope("a", "x"), Scope("a", "y"), Scope("b", "x")
MANY = [Scope("a", f"n{number}") for number in range(17)]


@pytest.mark.parametrize(
    ("needs", "forbidden", "crowded", "streams"),
    [
        ([AX], [], [], [AX]),
        ([AX, AY], [], [], [Scope("a")]),
        ([AX, BX], [], [], [Scope(None, "x")]),
        ([AX, AY, BX], [], [], [Scope()]),
        ([Scope("a", labels=WEB), Scope("b", labels=WEB)], [], [], [Scope(labels=WEB)]),
        ([Scope("a", labels=WEB), AX], [], [], [Scope("a")]),
        ([AX, AY, BX], [(None, None)], [], [Scope("a"), BX]),
        ([AX, AY, BX], [(None, None), ("a", None)], [], [AX, AY, BX]),
        ([Scope("a"), AX], [("a", None)], [], [Scope("a"), AX]),
        ([Scope(None, "x"), Scope(None, "y")], [(None, None)], [], [Scope(None, "x"), Scope(None, "y")]),
        ([AX, AY], [], [("a", None)], [AX, AY]),
        ([Scope("a"), AX], [], [("a", None)], [Scope("a")]),
        (MANY, [], [("a", None)], [Scope("a")]),
        (MANY, [("a", None)], [], MANY),
    ],
)
def test_plan(needs, forbidden, crowded, streams):
    planned = plan(needs, forbidden=set(forbidden), crowded=set(crowded))
    assert set(planned) == set(streams)
    assert sorted(map(repr, needs)) == sorted(repr(need) for served in planned.values() for need in served)
    assert all(stream.covers(need) for stream, served in planned.items() for need in served)
