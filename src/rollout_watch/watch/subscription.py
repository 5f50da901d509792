"""A subscriber's hold on the streams that cover its scopes."""

import math
from collections.abc import Collection

import anyio

from rollout_watch.base.clock import now
from rollout_watch.base.listeners import Listeners
from rollout_watch.watch.barrier import Claim, ReadBarrier
from rollout_watch.watch.reflector import Reflector
from rollout_watch.watch.scope import Scope
from rollout_watch.watch.snapshot import Snapshot


class Stream:
    """A running reflector, its read barrier, and who depends on them."""

    def __init__(self, reflector: Reflector) -> None:
        self.reflector = reflector
        self.barrier = ReadBarrier(reflector)
        self.subscriptions: set[Subscription] = set()
        self._lifetime = anyio.CancelScope()

    async def run(self) -> None:
        with self._lifetime:
            await self.reflector.run()

    def close(self) -> None:
        self.reflector.close()
        self.barrier.close()
        self._lifetime.cancel()


class Subscription:
    def __init__(self, scopes: Collection[Scope], quiet: bool) -> None:
        self.scopes = scopes
        # Its streams' state changed, or a proof arrived. A listener must not subscribe or unsubscribe.
        self.changed: Listeners[[]] = Listeners()
        # Its streams are not the subject of `stream` events.
        self.quiet = quiet
        self._opened_at = now()
        self._claims: dict[Stream, Claim] = {}

    @property
    def reflectors(self) -> list[Reflector]:
        return [stream.reflector for stream in self._claims]

    @property
    def in_sync(self) -> bool:
        # Streams sync in the order of their creation, so the last says no soonest.
        return all(stream.reflector.in_sync for stream in reversed(self._claims))

    def is_fresh(self, as_of: float = -math.inf) -> bool:
        """Whether the cache has all writes up to `as_of`, the subscription, and the last interruption.

        If that is not known yet, it is found out, and `changed` follows.
        """
        if not self.in_sync:
            return False
        as_of = max(as_of, self._opened_at)
        answers = [stream.barrier.holds(claim, as_of) for stream, claim in self._claims.items()]
        return all(answers)

    def is_ghost(self, newcomer: Snapshot) -> bool:
        return any(stream.barrier.is_ghost(claim, newcomer) for stream, claim in self._claims.items())

    def is_narrower_than(self, stream: Stream) -> bool:
        return any(scope.area != stream.reflector.scope.area for scope in self._claims[stream].scopes)

    def assign(self, serving: dict[Scope, Stream]) -> None:
        """Move to the streams that serve its scopes; with none, let go of all."""
        parts: dict[Stream, list[Scope]] = {}
        for scope in self.scopes if serving else ():
            parts.setdefault(serving[scope], []).append(scope)
        for stream in self._claims.keys() - parts.keys():
            stream.subscriptions.discard(self)
            stream.barrier.forget(self._claims.pop(stream))
        for stream, scopes in parts.items():
            stream.subscriptions.add(self)
            if stream not in self._claims or self._claims[stream].scopes != scopes:
                self._claims[stream] = Claim(scopes, self.changed.notify)
