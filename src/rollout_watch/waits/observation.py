"""All that one wait is waiting for. Its questions cost one step for each resource, not each object."""

import math
from collections.abc import Callable, Sequence

from rollout_watch.base.clock import Wakeup, now
from rollout_watch.base.model import Kind, ObjectRef, Result, Status, Verdict
from rollout_watch.kube.failures import RequestError, TransportError
from rollout_watch.kube.resources import Resource, RESTMapper
from rollout_watch.rules import ASSUME_READY, Rule
from rollout_watch.status.cluster import Cluster
from rollout_watch.status.options import Options
from rollout_watch.targets import Target
from rollout_watch.waits.progress import Progress
from rollout_watch.waits.queries import Boundary, sort_targets
from rollout_watch.waits.report import result_of
from rollout_watch.watch.reflector import Reflector

# Views that are no older than this are taken for the present.
JUST_NOW = 1.0


class Observation:
    def __init__(
        self,
        engine: Cluster,
        targets: Sequence[Target],
        options: Options,
        boundary: Boundary | None,
        wake: Callable[[], None],
        note: Callable[[str], None],
    ) -> None:
        self._engine = engine
        self._resolver = engine.resolver
        self._options = options
        self._boundary = boundary
        self._wake, self._note = wake, note
        self._interests: list[Progress] = []
        # The targets whose types the cluster does not have, as of this mapper.
        self._pending = list(targets)
        self._mapper: RESTMapper | None = None
        self._created_at = now()

    async def discover(self) -> None:
        await self._resolver.refresh({target.type for target in self._pending})

    def enrol(self) -> None:
        """Start to watch whatever the latest mapper knows of."""
        if not self._pending or self._mapper is self._resolver.mapper:
            return
        demands, pending = sort_targets(
            self._pending, self._options, self._resolver, self._engine.connection.namespace
        )
        is_first = self._mapper is None
        if is_first and not pending:
            self._check_assumed_types()
        if self._boundary is not None:
            for demand in demands:
                self._boundary.confine(demand, self._options)
        self._pending, self._mapper = pending, self._resolver.mapper
        audible = self._boundary is None
        for demand in demands:
            rule = self._rule(demand.resource)
            self._interests.append(
                Progress(
                    self._engine,
                    demand,
                    rule,
                    self._options,
                    audible=audible,
                    wake=self._wake,
                    note=self._note,
                )
            )
        if is_first and audible:
            for ref, verdict in self._absences():
                self._engine.bus.publish_status(ref, verdict, None)
        (self._resolver.expect if pending else self._resolver.stop_expecting)(self._wake)

    def close(self) -> None:
        self._resolver.stop_expecting(self._wake)
        for interest in self._interests:
            interest.close()

    def streams(self) -> list[Reflector]:
        return [stream for interest in self._interests for stream in interest.subscription.streams]

    def in_sync(self) -> bool:
        return all(interest.attached and interest.subscription.in_sync for interest in self._interests)

    def is_fresh(self, as_of: float = -math.inf) -> bool:
        # No short cut: each that is in doubt starts its own check.
        answers = [interest.subscription.is_fresh(as_of) for interest in self._interests]
        return all(answers) and self.in_sync()

    def all_met(self) -> bool:
        return self._all_settled() and not any(interest.failed for interest in self._interests)

    def met_since(self) -> float:
        return max([self._created_at, *(interest.met_since for interest in self._interests)])

    def met_together(self) -> bool:
        """Whether the streams agree on one real moment. If that has to be checked, a wake-up follows."""
        # One stream shows real moments, however late. Of several, one may be behind the others.
        if len(self.streams()) <= 1:
            return self.is_fresh()
        *others, last = sorted(self._interests, key=lambda interest: interest.met_since)
        if not any(interest.has_waited for interest in self._interests):
            return self.is_fresh(last.met_since - JUST_NOW)
        answers = [interest.subscription.is_fresh(last.met_since) for interest in others]
        is_own_proof = last.met_by_list and len(last.subscription.streams) == 1
        return last.subscription.is_fresh((others[-1] if is_own_proof else last).met_since) and all(answers)

    def why_blind(self) -> RequestError | None:
        """Why it is not known whether the types that are still awaited exist."""
        if not self._pending:
            return None
        unavailable = (t.type for t in self._pending if self._resolver.mapper.may_be_unavailable(t.type))
        if (wanted := next(unavailable, None)) is not None:
            return TransportError(self._resolver.why_unknown(wanted))
        return self._engine.discovery.last_failure

    def has_failed(self, *, fail_fast: bool) -> bool:
        failing = [interest for interest in self._interests if interest.failed]
        # The others get their first look, so that the report is whole.
        if not failing or any(map(_is_starting, self._interests)):
            return False
        # The grace period can run out while a dead watch hides the fix.
        if fail_fast:
            return any(interest.subscription.is_fresh(interest.failed_since) for interest in failing)
        return self._all_settled() and self.is_fresh(max(interest.failed_since for interest in failing))

    async def explain(self, wakeup: Wakeup, *, until: float) -> None:
        """Complete the diagnosis of what blocks, before it is reported."""
        taps = self._engine.diagnosis.taps
        taps.on_progress.add(wakeup.set)
        try:
            while True:
                troubles = [trouble for interest in self._interests for trouble in interest.troubles()]
                for trouble in troubles:
                    trouble.hurry()
                storage_known = all(interest.board.storage.settled for interest in self._interests)
                if (storage_known and all(trouble.settled for trouble in troubles)) or now() >= until:
                    return
                await wakeup.wait(until)
        finally:
            taps.on_progress.discard(wakeup.set)

    def results(self, started_at: float) -> list[Result]:
        results = [result for interest in self._interests for result in interest.results(started_at)]
        if self._mapper is not None:
            results += [
                result_of(ref, verdict, 0.0 if self._is_gone(verdict) else None)
                for ref, verdict in self._absences()
            ]
        return results + self.empty_selections()

    def empty_selections(self) -> list[Result]:
        if self._options.goal == "delete" or not self._is_selection_empty():
            return []
        return [_no_match(interest) for interest in self._selecting() if interest.attached]

    def _all_settled(self) -> bool:
        """Whether every object has met the goal or failed, as far as streams in sync tell."""
        if any(interest.unmet > len(interest.failed) for interest in self._interests) or not self.in_sync():
            return False
        if self._options.goal != "delete":
            return not self._pending and not self._is_selection_empty()
        return not any(self._resolver.mapper.may_be_unavailable(target.type) for target in self._pending)

    def _selecting(self) -> list[Progress]:
        return [interest for interest in self._interests if interest.demand.selections]

    def _is_selection_empty(self) -> bool:
        """`deploy,sts -l app=x` is one selection, which needs only one of the types to match."""
        selecting = self._selecting()
        return bool(selecting) and not any(interest.selects_any() for interest in selecting)

    def _is_gone(self, verdict: Verdict) -> bool:
        return self._options.goal == "delete" and verdict.status is Status.NOT_FOUND

    def _absences(self) -> list[tuple[ObjectRef, Verdict]]:
        verdicts = {}
        for wanted in {target.type for target in self._pending}:
            why = self._resolver.why_unknown(wanted)
            if self._resolver.mapper.may_be_unavailable(wanted):
                verdicts[wanted] = Verdict(Status.UNKNOWN, "APIUnavailable", why, hint="check its APIService")
            else:
                verdicts[wanted] = Verdict(Status.NOT_FOUND, "KindNotInstalled", why, hint="install its CRD")
        return [(self._reference(target), verdicts[target.type]) for target in self._pending]

    def _reference(self, target: Target) -> ObjectRef:
        kind = target.type if isinstance(target.type, Kind) else Kind("", "", target.type)
        namespace = target.namespace or self._options.namespace or self._engine.connection.namespace
        return ObjectRef(kind.api_version, kind.kind, namespace, target.name)

    def _check_assumed_types(self) -> None:
        for wanted in self._options.assume_ready:
            if not self._resolver.find(wanted):
                raise self._resolver.unknown(wanted, "assume-ready")

    def _rule(self, resource: Resource) -> Rule:
        usual = self._resolver.rule(resource, self._options.rules)
        mapper = self._resolver.mapper
        assumed = {found.name for wanted in self._options.assume_ready for found in mapper.find(wanted)}
        return ASSUME_READY if resource.name in assumed and not usual.metadata_only else usual


def _is_starting(interest: Progress) -> bool:
    states = {stream.state for stream in interest.subscription.streams}
    return "interrupted" not in states and ("starting" in states or not interest.attached)


def _no_match(interest: Progress) -> Result:
    resource, scope = interest.demand.resource, interest.demand.selections[0]
    message = (
        f"no {resource.name} match {scope.labels.text}" if scope.labels else f"there are no {resource.name}"
    )
    verdict = Verdict(Status.NOT_FOUND, "NoMatch", message, hint="check the namespace and the selector")
    return result_of(ObjectRef(resource.api_version, resource.kind, scope.namespace, None), verdict, None)
