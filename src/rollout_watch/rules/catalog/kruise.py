"""OpenKruise's workloads."""

import re
from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from rollout_watch.base.model import Cause, Json, Status, Verdict
from rollout_watch.rules.catalog.entry import CatalogEntry, rules_for
from rollout_watch.rules.fields import (
    Malformed,
    count,
    describe,
    dig,
    entries,
    find_condition,
    integer,
    section,
    text,
    truth,
)
from rollout_watch.rules.rule import Context, Rule
from rollout_watch.rules.verdicts import as_reason, current, failed, no_status, paused, waiting
from rollout_watch.rules.workloads import daemon_rollout, held_by_partition, rollout, unseen

_PERCENTAGE = re.compile(r"(\d{1,9})%")
_PARTITION = "the partition"


def _setting(spec: Json, name: str) -> Any:
    """A field of the update strategy, which sits under rollingUpdate in some kinds and versions."""
    strategy = section(spec, "updateStrategy")
    return section(strategy, "rollingUpdate").get(name, strategy.get(name))


def _held_back(spec: Json, pods: int, round_up: bool = True) -> tuple[int, str]:
    """How many pods stay at the old revision, and why."""
    if (strategy := dig(spec, "updateStrategy.type")) in ("OnDelete", "NotUpdate"):
        return pods, f"the {strategy} strategy"
    partition = _setting(spec, "partition") or 0
    if isinstance(partition, str) and (percentage := _PERCENTAGE.fullmatch(partition)):
        share = int(percentage[1])
        held = (pods * share + (99 if round_up else 0)) // 100
        # Only 100% holds back every pod of several.
        return min(held, pods - 1 if share < 100 and pods > 1 else pods), _PARTITION
    if (number := integer(partition)) is None:
        raise Malformed("partition is not a number or a percentage")
    return min(number, pods), _PARTITION


def _is_updating(spec: Json, verdict: Verdict) -> bool:
    desired, updated = verdict.progress.get("desired", 0), verdict.progress.get("updated", 0)
    return verdict.status is Status.IN_PROGRESS and updated < desired - _held_back(spec, desired)[0]


def _replicas(spec: Json, status: Json, held: int, held_by: str) -> Verdict:
    # Releases differ in which counters they write. Each of these is a lower bound of the one before.
    counters = ("updatedReplicas", "updatedReadyReplicas", "updatedAvailableReplicas")
    updated = max(count(status, name) for name in counters)
    delayed = spec.get("minReadySeconds") or _setting(spec, "minReadySeconds")
    ready = 0 if delayed else max(count(status, "readyReplicas"), count(status, "updatedReadyReplicas"))
    available = count(status, "availableReplicas", count(status, "updatedAvailableReplicas", ready))
    desired = count(spec, "replicas", 1)
    verdict = rollout(desired, count(status, "replicas"), updated, available, held, held_by)
    arrived = count(status, "updatedAvailableReplicas", count(status, "updatedReadyReplicas", updated))
    return _once_updated_are_ready(verdict, arrived, desired - held)


def _once_updated_are_ready(verdict: Verdict, arrived: int, target: int) -> Verdict:
    """A pod that is updated in place counts as both updated and available before it has restarted."""
    if verdict.status is Status.CURRENT and arrived < target:
        return waiting(
            "Unavailable", f"{arrived} of {target} updated pods available", progress=verdict.progress
        )
    return verdict


def _stateful_set(spec: Json, status: Json) -> Verdict:
    desired = count(spec, "replicas", 1)
    held, held_by = _held_back(spec, desired)
    # In an unordered update the partition is a number of pods, and any pod may be the one that stays.
    if _setting(spec, "unorderedUpdate") is None:
        held = held_by_partition(held, desired, status)
    return _replicas(spec, status, held, held_by)


def _clone_set(spec: Json, status: Json) -> Verdict:
    desired = count(spec, "replicas", 1)
    held, held_by = _held_back(spec, desired)
    if held_by == _PARTITION and (expected := count(status, "expectedUpdatedReplicas")):
        held = max(0, desired - expected)
    return _replicas(spec, status, held, held_by)


def _united_deployment(spec: Json, status: Json) -> Verdict:
    partitions = section(section(section(spec, "updateStrategy"), "manualUpdate"), "partitions")
    sizes = section(status, "subsetReplicas")
    # Without spec.replicas, the subsets' own sizes add up to it.
    desired = count(spec, "replicas", sum(count(sizes, subset) for subset in sizes) if sizes else 1)
    # A partition holds back no more pods than its subset has.
    held = sum(
        min(count(partitions, name), count(sizes, name, 0 if sizes else desired)) for name in partitions
    )
    # It is left out when it is zero, while readyReplicas may still count the pods from before the update.
    status = {"updatedReadyReplicas": 0, **status}
    return _replicas({**spec, "replicas": desired}, status, min(held, desired), "the subsets' partitions")


