"""Behaviour that takes minutes, on a virtual clock."""

import asyncio
import functools
from itertools import pairwise

import pytest

from rollout_watch import AccessDenied, ClusterUnreachable, Rules
from rollout_watch.kube.failures import ApiError, TransportError
from rollout_watch.targets import Target
from rollout_watch.tracker.options import make_options
from rollout_watch.tracker.wait import Wait
from tests.watch import virtual_time
from tests.watch.model_server import ModelServer, engine_on, now

X = ("widgets", "a", "x")


def on_virtual_time(test):
    return functools.wraps(test)(lambda **given: virtual_time.run(test(**given)))


def start_wait(engine, **options):
    options = make_options(rules=Rules(), diagnose=False, **{"timeout": None, **options})
    return asyncio.create_task(Wait(engine, [Target("widgets", "x")], options).run())


def unready_server():
    server = ModelServer()
    server.write(X, ready=False)
    return server


def states(events):
    return [event.state for event in events if event.type == "stream"]


@on_virtual_time
async def test_a_quiet_hour_costs_only_watch_renewals():
    server = unready_server()
    async with engine_on(server) as (engine, events):
        wait = start_wait(engine)
        await asyncio.sleep(3600)
        assert (len(server.seen("list")), len(server.seen("metadata")), states(events)) == (1, 0, ["synced"])
        assert 60 <= len(server.seen("watch")) <= 81
        assert len({query["timeoutSeconds"] for _, query in server.seen("watch")}) > 5
        wait.cancel()


@on_virtual_time
async def test_a_silent_connection_is_noticed_within_90_seconds_and_resumed_without_a_list():
    server = unready_server()
    async with engine_on(server) as (engine, events):
        wait = start_wait(engine)
        await asyncio.sleep(1)
        server.watches[0].silent = True
        server.write(X, ready=True)
        assert (await wait).outcome == "ready"
        assert now() < 90
        assert (len(server.seen("list")), states(events)) == (1, ["synced", "interrupted", "synced"])


@on_virtual_time
async def test_a_timeout_is_not_blamed_on_an_object_whose_stream_went_silent():
    server = unready_server()
    async with engine_on(server) as (engine, _):
        wait = start_wait(engine, timeout=20)
        await asyncio.sleep(1)
        server.watches[0].silent = True
        server.write(X, ready=True)
        assert (await wait).outcome == "ready"


@on_virtual_time
async def test_a_silent_stream_is_no_proof_of_stability():
    server = ModelServer()
    server.write(X, ready=True)
    async with engine_on(server) as (engine, _):
        wait = start_wait(engine, timeout=30, stable_for=5)
        await asyncio.sleep(1)
        server.watches[0].silent = True
        server.write(X, ready=False)
        assert (await wait).counts == {"InProgress": 1}


@on_virtual_time
async def test_a_ready_moment_in_the_replay_of_a_resumed_watch_does_not_pass():
    server = unready_server()
    async with engine_on(server) as (engine, events):
        wait = start_wait(engine, timeout=30)
        await asyncio.sleep(2)
        server.send(TransportError("reset"))
        server.lag = 0.1
        for ready in (True, *[True] * 5, False):
            server.write(X, ready=ready)
        assert (await wait).outcome == "timeout"
        assert "Current" in [event.status for event in events if event.type == "status"]


@on_virtual_time
async def test_retries_back_off_with_jitter_and_follow_the_servers_return_closely():
    server = unready_server()
    async with engine_on(server) as (engine, _):
        wait = start_wait(engine)
        await asyncio.sleep(1)
        server.outage(600)
        server.write(X, ready=True)
        assert (await wait).outcome == "ready"
        assert 601 < now() < 608
        pauses = [
            later[0] - earlier[0] for earlier, later in pairwise(server.requests) if 60 < later[0] < 600
        ]
        assert min(pauses) > 2 and max(pauses) - min(pauses) > 1


@on_virtual_time
async def test_retry_after_is_obeyed():
    server = unready_server()
    async with engine_on(server) as (engine, _):
        wait = start_wait(engine)
        await asyncio.sleep(2)
        server.faults.append(ApiError(429, retry_after=30))
        server.send(TransportError("reset"))
        await asyncio.sleep(29)
        assert len(server.seen("watch")) == 2
        server.write(X, ready=True)
        assert (await wait).outcome == "ready"


@on_virtual_time
async def test_watches_that_end_at_once_are_not_renewed_in_a_tight_loop():
    server = unready_server()
    async with engine_on(server) as (engine, _):
        wait = start_wait(engine)
        for _ in range(6000):
            await asyncio.sleep(0.01)
            server.send(None)
        assert len(server.seen("watch")) < 25
        wait.cancel()


@on_virtual_time
async def test_a_restored_backup_is_noticed_although_its_watch_says_nothing():
    server = unready_server()
    backup = dict(server.objects), server.version
    for _ in range(10):
        server.write(X, ready=False)
    async with engine_on(server) as (engine, _):
        wait = start_wait(engine, timeout=600)
        await asyncio.sleep(1)
        server.outage(20)
        server.restore(*backup)
        await asyncio.sleep(40)
        server.write(X, ready=True)
        assert (await wait).elapsed < 45


@on_virtual_time
async def test_a_cluster_that_never_answered_is_given_up_within_15_seconds():
    server = unready_server()
    server.outage(600)
    async with engine_on(server) as (engine, _):
        waits = [start_wait(engine) for _ in range(50)]
        errors = await asyncio.gather(*waits, return_exceptions=True)
        assert {str(error) for error in errors} == {"cannot reach https://model.invalid: connection refused"}
        assert 3 < now() < 15 and len(server.requests) < 12


@pytest.mark.parametrize(("timeout", "limit"), [(60, 65), (0, 15)])
@on_virtual_time
async def test_a_wait_that_ends_blind_does_not_call_that_a_timeout(timeout, limit):
    server = unready_server()
    async with engine_on(server) as (engine, _):
        await engine.discovery.catalog(max_age=0)
        server.outage(600)
        with pytest.raises(ClusterUnreachable, match="connection refused") as raised:
            await start_wait(engine, timeout=timeout)
        assert timeout < now() < limit
        assert raised.value.report.counts == {"Unknown": 1}


@on_virtual_time
async def test_the_refusals_of_a_starting_server_are_sat_out_but_a_revoked_right_is_not():
    server = unready_server()
    async with engine_on(server) as (engine, events):
        wait = start_wait(engine)
        await asyncio.sleep(2)
        server.faults += [ApiError(403)] * 4
        server.send(TransportError("reset"))
        await asyncio.sleep(30)
        assert not wait.done() and states(events) == ["synced", "interrupted", "synced"]
        assert server.watches
        server.faults += [ApiError(403)] * 100
        server.send(None)
        with pytest.raises(AccessDenied, match="list and watch on widgets"):
            await wait
        assert now() < 60
