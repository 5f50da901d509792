"""The diagnosis of one unready object."""

import math
from collections.abc import Callable, Collection, Hashable

import anyio
from msgspec import Struct

from rollout_watch.kube.failures import RequestError
from rollout_watch.kube.resources import Resource, is_built_in
from rollout_watch.model import Cause, Verdict
from rollout_watch.rules import Symptom
from rollout_watch.tracker.agenda import Agenda
from rollout_watch.tracker.diagnosis import warnings
from rollout_watch.tracker.diagnosis.draft import Draft
from rollout_watch.tracker.diagnosis.evidence import Evidence, claim_subject
from rollout_watch.tracker.diagnosis.facts import Pod, read_pod
from rollout_watch.tracker.diagnosis.newest import newest_pods, newest_replica_set
from rollout_watch.tracker.diagnosis.taps import Taps
from rollout_watch.watch.cache import Snapshot
from rollout_watch.watch.pool import Pool

_POD_OWNERS = ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController", "Job")
_LOG_FETCHES_AT_ONCE = 4
_LOG_PATIENCE = 10.0


class Diagnosis:
    """What all cases share."""

    def __init__(self, pool: Pool, agenda: Agenda) -> None:
        self.pool = pool
        self.taps = Taps(pool, agenda)
        self.evidence = Evidence()
        self.log_slots = anyio.Semaphore(_LOG_FETCHES_AT_ONCE)


class Findings(Struct, frozen=True):
    causes: tuple[Cause, ...] = ()
    hint: str | None = None
    # The fatal symptom that has lasted longest, and since when.
    worst: Symptom | None = None
    sick_since: float = math.inf
    # Seconds until one of the causes is too old to count.
    expires_in: float = math.inf


NO_FINDINGS = Findings()


class Case:
    __slots__ = ("_diagnosis", "_following", "_kind", "_logs", "_namespace", "_taps", "news")

    def __init__(
        self,
        diagnosis: Diagnosis,
        resource: Resource,
        namespace: str | None,
        news: Callable[[], None],
        logs: bool,
    ) -> None:
        self._diagnosis = diagnosis
        self._kind = resource.kind if is_built_in(resource.group) else None
        self._namespace = namespace
        self._following: set[Hashable] = set()
        # By cause; None while they are being fetched.
        self._logs: dict[tuple[str, str], str | None] | None = {} if logs else None
        self.news = news
        evidence = diagnosis.evidence
        topics = [evidence.event_topic]
        if namespace is not None and self._kind in (None, *_POD_OWNERS):
            topics.append(evidence.pod_topic)
        if namespace is not None and self._kind in (None, "Deployment"):
            topics.append(evidence.replica_set_topic)
        # Events about cluster-scoped objects are filed under "default".
        self._taps = [diagnosis.taps.join(topic, namespace or "default", self) for topic in topics]

    @property
    def settled(self) -> bool:
        return all(tap.settled for tap in self._taps) and None not in (self._logs or {}).values()

    @property
    def sees_pods(self) -> bool:
        """Whether its pods are as the server has them. Nothing may be failed on a stale view."""
        return all(tap.in_sync for tap in self._taps[1:])

    def close(self) -> None:
        self._diagnosis.evidence.follow(self, self._following, set())
        for tap in self._taps:
            tap.leave(self)

    def examine(self, subject: Snapshot, verdict: Verdict, *, changed_at: float) -> Findings:
        """`changed_at` is the wall-clock time before which Events are about an earlier spec."""
        evidence = self._diagnosis.evidence
        draft = Draft(evidence, self._namespace)
        draft.follows.add(subject.uid)
        hint = None
        if self._kind == "Pod":
            pod = read_pod(subject)
            draft.add_events_of(pod)
            if self._logs is not None:
                draft.add_symptoms(pod)
        elif verdict.reason != "NotObserved":
            owned = evidence.pods.of(subject.uid)
            pods = self._newest_pods(subject, verdict, owned, draft)
            for pod in pods:
                if not pod.ready and (pod.ended is None or self._kind == "Job" or draft.is_recent(pod.ended)):
                    draft.add_symptoms(pod)
                    draft.add_events_of(pod)
            hint = _hint_about_old_pods(owned, pods)
        if self._kind != "Pod":
            own = claim_subject(*subject.key) if self._kind == "PersistentVolumeClaim" else subject.uid
            for event in draft.events_about(own, not_before=changed_at):
                if warnings.applies_to_owner(event, evidence.pods.of(subject.uid)):
                    draft.add(event.reason, warnings.steady(event.message))
        evidence.follow(self, self._following, draft.follows)
        self._following = draft.follows
        if not draft.groups and hint is None:
            return NO_FINDINGS
        causes = draft.causes(self._logs_for)
        return Findings(causes, None if causes else hint, draft.worst, draft.sick_since, draft.expires_in)

    def _newest_pods(
        self, subject: Snapshot, verdict: Verdict, owned: Collection[Pod], draft: Draft
    ) -> list[Pod]:
        evidence = self._diagnosis.evidence
        if self._kind in ("Job", "ReplicaSet", "ReplicationController"):
            return list(owned)
        pods = newest_pods(subject, owned) if owned else []
        sets = evidence.replica_sets.of(subject.uid)
        if sets and (newest := newest_replica_set(subject, verdict, sets)):
            draft.follows.add(newest.uid)
            pods += evidence.pods.of(newest.uid)
            # A Deployment repeats this in its own conditions.
            if newest.refusal and self._kind is None:
                draft.add(newest.refusal[0], warnings.steady(newest.refusal[1]))
        return pods

    def _logs_for(self, pod: Pod, symptom: Symptom) -> str | None:
        if self._logs is None or symptom.container is None:
            return None
        cause = (symptom.reason, symptom.message)
        if cause not in self._logs:
            self._logs[cause] = None
            self._diagnosis.pool.tasks.start_soon(self._fetch_logs, self._logs, pod.name, symptom)
        return self._logs[cause]

    async def _fetch_logs(self, logs: dict[tuple[str, str], str | None], pod: str, symptom: Symptom) -> None:
        reader = self._diagnosis.pool.reader
        try:
            async with self._diagnosis.log_slots:
                with anyio.fail_after(_LOG_PATIENCE):
                    tail = await reader.log_tail(
                        self._namespace or "", pod, symptom.container or "", previous=symptom.previous
                    )
        except (RequestError, TimeoutError) as error:
            tail = f"(no logs: {str(error) or 'no answer in time'})"
        logs[symptom.reason, symptom.message] = tail
        self.news()
        self._diagnosis.taps.tell_progress()


def _hint_about_old_pods(owned: Collection[Pod], newest: list[Pod]) -> str | None:
    current = {pod.uid for pod in newest}
    if any(pod.symptoms and pod.ended is None and pod.uid not in current for pod in owned):
        return "a pod of an older revision is stuck; if the controller waits for it, delete that pod"
    return None