def _daemon_set(spec: Json, status: Json) -> Verdict:
    verdict = daemon_rollout(
        status, *_held_back(spec, count(status, "desiredNumberScheduled"), round_up=False)
    )
    if _setting(spec, "selector") and _is_updating(spec, verdict):
        return replace(verdict, hint="only the nodes that match the update strategy's selector are updated")
    return verdict


def _sidecar_set(spec: Json, status: Json) -> Verdict:
    matched, updated = count(status, "matchedPods"), count(status, "updatedPods")
    held, held_by = _held_back(spec, matched)
    # The pods belong to other workloads, so only those that it updates have to be ready.
    verdict = rollout(matched, matched, updated, matched, held, held_by)
    ready = count(status, "readyPods")
    verdict = replace(verdict, progress={**verdict.progress, "available": ready})
    if verdict.status is Status.CURRENT:
        message = f"{updated} of {matched} matching pods updated" if matched else "no pod matches"
        if updated < matched:
            message += f"; {matched - updated} held back by {held_by}"
        verdict = replace(verdict, message=message)
    # updatedReadyPods is left out when it is zero, and the ready pods may all be old ones.
    arrived = count(status, "updatedReadyPods", max(0, ready - (matched - updated)))
    return _once_updated_are_ready(verdict, arrived, matched - held)


def _workload(kind: str, judge: Callable[[Json, Json], Verdict], description: str) -> list[Rule]:
    def decide(obj: Json, context: Context) -> Verdict:
        spec, status = section(obj, "spec"), section(obj, "status")
        if (verdict := unseen(obj, status)) is not None:
            return verdict
        verdict = judge(spec, status)
        if verdict.status is Status.CURRENT:
            return verdict
        if _setting(spec, "paused") is True and _is_updating(spec, verdict):
            field = "`paused` in spec.updateStrategy"
            verdict = paused(f"paused with {verdict.message}", field, progress=verdict.progress)
        elif (find_condition(status, "Progressing") or {}).get("reason") == "ProgressDeadlineExceeded":
            message = f"the progress deadline passed: {verdict.message}"
            verdict = failed("ProgressDeadlineExceeded", message, progress=verdict.progress)
        causes = tuple(
            Cause(as_reason(text(condition, "type"), "Failed"), describe(condition), 1)
            for condition in entries(status, "conditions")
            if text(condition, "type").startswith("Failed") and truth(condition)
        )
        return replace(verdict, causes=causes)

    return rules_for(
        "apps.kruise.io", kind, decide, description, "spec.updateStrategy", "spec.minReadySeconds"
    )


def _node_job(obj: Json, context: Context) -> Verdict:
    spec, status = section(obj, "spec"), section(obj, "status")
    if not status:
        return no_status()
    progress = {name: count(status, name) for name in ("desired", "succeeded", "active", "failed")}
    desired, succeeded, active, failures = progress.values()
    message = f"succeeded on {succeeded} of {desired} nodes" + (f", failed on {failures}" if failures else "")
    phase = text(status, "phase")
    ended = phase == "completed" or (not phase and bool(status.get("completionTime")))
    if phase == "failed" or (ended and failures):
        return failed("JobFailed", message, progress=progress, final=True)
    if ended:
        return current("Complete", message, progress=progress, final=True)
    # With this policy the job stays open for nodes that join later.
    if dig(spec, "completionPolicy.type") == "Never" and succeeded >= desired > 0 and not active + failures:
        return current("Complete", message, progress=progress)
    if phase == "paused" or spec.get("paused") is True:
        return paused(f"paused: {message}", "spec.paused", progress=progress)
    return waiting("Running", message, progress=progress)


_PARTITIONED = "every pod is available, and updated unless the partition holds it back"

RULES = (
    *_workload("StatefulSet", _stateful_set, _PARTITIONED),
    *_workload("CloneSet", _clone_set, _PARTITIONED),
    *_workload("DaemonSet", _daemon_set, _PARTITIONED),
    *_workload("UnitedDeployment", _united_deployment, _PARTITIONED),
    *_workload("SidecarSet", _sidecar_set, "matching pods outside the partition are updated and ready"),
    *CatalogEntry("apps.kruise.io", "PodProbeMarker WorkloadSpread", optional=True).rules(),
    *rules_for(
        "apps.kruise.io",
        "BroadcastJob ImagePullJob",
        _node_job,
        "it has completed, and failed on no node",
        "spec.completionPolicy",
    ),
)
