"""The diagnosis of one object that is not ready, or has yet to settle."""

from collections.abc import Callable, Hashable, Mapping

import anyio
from msgspec.structs import replace

from rollout_watch.base.clock import ServerClock
from rollout_watch.base.model import Awaited, Status, Verdict
from rollout_watch.base.scheduler import Scheduler
from rollout_watch.diagnosis import warnings
from rollout_watch.diagnosis.causes import CauseBuilder, Findings
from rollout_watch.diagnosis.facts import Pod, read_pod
from rollout_watch.diagnosis.index import OwnerIndex, claim_subject, continued, pods_subject
from rollout_watch.diagnosis.logs import Logs
from rollout_watch.diagnosis.newest import Revision, newest_revision
from rollout_watch.diagnosis.pods import PodCauses
from rollout_watch.diagnosis.uptime import Uptime, measure
from rollout_watch.diagnosis.watches import Needs, OwnedWatch, OwnedWatches
from rollout_watch.kube.resources import Resource, is_built_in
from rollout_watch.rules import Symptom
from rollout_watch.rules.fields import section
from rollout_watch.watch.factory import InformerFactory
from rollout_watch.watch.snapshot import Snapshot

_POD_OWNERS = ("Deployment", "StatefulSet", "DaemonSet", "ReplicaSet", "ReplicationController", "Job")
_LOG_FETCHES_AT_ONCE = 4


class Diagnosis:
    """What all diagnosers share."""

    def __init__(self, informers: InformerFactory, scheduler: Scheduler, clock: ServerClock) -> None:
        self.clock = clock
        self.informers = informers
        self.watches = OwnedWatches(informers, scheduler)
        self.index = OwnerIndex()
        self.log_slots = anyio.Semaphore(_LOG_FETCHES_AT_ONCE)


