"""Which revision Flux or Argo CD has applied, and to which objects, as their statuses tell."""

import re
from collections.abc import Callable, Iterator

from msgspec import Struct

from rollout_watch.base.model import Json, Kind
from rollout_watch.base.projection import keys
from rollout_watch.rules.fields import describe, dig, entries, find_condition, section, steady, text, truth

SYNC_READS = keys("status", "operation", "spec.kubeConfig", "spec.destination")
SHORTEST_COMMIT = 4
_COMMIT = re.compile(rf"[0-9a-f]{{{SHORTEST_COMMIT},}}")
_FLUX_REVISION = re.compile(r"(?:(.*)@)?[a-z0-9]+:([0-9a-f]+)|(.*)/([0-9a-f]{40})")
# Flux tries again at every interval, but with the same commit these end the same way.
_FINAL_REASONS = ("BuildFailed", "HealthCheckFailed")
# These are about something that it waits for, not about the attempt.
_WAITING_REASONS = ("DependencyNotReady", "Progressing", "SourceNotReady", "ArtifactFailed")


class Sync(Struct, frozen=True):
    """A state has several revisions where there are several sources, or several names for one."""

    applied: tuple[str, ...]
    attempted: tuple[str, ...] = ()
    # Those that it remembers to have applied.
    history: tuple[str, ...] = ()
    # The reason and the message, if the attempt went wrong.
    failure: tuple[str, str] | None = None
    is_final: bool = False
    # The attempt has written its objects, although it does not count as applied.
    has_written: bool = False


def names_revision(wanted: str, revisions: tuple[str, ...]) -> bool:
    """Whether a commit or its prefix, a tag, a digest or a chart's version is one of these."""
    for revision in revisions:
        names, commit = [revision, revision.partition("+")[0]], revision
        if parts := _FLUX_REVISION.fullmatch(revision):
            ref, commit = parts[1] or parts[3] or "", parts[2] or parts[4]
            names += [ref, ref.removeprefix("refs/tags/"), revision.rpartition("@")[2]]
        is_prefix = (
            len(commit) >= 40 and _COMMIT.fullmatch(wanted.lower()) and commit.startswith(wanted.lower())
        )
        if wanted in names or wanted == commit or is_prefix:
            return True
    return False


def sync_reader(group: str, kind: str) -> Callable[[Json, str], Sync] | None:
    """It takes the object and the revision that is wanted. None for a kind that applies no revision."""
    return _source if group == "source.toolkit.fluxcd.io" else _READERS.get((group, kind))


def has_inventory(obj: Json) -> bool:
    return dig(obj, "status.inventory") is not None or dig(obj, "status.sync") is not None


def inventory(obj: Json) -> Iterator[tuple[Kind, str, str]]:
    """Each object's type, namespace and name, unchecked."""
    status = section(obj, "status")
    for entry in entries(section(status, "inventory"), "entries"):
        # NAMESPACE_NAME_GROUP_KIND, where a colon in an RBAC name is written as two underscores.
        namespace, _, rest = text(entry, "id").partition("_")
        name, group, kind = ["", "", *rest.rsplit("_", 2)][-3:]
        yield Kind(group, text(entry, "v") or "v1", kind), namespace, name.replace("__", ":")
    for entry in entries(status, "resources"):
        if not (entry.get("hook") or entry.get("requiresPruning")):
            type_ = Kind(text(entry, "group"), text(entry, "version") or "v1", text(entry, "kind"))
            yield type_, text(entry, "namespace"), text(entry, "name")


def deploys_elsewhere(obj: Json) -> bool:
    spec = section(obj, "spec")
    server, name = (text(section(spec, "destination"), key) for key in ("server", "name"))
    is_here = server.rstrip("/").removesuffix(":443").removesuffix(".cluster.local") in (
        "",
        "https://kubernetes.default.svc",
    )
    return bool(spec.get("kubeConfig")) or not is_here or (not server and name not in ("", "in-cluster"))


