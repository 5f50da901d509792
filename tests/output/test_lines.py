import re
import time

from rollout_watch.base.events import RolloutEvent, SkippedEvent
from rollout_watch.output import LineRenderer, TableRenderer
from tests.output.samples import CRASH, NOON, PULL, Clock, result, status, stream, summary


def unstamped(data):
    return [re.sub(r"^[-\d :]{8,19} ", "", line) for line in data.decode().splitlines()]


def test_a_stamped_line_for_each_change():
    stamp = time.strftime("%H:%M:%S", time.localtime(NOON.timestamp()))
    assert LineRenderer().feed([stream("synced"), status("web", causes=(PULL,))]).decode().splitlines() == [
        f"{stamp} deployment/web InProgress: 1 of 3 pods updated",
        "           - 2 pods: cannot pull registry.example.com/web:v42 (web-1, web-2)",
    ]


def test_the_daemons_events():
    rollout = RolloutEvent(
        seq=1,
        time=NOON,
        object=status("web").object,
        phase="completed",
        duration=90,
        images=("web:2",),
        message="",
    )
    events = [
        stream("interrupted", "refused"),
        stream("synced"),
        rollout,
        SkippedEvent(seq=1, time=NOON, count=7),
    ]
    assert unstamped(LineRenderer(remind=False).feed(events)) == [
        "watch of deployments.apps in shop interrupted: refused",
        "watch of deployments.apps in shop back in sync",
        "shop/deployment/web rollout completed after 1m30s (web:2)",
        "skipped 7 outdated events to catch up",
    ]


def test_a_short_reminder_every_30_seconds():
    clock = Clock()
    renderer, silent = LineRenderer(clock=clock), LineRenderer(clock=clock, remind=False)
    renderer.feed(
        [*(status(f"w{n}") for n in range(50)), status("web", causes=(PULL,)), status("ok", "Current")]
    )
    clock.now += 29
    assert renderer.tick() == b""
    clock.now += 1
    assert unstamped(renderer.tick()) == [
        "still waiting after 30s: 1 of 52 ready",
        "deployment/web InProgress: 2 pods: cannot pull registry.example.com/web:v42",
        "deployment/w0 InProgress: 1 of 3 pods updated",
        "deployment/w1 InProgress: 1 of 3 pods updated",
        "and 48 more",
    ]
    assert renderer.tick() == silent.tick() == b""
    clock.now += 30
    assert b"after 1m:" in renderer.tick()


def test_a_table_of_every_object_when_the_summary_arrives():
    renderer = TableRenderer()
    kruise = status("db", "Current", kind="StatefulSet", api_version="apps.kruise.io/v1beta1", assumed=True)
    assert (
        renderer.feed(
            [status("api"), kruise, status("api", "Failed", previous="InProgress", causes=(CRASH,))]
        )
        == b""
    )
    assert renderer.feed(
        [summary("failed", "1 failed", blocking=(result("api", "Failed", causes=(CRASH,)),))]
    ).decode().splitlines() == [
        "NAME                           STATUS       MESSAGE",
        "deployment/api                 Failed       1 of 3 pods updated",
        "  - 40 pods: container app keeps crashing with exit code 1 (api-1, ...)",
        "    | starting",
        "    | panic: no db",
        "statefulset.apps.kruise.io/db  Current      3 of 3 pods updated (assumed)",
        "",
        "✗ 1 failed",
        "",
        "  ✗ deployment/api Failed: 1 of 3 pods updated",
        "    $ kubectl logs pod/api-1 -c app -n shop",
    ]


def test_saved_objects_that_share_a_name_each_get_a_row():
    text = TableRenderer().feed([status("web", "Failed"), status("web", "Current"), summary()])
    assert text.count(b"deployment/web") == 2


def test_the_reminder_of_an_empty_selection():
    clock = Clock()
    renderer = LineRenderer(clock=clock, selecting=True)
    clock.now += 30
    assert unstamped(renderer.tick()) == ["still waiting after 30s: nothing seen yet"]
    renderer.feed([stream("synced")])
    clock.now += 30
    assert unstamped(renderer.tick()) == ["still waiting after 1m: nothing matches yet"]


def test_stable_for_is_explained_once_and_in_each_reminder():
    clock = Clock()
    renderer = LineRenderer(clock=clock, stable_for="1m")
    renderer.feed([status("web", "Current")])
    clock.now += 1
    assert unstamped(renderer.tick()) == ["all ready for 1s; waiting for 1m without a break"]
    assert renderer.tick() == b""
    clock.now += 29
    assert unstamped(renderer.tick()) == [
        "still waiting after 30s: all ready for 30s; waiting for 1m without a break"
    ]


def test_a_wait_shows_logs_once():
    events = [status("api", causes=(CRASH,)), summary(blocking=(result("api", causes=(CRASH,)),))]
    assert LineRenderer().feed(events).count(b"panic: no db") == 1