class Diagnoser:
    __slots__ = (
        "_diagnosis",
        "_following",
        "_kind",
        "_logs",
        "_namespace",
        "_needs",
        "_news",
        "_own_pod",
        "_pod_watch",
        "_watches",
    )

    def __init__(
        self,
        diagnosis: Diagnosis,
        resource: Resource,
        namespace: str | None,
        news: Callable[[], None],
        log_lines: int,
        pod_labels: Mapping[str, str],
    ) -> None:
        self._diagnosis = diagnosis
        # None for a custom kind, which may own anything.
        self._kind = resource.kind if is_built_in(resource.group) else None
        self._namespace = namespace
        self._following: tuple[Hashable, ...] = ()
        self._logs = self._new_logs(log_lines) if log_lines else None
        self._news = news
        self._needs = Needs(diagnosis.watches, news)
        self._own_pod: Pod | None = None
        index, join = diagnosis.index, diagnosis.watches.join
        # Events about cluster-scoped objects are filed under "default".
        self._watches = [join(index.event_topic, namespace or "default", news)]
        self._pod_watch: OwnedWatch | None = None
        if namespace is not None and self._kind in (None, *_POD_OWNERS):
            self._pod_watch = join(index.pod_topic, namespace, news, pod_labels)
            self._watches.append(self._pod_watch)
        if namespace is not None and self._kind in (None, "Deployment"):
            self._watches.append(join(index.replica_set_topic, namespace, news, pod_labels))

    @property
    def is_complete(self) -> bool:
        parts: list[OwnedWatch | Needs | Logs] = [
            *self._watches,
            self._needs,
            *([self._logs] if self._logs else []),
        ]
        return all(part.is_complete for part in parts)

    def knows_pods(self, as_of: float) -> bool:
        """Nothing may be failed on a stale view. If that has to be checked, `news` follows."""
        return self._pod_watch is not None and self._pod_watch.is_fresh(as_of, self._news)

    @property
    def watches(self) -> list[OwnedWatch]:
        """Those that its findings rest on."""
        return [watch for watch in self._watches if watch.held is not None and not watch.is_forbidden]

    def has_seen_pods(self, as_of: float) -> bool:
        """Whether there is nothing more to learn of its pods as they were then. If not, `news` follows."""
        watch = self._pod_watch
        return watch is None or watch.is_forbidden or self.knows_pods(as_of)

    def newest_pods(self, subject: Snapshot) -> list[Pod]:
        """In place of an examination. `news` follows when they change."""
        if self._kind == "Pod":
            return [read_pod(subject)]
        index = self._diagnosis.index
        newest = newest_revision(subject, self._kind, index)
        follows = (subject.uid, *([newest.replica_set.uid] if newest.replica_set else []))
        index.follow(self._news, self._following, follows)
        self._following = follows
        # A Job that fails deletes its pods, which are then at their most telling.
        return list(index.pods.of(subject.uid)) if self._kind == "Job" else newest.pods

    def forget_logs(self) -> None:
        self._logs = self._logs and self._new_logs(self._logs.lines)

    def close(self) -> None:
        self._diagnosis.index.follow(self._news, self._following, ())
        self._needs.end_round()
        for watch in self._watches:
            watch.leave(self._news)

    def examine(self, subject: Snapshot, verdict: Verdict, *, changed_at: float, hurried: bool) -> Findings:
        """`changed_at` is the server's time before which Events are about an earlier spec."""
        index = self._diagnosis.index
        builder = CauseBuilder(index, self._diagnosis.clock.now())
        pods = PodCauses(builder, index, self._needs, self._namespace, hurried=hurried)
        builder.follows.add(subject.uid)
        of_own_pod = False
        if self._kind == "Pod":
            pod = read_pod(subject)
            # A rule of the user's, or a kubelet that is behind, may give the verdict other causes.
            of_own_pod = bool(pod.symptoms) and [c.message for c in verdict.causes] == [
                s.message for s in pod.symptoms
            ]
            self._own_pod = continued(pod, self._own_pod)
            pods.add(self._own_pod, decisive=of_own_pod, one_of_many=False)
        else:
            if verdict.awaits is not Awaited.GENERATION:
                self._add_pods(subject, verdict, builder, pods)
            if self._kind == "Job" and verdict.final and verdict.status is Status.FAILED:
                self._add_last_pods(subject, builder, pods)
            self._add_own_events(subject, verdict, builder, changed_at)
        findings = self._conclude(builder)
        return _of_own_pod(findings) if of_own_pod else findings

    def measure(self, subject: Snapshot, *, ready_at: float) -> tuple[Findings, Uptime | None]:
        """Of a ready object. Its uptime is None until that is known, and then `news` follows."""
        index = self._diagnosis.index
        builder = CauseBuilder(index, self._diagnosis.clock.now())
        causes = PodCauses(builder, index, self._needs, self._namespace, hurried=False)
        builder.follows.add(subject.uid)
        is_known = all(watch.is_complete for watch in self._watches)
        if self._kind == "Pod":
            self._own_pod = continued(read_pod(subject), self._own_pod)
            uptime = measure([self._own_pod], causes, decisive=True, one_of_many=False)
            findings = _of_own_pod(self._conclude(builder))
        else:
            newest = newest_revision(subject, self._kind, index)
            if newest.replica_set is not None:
                builder.follows.add(newest.replica_set.uid)
            for pod in (pod for pod in newest.pods if not pod.ready and pod.ended is None):
                causes.add(pod, decisive=newest.certain)
            uptime = measure(newest.pods, causes, decisive=newest.certain)
            findings = self._conclude(builder)
            if not newest.pods and (index.replica_sets.of(subject.uid) or index.pods.of(subject.uid)):
                # Its own stream may just be ahead of theirs.
                answers = [watch.is_fresh(ready_at, self._news) for watch in self.watches]
                is_known &= all(answers)
        # Events come first, and without them only liveness probes go unseen.
        if any(watch.is_forbidden for watch in self._watches[1:]):
            return findings, Uptime(is_forbidden=True)
        is_stale = not all(watch.in_sync for watch in self.watches)
        return findings, replace(uptime, causes=findings.causes, is_stale=is_stale) if is_known else None

    def _conclude(self, builder: CauseBuilder) -> Findings:
        self._diagnosis.index.follow(self._news, self._following, builder.follows)
        self._following = tuple(builder.follows)
        self._needs.end_round()
        return builder.findings(self._logs)

    def _add_pods(self, subject: Snapshot, verdict: Verdict, builder: CauseBuilder, pods: PodCauses) -> None:
        newest = newest_revision(subject, self._kind, self._diagnosis.index)
        # Whoever has paused a rollout has kept the decision about it.
        paused = verdict.awaits is Awaited.RESUMPTION or section(subject.body, "spec").get("paused") is True
        for pod in newest.pods:
            if not pod.ready and (pod.ended is None or self._kind == "Job" or builder.is_recent(pod.ended)):
                pods.add(pod, decisive=newest.certain and not paused)
        if (replica_set := newest.replica_set) is not None:
            builder.follows.add(replica_set.uid)
            # A Deployment repeats this in its own conditions.
            if replica_set.refusal and self._kind is None:
                builder.add(replica_set.refusal[0], warnings.steady(replica_set.refusal[1]))
        if not paused:
            self._add_obstacles(subject, verdict, newest, builder, pods)

    def _add_last_pods(self, job: Snapshot, builder: CauseBuilder, causes: PodCauses) -> None:
        """Those that a failed Job stops, as they were just before."""
        index = self._diagnosis.index
        pods = [*index.pods.of(job.uid), *index.departed.get(job.uid, ())]
        for pod in pods:
            crashes = tuple(each.past_crash for each in pod.containers if each.past_crash and each.exit_code)
            causes.add(replace(pod, symptoms=pod.symptoms or crashes), decisive=False)
        if not pods:
            # They were gone before anyone looked, but their Events stay for an hour.
            builder.follows.add(named := pods_subject(*job.key))
            for event in warnings.of_departed_pods(index.pod_events.of(named), not_before=job.created):
                builder.add(event.reason, warnings.steady(event.message))
        for pod in () if builder.has_causes else pods:
            for each in (each for each in pod.containers if each.running):
                message = f"{each.title} was still running when its Job failed"
                builder.add_symptom(
                    pod, Symptom("ContainerStillRunning", message, container=each.name, step="run")
                )

    def _add_obstacles(
        self, subject: Snapshot, verdict: Verdict, newest: Revision, builder: CauseBuilder, causes: PodCauses
    ) -> None:
        """Pods that are not to blame, but that the controller may be waiting for."""
        index = self._diagnosis.index
        pods: list[Pod] = list(index.pods.of(subject.uid))
        current = {pod.uid for pod in newest.pods}
        old = (pod for pod in pods if pod.uid not in current and pod.deleted is None and pod.ended is None)
        if newest.certain and (stuck := min((pod.name for pod in old if pod.symptoms), default=None)):
            builder.hint = (
                f"pod {stuck} of an older revision is stuck; if the controller waits for it, delete it"
            )
        if not newest.pods:
            # Recreate starts no pod until the old ones are gone.
            for replica_set in index.replica_sets.of(subject.uid):
                builder.follows.add(replica_set.uid)
                pods += index.pods.of(replica_set.uid)
        if len(newest.pods) < verdict.progress.get("desired", 0):
            for pod in pods:
                causes.add_if_stuck_terminating(pod)
                if pod.uid not in current and (pod.deleted is not None or not pod.ready):
                    causes.add_node(pod)

    def _add_own_events(
        self, subject: Snapshot, verdict: Verdict, builder: CauseBuilder, changed_at: float
    ) -> None:
        about: Hashable = subject.uid
        if self._kind == "PersistentVolumeClaim":
            about, changed_at = claim_subject(*subject.key), max(changed_at, subject.created)
        pods = self._diagnosis.index.pods.of(subject.uid)
        for event in builder.events_about(about, not_before=changed_at):
            if warnings.applies_to_owner(event, pods, verdict.progress.get("desired", 0)):
                builder.add(event.reason, warnings.steady(event.message))

    def _new_logs(self, lines: int) -> Logs:
        return Logs(
            self._diagnosis.informers, self._diagnosis.log_slots, self._namespace or "", lines, self._on_logs
        )

    def _on_logs(self) -> None:
        self._news()
        self._diagnosis.watches.completed.notify()


def may_have_pods(resource: Resource) -> bool:
    return resource.namespaced and (resource.kind in ("Pod", *_POD_OWNERS) or not is_built_in(resource.group))


def _of_own_pod(findings: Findings) -> Findings:
    # As its rule gives them, so that the diagnosis sends no event unless it adds something.
    causes = tuple(replace(cause, examples=(), nodes=()) for cause in findings.causes)
    faults = tuple(replace(fault, of_pods=False) for fault in findings.faults)
    return replace(findings, causes=causes, faults=faults, of_own_pod=True)