def _source(obj: Json, wanted: str) -> Sync:
    return Sync(_texts(dig(obj, "status.artifact.revision")))


def _kustomization(obj: Json, wanted: str) -> Sync:
    status = section(obj, "status")
    applied = _texts(status.get("lastAppliedRevision"), status.get("lastAppliedOriginRevision"))
    history = _texts(*(dig(each, "metadata.revision") for each in entries(status, "history")))
    return _with_flux_attempt(status, applied, history)


def _helm_release(obj: Json, wanted: str) -> Sync:
    status = section(obj, "status")
    releases = entries(status, "history")
    deployed = next((each for each in releases if each.get("status") == "deployed"), {})
    # Only the beta versions of the API have lastAppliedRevision.
    applied = _texts(
        deployed.get("chartVersion") or status.get("lastAppliedRevision"), deployed.get("ociDigest")
    )
    return _with_flux_attempt(status, applied, _texts(*(each.get("chartVersion") for each in releases)))


def _with_flux_attempt(status: Json, applied: tuple[str, ...], history: tuple[str, ...]) -> Sync:
    attempted = _texts(status.get("lastAttemptedRevision"), status.get("lastAttemptedRevisionDigest"))
    ready, stalled = find_condition(status, "Ready") or {}, find_condition(status, "Stalled") or {}
    reason = text(ready, "reason")
    if not truth(stalled) and (truth(ready) is not False or reason in _WAITING_REASONS):
        return Sync(applied, attempted, history)
    # Once a failed upgrade is rolled back, Ready tells only of that.
    released = find_condition(status, "Released") or {}
    told = next(each for each in (released, ready, stalled) if each is stalled or truth(each) is False)
    is_final = bool(truth(stalled)) or reason in _FINAL_REASONS
    failure = text(told, "reason"), describe(told)
    return Sync(applied, attempted, history, failure, is_final, reason == "HealthCheckFailed")


def _application(obj: Json, wanted: str) -> Sync:
    status = section(obj, "status")
    sync, operation = section(status, "sync"), section(status, "operationState")
    # sync.revision is what the cluster was compared with, which it need not have.
    compared = _argo_revisions(sync, section(sync, "comparedTo"))
    result, phase = section(operation, "syncResult"), operation.get("phase")
    attempted = _argo_revisions(result, result) or _argo_revisions(
        section(section(operation, "operation"), "sync")
    )
    applied: tuple[str, ...] = ()
    if sync.get("status") == "Synced":
        applied = compared
    elif phase == "Succeeded" and names_revision(wanted, (*compared, *attempted)):
        applied = attempted
    history = tuple(revision for each in entries(status, "history") for revision in _argo_revisions(each))
    hook_failed = any(
        each.get("hookType") and each.get("hookPhase") in ("Failed", "Error")
        for each in entries(result, "resources")
    )
    # While it retries, the phase stays Running; automated sync never tries a failed commit again.
    if phase in ("Failed", "Error") and not obj.get("operation") and (hook_failed or not applied):
        return Sync(applied, attempted, history, ("SyncFailed", steady(text(operation, "message"))), True)
    return Sync(applied, attempted, history)


def _argo_revisions(state: Json, sources: Json | None = None) -> tuple[str, ...]:
    """Argo CD resolves a tag to its commit, so only the source still has the tag."""
    several = state.get("revisions")
    found = _texts(state.get("revision"), *(several if isinstance(several, list) else ()))
    listed = [section(sources, "source"), *entries(sources, "sources")] if sources and found else []
    return (*found, *_texts(*(each.get("targetRevision") for each in listed)))


def _texts(*values: object) -> tuple[str, ...]:
    return tuple(value for value in values if isinstance(value, str) and value)


_READERS = {
    ("kustomize.toolkit.fluxcd.io", "Kustomization"): _kustomization,
    ("helm.toolkit.fluxcd.io", "HelmRelease"): _helm_release,
    ("argoproj.io", "Application"): _application,
}
