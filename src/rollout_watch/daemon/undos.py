"""Which rollouts go back to an earlier pod template."""

from collections.abc import Callable
from functools import partial

from msgspec import Struct

from rollout_watch.base.clock import now
from rollout_watch.base.model import Identity, identity
from rollout_watch.base.scheduler import Scheduler, Timer
from rollout_watch.tracker import Change, RollbackLookup, StandingObservation

# As many as controllers keep by default.
_REMEMBERED = 10
LOOKUP_PATIENCE = 2.0


class _Templates(Struct):
    """The checksums that one object has had, the latest last."""

    seen: tuple[int | None, ...]
    # There were no others: the daemon saw the object's creation, and has forgotten none.
    is_complete: bool


class _Question(Struct):
    lookup: RollbackLookup
    timer: Timer
    deadline: float
    answered: Callable[[bool], None]


class Undos:
    """A template that the daemon has seen tells at once. For others, the stored revisions are read."""

    def __init__(self, scheduler: Scheduler, observation: StandingObservation) -> None:
        self._scheduler, self._observation = scheduler, observation
        self._templates: dict[Identity, _Templates] = {}
        self._questions: dict[Identity, _Question] = {}

    def note_start(self, change: Change) -> bool:
        """Whether this new rollout is known to be an undo."""
        key, snapshot, before = identity(change.ref), change.snapshot, change.before
        if snapshot is None or snapshot.template is None:
            return False
        if before is None or before.uid != snapshot.uid:
            self._templates[key] = _Templates((snapshot.template,), snapshot.generation == 1)
            return False
        known = self._templates.get(key) or _Templates((before.template,), False)
        seen = (*known.seen, snapshot.template)
        is_complete = known.is_complete and not snapshot.after_gap and len(seen) <= _REMEMBERED
        self._templates[key] = _Templates(seen[-_REMEMBERED:], is_complete)
        return snapshot.template in known.seen

    def forget(self, key: Identity) -> None:
        self._templates.pop(key, None)

    def ask(self, change: Change, answered: Callable[[bool], None]) -> bool:
        """About a rollout that is ending. False if there is nothing to read, and then no answer comes."""
        key, progress = identity(change.ref), change.verdict.progress
        known = self._templates.get(key)
        # Until a pod is updated, the newest stored revision may be the one before.
        has_acted = bool(progress.get("updated")) or progress.get("desired") == 0
        if (known and known.is_complete) or "updated" not in progress or not has_acted:
            return False
        timer = Timer(self._scheduler, partial(self._check, key))
        lookup = self._observation.look_up_rollback(change, lambda: timer.set(now()))
        if lookup is not None:
            self._questions[key] = _Question(lookup, timer, now() + LOOKUP_PATIENCE, answered)
            timer.set(now())
        return lookup is not None

    def conclude(self, key: Identity, is_undo: bool = False) -> None:
        """Any open question about this object is answered now."""
        if (question := self._questions.pop(key, None)) is not None:
            question.timer.discard()
            question.lookup.close()
            question.answered(is_undo)

    def _check(self, key: Identity) -> None:
        question = self._questions[key]
        answer = question.lookup.answer()
        if answer is not None or question.lookup.is_forbidden or now() >= question.deadline:
            self.conclude(key, bool(answer))
        else:
            question.timer.set(question.deadline)
