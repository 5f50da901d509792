"""--follow-logs, against a model of the kubelet's log files. tests/node/test_logs.py has the real one."""

import asyncio
from collections import defaultdict

import pytest

from rollout_watch import InputError
from rollout_watch.kube.failures import ApiError, TransportError
from tests.diagnosis.support import UNREADY, fleet
from tests.harness.objects import deployment, job
from tests.virtual import CRASH, MANUAL, exited, now, owner_reference, running, stamp, virtual, waiting


class Files:
    """Each pod's runs, as lists of lines with their times."""

    def __init__(self, scene):
        self.runs = defaultdict(lambda: [[]])
        self.ended, self.open, self.most_open, self.breaks = set(), set(), 0, 0
        self._lines = 0
        scene.server.log_stream = self._stream

    def write(self, pod, *lines, at_once=False):
        for line in lines:
            self._lines += not at_once
            self.runs[name(pod)][-1].append((f"{stamp()[:-1]}.{self._lines:09}Z", line))

    def restart(self, pod):
        self.runs[name(pod)].append([])

    async def _stream(self, route):
        runs, query = self.runs[route.name], route.query
        run = runs[-2 if "previous" in query else -1]
        position = max(0, len(run) - int(query.get("tailLines", len(run))))
        self.open.add(route.name)
        self.most_open = max(self.most_open, len(self.open))
        try:
            while True:
                fresh, position = run[position:], len(run)
                since = query.get("sinceTime", "")[:19]
                data = "".join(f"{time} {line}\n" for time, line in fresh if time >= since).encode()
                if self.breaks and fresh:
                    self.breaks -= 1
                    yield data[:-3]
                    raise TransportError("connection reset")
                for start in range(0, len(data), 4000):
                    yield data[start : start + 4000]
                if "follow" not in query or (
                    position == len(run) and (run is not runs[-1] or route.name in self.ended)
                ):
                    return
                await asyncio.sleep(0.5)
        finally:
            self.open.discard(route.name)


def name(pod):
    return pod["metadata"]["name"]


async def follow(scene, obj, **options):
    """The wait, and its log events as they arrive."""
    heard, listening = [], asyncio.Event()

    async def listen():
        async with (await scene.tracker()).events() as events:
            listening.set()
            async for event in events:
                if event.type in ("log", "summary"):
                    heard.append(event)

    scene.listener = asyncio.create_task(listen())
    await listening.wait()
    return await scene.follow(obj, follow_logs=True, **options), heard


def lines(heard):
    return [event.line for event in heard if event.type == "log"]


async def unready(scene, build=deployment, count=1, **options):
    obj = scene.apply(build, image=MANUAL, **options)
    pods = await scene.pods(count)
    for pod in pods:
        scene.report(pod, running())
    return obj, pods


@virtual
async def test_no_line_comes_twice_across_restarts_and_broken_connections(scene):
    files = Files(scene)
    web, (pod,) = await unready(scene)
    files.write(pod, "one", "same")
    files.write(pod, "same", "same", at_once=True)
    files.breaks = 2
    _, heard = await follow(scene, web)
    await asyncio.sleep(20)
    # It crashes and restarts while the server is away.
    scene.server.broken["log"], files.breaks = (TransportError("refused"), 0), 1
    files.write(pod, "panic")
    files.restart(pod)
    files.write(pod, "one")
    scene.report(pod, running(), restarts=1, last=exited(1))
    await asyncio.sleep(20)
    scene.server.broken.clear()
    await asyncio.sleep(60)
    files.write(pod, "panic")
    files.ended.add(name(pod))
    scene.report(pod, waiting("CrashLoopBackOff"), restarts=1, last=exited(1))
    await asyncio.sleep(60)
    assert lines(heard) == ["one", "same", "same", "same", "panic", "one", "panic"]
    assert {(e.object.name, e.pod, e.container) for e in heard} == {("web", name(pod), "app")}
    asked = len(scene.server.seen("log"))
    await asyncio.sleep(600)
    assert len(scene.server.seen("log")) == asked


@pytest.mark.parametrize(("settle", "expected"), [(0, ["starting"]), (10, ["starting", "serving"])])
@virtual
async def test_a_container_is_followed_until_it_has_settled(scene, settle, expected):
    files = Files(scene)
    web, (pod,) = await unready(scene)
    files.write(pod, "starting")
    wait, heard = await follow(scene, web, settle=settle, stable_for=60)
    await asyncio.sleep(2)
    scene.report(pod, running(2), ready=True)
    await asyncio.sleep(2)
    files.write(pod, "serving")
    await asyncio.sleep(20)
    files.write(pod, "routine")
    await wait.ends("ready")
    assert (lines(heard), files.open) == (expected, set())


@virtual
async def test_only_the_newest_revision_is_followed(scene):
    files = Files(scene)
    _, (old,) = await unready(scene)
    web = scene.apply(deployment, image=CRASH)
    (new,) = await scene.pods(1, lambda pod: name(pod) != name(old))
    files.write(old, "old")
    files.write(new, "new")
    wait, heard = await follow(scene, web, grace=5)
    await wait.ends("failed")
    assert lines(heard) == ["new"]


@virtual
async def test_a_pod_that_is_a_target_beside_its_owner_is_heard_once(scene):
    files = Files(scene)
    web, (pod,) = await unready(scene)
    files.write(pod, "once")
    wait, heard = await follow(scene, web, also=[pod], timeout=20)
    await wait.ends("timeout")
    assert lines(heard) == ["once"]


