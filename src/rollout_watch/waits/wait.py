"""One wait: from its targets to the moment at which it can truthfully end."""

import math
from collections.abc import Sequence

import anyio

from rollout_watch.base import log
from rollout_watch.base.clock import Wakeup, now
from rollout_watch.base.duration import format_duration
from rollout_watch.base.errors import AccessDenied, RolloutWatchError
from rollout_watch.base.model import Outcome, Report
from rollout_watch.kube.discovery import cluster_error
from rollout_watch.status.cluster import Cluster
from rollout_watch.status.options import Options
from rollout_watch.targets import Target
from rollout_watch.waits.observation import JUST_NOW, Observation
from rollout_watch.waits.queries import Boundary
from rollout_watch.waits.report import make_report, summary_of

# Past its timeout, a wait takes up to this long to make sure of its answer, and again to explain it.
_OVERTIME = 3.0
# One look waits this long for a broken stream, and this long for a slow one.
_LOOK_PATIENCE = 10.0
_LOOK_LIMIT = 120.0
_MOST_NOTES = 20


class Wait:
    """A wait within a `boundary` is somebody else's business: it publishes no events."""

    def __init__(
        self, engine: Cluster, targets: Sequence[Target], options: Options, boundary: Boundary | None = None
    ) -> None:
        self._engine = engine
        self._options = options
        self._audible = boundary is None
        self._wakeup = Wakeup()
        self._roster = Observation(engine, targets, options, boundary, self._wakeup.set, self._note)
        self._started_at = now()
        self._deadline = self._started_at + (math.inf if options.timeout is None else options.timeout)
        self._last_moment = self._deadline + (_LOOK_LIMIT if options.timeout == 0 else _OVERTIME)
        self._look_again_at = math.inf
        self._scope = anyio.CancelScope()
        self._said_nothing_matches = False
        self._notes: dict[str, None] = {}

    def interrupt(self) -> None:
        self._scope.cancel()

    async def run(self) -> Report:
        """An error carries the report too."""
        outcome: Outcome = "interrupted"
        error: RolloutWatchError | None = None
        self._engine.on_stop.add(self.interrupt)
        try:
            with self._scope:
                outcome = await self._follow()
            self._engine.check_running()
        except RolloutWatchError as raised:
            outcome, error = "error", raised
            raise
        finally:
            report = self._report(outcome, error)
            if error is not None:
                error.report = report
            self._engine.on_stop.discard(self.interrupt)
            self._roster.close()
            if self._audible:
                self._engine.bus.publish(summary_of(report, self._engine.bus.next_seq()))
        return report

    async def _follow(self) -> Outcome:
        self._engine.check_running()
        await self._discover()
        explained = False
        while True:
            self._roster.enrol()
            outcome = self._outcome()
            if outcome is None:
                explained = explained and now() >= self._deadline
                self._say_if_nothing_matches()
                await self._wakeup.wait(self._look_again_at)
            elif outcome == "ready" or explained:
                return outcome
            else:
                await self._roster.explain(self._wakeup, until=now() + _OVERTIME)
                explained = True

    async def _discover(self) -> None:
        discovery = self._engine.discovery
        for deadline in sorted([self._deadline + _LOOK_PATIENCE, self._last_moment]):
            with anyio.CancelScope(deadline=deadline):
                return await self._roster.discover()
            if discovery.last_failure is not None or now() >= self._last_moment:
                break
        raise cluster_error(self._engine.connection.server, discovery.last_failure)

    def _outcome(self) -> Outcome | None:
        roster, moment = self._roster, now()
        if refused := next((stream for stream in roster.streams() if stream.state == "forbidden"), None):
            raise AccessDenied(f"forbidden: {refused.message}")
        self._look_again_at = self._deadline
        if roster.all_met() and self._has_held(moment):
            return "ready"
        if roster.has_failed(fail_fast=self._options.fail_fast or moment >= self._deadline):
            return "failed"
        return None if moment < self._deadline else self._outcome_in_overtime(moment)

    def _outcome_in_overtime(self, moment: float) -> Outcome | None:
        """A timeout invites a rollback, so it is given only for a cluster that can be seen."""
        roster, engine = self._roster, self._engine
        streams, recently = roster.streams(), self._deadline - JUST_NOW
        failure = roster.why_blind()
        could_time_out = failure is None and not self._is_confirming(moment)
        if roster.is_fresh(recently) and could_time_out:
            return "timeout"
        broken_since = [stream.state_since for stream in streams if stream.state == "interrupted"]
        broken_since += [self._deadline] if failure else []
        patience = max(min(broken_since, default=math.inf), self._deadline) + _LOOK_PATIENCE
        self._look_again_at = min(self._last_moment, patience)
        if moment < self._look_again_at:
            return None
        # The proof may just be a long read.
        if could_time_out and roster.in_sync() and engine.pool.reader.answered_at >= recently:
            return "timeout"
        failure = next((stream.failure for stream in streams if stream.failure), failure)
        raise cluster_error(engine.connection.server, failure)

    def _has_held(self, moment: float) -> bool:
        """Whether the goal has been met for long enough, and by all objects at once."""
        if not self._options.stable_for:
            return self._roster.met_together()
        stable_at = self._roster.met_since() + self._options.stable_for
        if moment < stable_at:
            self._look_again_at = min(self._look_again_at, stable_at)
        return moment >= stable_at and self._roster.is_fresh(stable_at)

    def _is_confirming(self, moment: float) -> bool:
        return self._roster.all_met() and moment >= self._roster.met_since() + self._options.stable_for

    def _report(self, outcome: Outcome, error: RolloutWatchError | None) -> Report:
        options = self._options
        detail = str(error or "")
        if outcome == "timeout" and self._roster.all_met():
            detail = f"but not yet for {format_duration(options.stable_for)}"
        return make_report(
            outcome,
            self._roster.results(self._started_at),
            elapsed=now() - self._started_at,
            goal=options.goal,
            waited=options.timeout != 0,
            detail=detail,
            notes=list(self._notes),
        )

    def _note(self, note: str) -> None:
        if note not in self._notes and len(self._notes) < _MOST_NOTES:
            self._notes[note] = None
            if self._audible:
                log.info(note)

    def _say_if_nothing_matches(self) -> None:
        if self._audible and not self._said_nothing_matches and self._roster.in_sync():
            for empty in self._roster.empty_selections():
                self._said_nothing_matches = True
                log.info(f"{empty.message}; waiting for one")
