"""The last lines of crashed containers, fetched once for each cause of a rollout."""

from collections.abc import Callable

import anyio

from rollout_watch.diagnosis.facts import Pod
from rollout_watch.kube.failures import RequestError
from rollout_watch.rules import Symptom
from rollout_watch.watch.factory import InformerFactory

# A container whose last words differ each time is a new cause each time.
_MOST_FETCHES = 8
_PATIENCE = 10.0


class Logs:
    def __init__(
        self, informers: InformerFactory, slots: anyio.Semaphore, namespace: str, done: Callable[[], None]
    ) -> None:
        self._informers = informers
        self._slots = slots
        self._namespace = namespace
        self._done = done
        # By the symptom's message; None while they are being fetched.
        self._tails: dict[str, str | None] = {}

    @property
    def is_complete(self) -> bool:
        return None not in self._tails.values()

    def of(self, pod: Pod, symptom: Symptom) -> str | None:
        if (
            symptom.container
            and symptom.step == "run"
            and symptom.message not in self._tails
            and len(self._tails) < _MOST_FETCHES
        ):
            self._tails[symptom.message] = None
            self._informers.tasks.start_soon(self._fetch, pod.name, symptom.container, symptom)
        return self._tails.get(symptom.message) or None

    async def _fetch(self, pod: str, container: str, symptom: Symptom) -> None:
        try:
            async with self._slots:
                with anyio.fail_after(_PATIENCE):
                    tail = await self._informers.reader.log_tail(
                        self._namespace, pod, container, previous=symptom.previous
                    )
        except (RequestError, TimeoutError) as error:
            tail = f"(no logs: {str(error) or 'no answer in time'})"
        self._tails[symptom.message] = tail
        self._done()
