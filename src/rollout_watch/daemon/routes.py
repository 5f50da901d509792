"""What the daemon answers over HTTP."""

from collections.abc import Callable
from contextlib import suppress

import anyio
import msgspec
from aiohttp import web
from anyio.lowlevel import checkpoint
from prometheus_client import generate_latest

from rollout_watch.daemon.ledger import Ledger
from rollout_watch.daemon.metrics import Metrics
from rollout_watch.daemon.survey import Survey
from rollout_watch.daemon.wait_request import read_wait_request
from rollout_watch.errors import ClusterError, InputError
from rollout_watch.events import Event, RolloutEvent, StatusEvent
from rollout_watch.model import Status
from rollout_watch.output import JsonRenderer
from rollout_watch.tracker.bus import Mailbox
from rollout_watch.tracker.engine import Engine
from rollout_watch.tracker.report import summary_of
from rollout_watch.tracker.wait import Wait

MOST_WAITS = 1000
MOST_READERS = 100
_BODY_PATIENCE = 10.0
_HEARTBEAT = 15.0
_EVENTS_PER_WRITE = 500


class Routes:
    def __init__(self, engine: Engine, survey: Survey) -> None:
        self._engine, self._survey = engine, survey
        self._waits: set[Wait] = set()
        self._mailboxes: set[Mailbox] = set()
        self._stopping = False
        self._ledger = Ledger(survey)
        self._metrics = Metrics(engine.pool, survey, self._ledger, lambda: len(self._waits))
        self._json = JsonRenderer()
        engine.bus.listeners += [self._ledger.record, self._metrics.record]

    def table(self) -> list[web.RouteDef]:
        return [
            web.get("/healthz", self._health),
            web.get("/readyz", self._readiness),
            web.get("/metrics", self._expose_metrics),
            web.get("/v1/objects", self._objects),
            web.get("/v1/events", self._events, allow_head=False),
            web.post("/v1/wait", self._wait),
        ]

    def stop(self) -> None:
        self._stopping = True
        for wait in self._waits:
            wait.interrupt()
        for mailbox in self._mailboxes:
            mailbox.close()

    async def _health(self, _request: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def _readiness(self, _request: web.Request) -> web.Response:
        # Open to all, so it names nothing; the stream events do.
        if self._stopping or not self._survey.in_sync:
            return web.Response(status=503, text="not in sync\n")
        return web.Response(text="ok\n")

    async def _expose_metrics(self, _request: web.Request) -> web.Response:
        headers = {"Content-Type": "text/plain; version=0.0.4; charset=utf-8"}
        return web.Response(body=generate_latest(self._metrics.registry), headers=headers)

    async def _objects(self, request: web.Request) -> web.Response:
        items = list(filter(_filter(request, "namespace", "kind", "status"), self._ledger.objects.values()))
        headers = {"Rollout-Watch-Synced": "true" if self._survey.in_sync else "false"}
        return web.Response(
            body=msgspec.json.encode({"items": items}), content_type="application/json", headers=headers
        )

    async def _events(self, request: web.Request) -> web.StreamResponse:
        wanted = _filter(request, "namespace", "kind")
        self._admit(len(self._mailboxes), MOST_READERS, "event streams")
        is_sse = "text/event-stream" in request.headers.get("Accept", "")
        response = web.StreamResponse(headers={"Cache-Control": "no-store"})
        response.content_type = "text/event-stream" if is_sse else "application/x-ndjson"
        # No await lies between the snapshot and the subscription, so neither does an event.
        with self._engine.bus.mailbox(self._ledger.snapshot()) as mailbox, suppress(ConnectionError):
            self._mailboxes.add(mailbox)
            try:
                await response.prepare(request)
                await self._relay(mailbox, wanted, response, is_sse)
            finally:
                self._mailboxes.discard(mailbox)
        return response

    async def _relay(
        self, mailbox: Mailbox, wanted: Callable[[Event], bool], response: web.StreamResponse, is_sse: bool
    ) -> None:
        while True:
            with anyio.move_on_after(_HEARTBEAT if is_sse else None) as quiet:
                events = await mailbox.take()
            if quiet.cancelled_caught:
                await response.write(b":\n\n")
                continue
            if not events:
                return
            events = list(filter(wanted, events))
            for start in range(0, len(events), _EVENTS_PER_WRITE):
                lines = self._json.feed(events[start : start + _EVENTS_PER_WRITE])
                await response.write(
                    b"".join(b"data: %b\n\n" % line for line in lines.splitlines()) if is_sse else lines
                )
                await checkpoint()

    async def _wait(self, request: web.Request) -> web.Response:
        _check_parameters(request, "fail")
        with anyio.move_on_after(_BODY_PATIENCE) as slow:
            body = await request.read()
        if slow.cancelled_caught:
            raise web.HTTPRequestTimeout(text="the body did not arrive in time")
        targets, options = read_wait_request(body, self._survey)
        self._admit(len(self._waits), MOST_WAITS, "waits")
        wait = Wait(self._engine, targets, options, self._survey)
        self._waits.add(wait)
        try:
            report = await wait.run()
        except ClusterError as error:
            if error.report is None:
                raise
            report = error.report
        finally:
            self._waits.discard(wait)
        status = 424 if "fail" in request.query and report.outcome != "ready" else 200
        return web.Response(
            status=status, body=self._json.feed([summary_of(report, 1)]), content_type="application/json"
        )

    def _admit(self, open_now: int, limit: int, what: str) -> None:
        if self._stopping:
            raise web.HTTPServiceUnavailable(text="the daemon is stopping")
        if open_now >= limit:
            raise web.HTTPTooManyRequests(
                text=f"{limit} {what} are open already", headers={"Retry-After": "5"}
            )


def _check_parameters(request: web.Request, *known: str) -> None:
    for name in request.query:
        if name not in known:
            raise InputError(f"unknown parameter {name!r}; this route takes {', '.join(known)}")


def _filter(request: web.Request, *known: str) -> Callable[[Event], bool]:
    """A parameter may be repeated, or list its values with commas."""
    _check_parameters(request, *known)
    namespaces, kinds, statuses = (
        {part.lower() for value in request.query.getall(name, ()) for part in value.split(",")}
        for name in ("namespace", "kind", "status")
    )
    if unknown := statuses - {status.lower() for status in Status}:
        raise InputError(f"{min(unknown)!r} is not a status; they are {', '.join(Status)}")

    def wanted(event: Event) -> bool:
        if not isinstance(event, StatusEvent | RolloutEvent):
            return True
        return (
            (not namespaces or event.object.namespace in namespaces)
            and (not kinds or event.object.kind.lower() in kinds)
            and (not statuses or (isinstance(event, StatusEvent) and event.status.lower() in statuses))
        )

    return wanted