@virtual
async def test_what_a_custom_resource_owns_is_followed(scene):
    files, owner = Files(scene), scene.api.patch_status(scene.apply(fleet), UNREADY)
    _, heard = await follow(scene, owner)
    await asyncio.sleep(10)
    child = deployment("db", scene.namespace, image=MANUAL)
    child["metadata"]["ownerReferences"] = [owner_reference(owner)]
    scene.api.apply(child)
    (pod,) = await scene.pods()
    scene.report(pod, running())
    files.write(pod, "recovering")
    await asyncio.sleep(5)
    assert [(event.object.name, event.line) for event in heard] == [("db", "recovering")]


@virtual
async def test_a_ready_workload_is_not_asked_for_logs(scene):
    await scene.outcome("ready", await scene.healthy(deployment), follow_logs=True)
    assert not scene.server.seen("log")


@pytest.mark.parametrize("ends_first", [True, False])
@pytest.mark.parametrize(("code", "outcome"), [(0, "ready"), (1, "failed")])
@virtual
async def test_a_job_keeps_its_last_lines(scene, ends_first, code, outcome):
    files = Files(scene)
    task, (pod,) = await unready(scene, job, backoffLimit=0)
    files.write(pod, "first")
    if not ends_first:
        wait, heard = await follow(scene, task)
        await asyncio.sleep(5.1)
    files.write(pod, *map(str, range(3000)))
    files.ended.add(name(pod))
    scene.report(pod, exited(code))
    if ends_first:
        wait, heard = await follow(scene, task)
    await wait.ends(outcome)
    await asyncio.sleep(1)
    assert lines(heard) == ["first", *map(str, range(3000))]
    assert heard[-1].type == "summary"


@virtual
async def test_a_few_pods_are_read_at_a_time_and_all_get_their_turn(scene):
    files = Files(scene)
    for number in range(4):
        scene.apply(deployment, f"web{number}", image=MANUAL, replicas=5)
    for pod in await scene.pods(20):
        scene.report(pod, running())
        files.write(pod, "hello")
    _, heard = await follow(scene, "deploy", select_all=True)
    await asyncio.sleep(100)
    assert files.most_open == 5
    assert sorted(event.object.name for event in heard) == sorted([f"web{n}" for n in range(4)] * 3)


@virtual
async def test_a_container_that_is_long_running_starts_with_its_tail(scene):
    files = Files(scene)
    web, (pod,) = await unready(scene)
    scene.report(pod, running(3600))
    files.write(pod, *map(str, range(100)), "x" * 100_000)
    wait, heard = await follow(scene, web, timeout=5, log_lines=3)
    await wait.ends("timeout")
    assert lines(heard) == ["98", "99", "x" * 16_384 + "..."]


@pytest.mark.parametrize(("pause", "loses"), [(0.001, False), (None, True)], ids=["slow", "stalled"])
@virtual
async def test_a_slow_reader_sets_the_pace_and_a_stalled_one_loses_older_lines(scene, pause, loses):
    files, tracker = Files(scene), await scene.tracker()
    task, (pod,) = await unready(scene, job)
    written = [f"{number} {'x' * 10_000}" for number in range(2000)]
    files.write(pod, *written)
    scene.report(pod, exited(0))
    heard = []
    async with tracker.events() as events:
        wait = asyncio.create_task(tracker.wait_all(task, follow_logs=True))
        if pause is None:
            await wait
        while (event := await anext(events)).type != "summary":
            heard.append(event)
            await asyncio.sleep(pause or 0)
        await wait
    skipped = sum(event.count for event in heard if event.type == "skipped")
    assert lines(heard) == written[skipped:]
    assert skipped > 1100 if loses else skipped == 0


@pytest.mark.parametrize(
    ("error", "after", "most"),
    [(ApiError(403, "Forbidden"), 0, 1), (ApiError(500), 0, 12), (TransportError("silence"), 9999, 2)],
)
@virtual
async def test_logs_that_cannot_be_read_change_no_outcome(scene, caplog, error, after, most):
    scene.server.broken["log"] = error, after
    web, _ = await unready(scene)
    began = now()
    await scene.outcome("timeout", web, follow_logs=True, timeout=60)
    assert now() - began < 63
    assert 1 <= len(scene.server.seen("log")) <= most
    assert len([record for record in caplog.records if "logs" in record.message]) == 1


@virtual
async def test_log_lines_sizes_the_tail(scene):
    scene.server.pod_log = lambda route: "x" * 100_000 + f"\nlast of {route.query['tailLines']}\n"
    web = scene.apply(deployment, image=CRASH)
    report = await scene.outcome("timeout", web, logs=True, log_lines=40, timeout=0)
    logs = report.blocking[0].causes[0].logs
    assert logs.endswith("\nlast of 40") and 20_000 < len(logs) <= 40 * 512


@pytest.mark.parametrize(
    "options",
    [{"log_lines": bad} for bad in (0, -1, 1.5, True, "many", 10_001)]
    + [{"follow_logs": True, "diagnose": False}],
)
@virtual
async def test_bad_options_are_refused(scene, options):
    with pytest.raises(InputError, match="log"):
        await (await scene.tracker()).wait_all("deploy/web", **options)
