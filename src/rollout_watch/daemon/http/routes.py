"""What the daemon answers over HTTP."""

import anyio
from aiohttp import web
from prometheus_client import generate_latest

from rollout_watch.base.errors import ClusterError
from rollout_watch.base.model import Report
from rollout_watch.daemon.http import limits
from rollout_watch.daemon.http.metrics import Metrics
from rollout_watch.daemon.http.query import read_switch
from rollout_watch.daemon.http.readers import Readers
from rollout_watch.daemon.http.wait_request import read_wait_request
from rollout_watch.output import JsonRenderer
from rollout_watch.tracker import ServiceTracker, StandingObservation, Wait
from rollout_watch.waits.report import summary_of


class Routes:
    def __init__(self, tracker: ServiceTracker, observation: StandingObservation) -> None:
        self._tracker, self._observation = tracker, observation
        self._waits: set[Wait] = set()
        self._seats = limits.Seats(limits.MOST_WAITS, "waits")
        self._readers = Readers(tracker, observation)
        self._metrics = Metrics(tracker, observation, self._seats, self._readers.seats)
        self._json = JsonRenderer()
        tracker.bus.listeners.append(self._metrics.record)

    def table(self) -> list[web.RouteDef]:
        return [
            web.get("/healthz", self._health),
            web.get("/readyz", self._readiness),
            web.get("/metrics", self._expose_metrics),
            web.get("/v1/objects", self._readers.objects, allow_head=False),
            web.get("/v1/events", self._readers.events, allow_head=False),
            web.post("/v1/wait", self._wait),
        ]

    def stop(self) -> None:
        self._seats.close()
        for wait in self._waits:
            wait.interrupt()
        self._readers.stop()

    async def _health(self, _request: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def _readiness(self, _request: web.Request) -> web.Response:
        # Open to all, so it names nothing; the stream events do.
        if self._seats.closed or not self._observation.in_sync:
            return web.Response(status=503, text="not in sync\n")
        return web.Response(text="ok\n")

    async def _expose_metrics(self, _request: web.Request) -> web.Response:
        headers = {"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}
        return web.Response(body=generate_latest(self._metrics.registry), headers=headers)

    async def _wait(self, request: web.Request) -> web.Response:
        may_fail = read_switch(request, "fail")
        # The seat comes first, so that the bodies on their way are limited too.
        with self._seats.take():
            targets, options = read_wait_request(await _read_body(request), self._observation.options)
            self._seats.check_open()
            report = await self._run(self._tracker.new_wait(targets, options, self._observation))
        return web.Response(
            status=424 if may_fail and report.outcome != "ready" else 200,
            body=self._json.feed([summary_of(report, 1)]),
            content_type="application/json",
        )

    async def _run(self, wait: Wait) -> Report:
        self._waits.add(wait)
        try:
            return await wait.run()
        except ClusterError as error:
            if error.report is None:
                raise
            return error.report
        finally:
            self._waits.discard(wait)


async def _read_body(request: web.Request) -> bytes:
    with anyio.move_on_after(limits.BODY_PATIENCE):
        return await request.read()
    raise web.HTTPRequestTimeout(text="the body did not arrive in time")
