"""What one wait asks of an object, beyond the verdict that all waits share."""

from msgspec.structs import replace

from rollout_watch.base.model import Status, Verdict, is_guess
from rollout_watch.status.options import Options
from rollout_watch.status.store import Record
from rollout_watch.targets import Target
from rollout_watch.watch.scope import Key


class Criteria:
    def __init__(self, names: dict[Key, Target], options: Options) -> None:
        self._names = names
        self._goal = options.goal
        self._strict = options.strict and options.goal == "ready"
        self._first_uids: dict[Key, str | None] = {}

    def is_met(self, record: Record) -> bool:
        snapshot, verdict = record.snapshot, record.verdict
        if self._goal == "delete":
            if snapshot is None or record.key not in self._names:
                return snapshot is None
            # As in kubectl, a new object under the same name shows that the old one is gone.
            return self._first_uids.setdefault(record.key, snapshot.uid) != snapshot.uid
        if snapshot is None or (self._goal == "ready" and verdict.status is not Status.CURRENT):
            return False
        return not self._is_refused_guess(verdict) and self._awaited_generation(record) is None

    def has_failed(self, record: Record) -> bool:
        is_failed = record.verdict.status is Status.FAILED and self._goal == "ready"
        return is_failed and self._awaited_generation(record) is None

    def verdict_on(self, record: Record) -> Verdict:
        """The shared verdict, with what only this wait knows."""
        verdict, target = record.verdict, self._names.get(record.key)
        if self._goal == "delete":
            return verdict
        if (generation := self._awaited_generation(record)) is not None:
            message = f"waiting for generation {generation}, which the manifest gives"
            hint = "apply that manifest, or remove its metadata.generation"
            return Verdict(Status.IN_PROGRESS, "OldGeneration", message, verdict.rule, hint=hint)
        if verdict.reason == "NotFound" and target is not None and target.uid is not None:
            hint = "its manifest has a uid, so it existed once; a Job's TTL may have removed it"
            return replace(verdict, hint=hint)
        if self._is_refused_guess(verdict):
            return replace(verdict, hint="--strict accepts no assumption; give a rule, or use --assume-ready")
        return verdict

    def _is_refused_guess(self, verdict: Verdict) -> bool:
        return self._strict and is_guess(verdict.assumed, verdict.rule)

    def _awaited_generation(self, record: Record) -> int | None:
        """That of the manifest, while the object is still behind it."""
        target, snapshot = self._names.get(record.key), record.snapshot
        # Another uid is another object, as in a manifest that was saved from another cluster.
        if target is None or snapshot is None or target.uid not in (None, snapshot.uid):
            return None
        is_behind = snapshot.generation is not None and snapshot.generation < (target.generation or 0)
        return target.generation if is_behind else None
