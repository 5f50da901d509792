"""One resource on the server, as whole lists and as batches of changes."""

import random
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager
from functools import cached_property

from msgspec import Struct

from rollout_watch.kube.failures import ApiError, TransportError
from rollout_watch.kube.reader import Query, Reader
from rollout_watch.kube.resources import Resource
from rollout_watch.watch.decoder import METADATA, Decoder, Detail
from rollout_watch.watch.scope import Key, Scope
from rollout_watch.watch.snapshot import Snapshot

PAGE_SIZE = 500
WATCH_SECONDS = (45, 60)
# etcd holds objects of 1.5 MiB by default.
_LONGEST_LINE = 64 * 2**20


class Listing(Struct):
    objects: dict[Key, Snapshot]
    # Where a watch starts; empty when the server gave no such place.
    version: str


class ListWatch:
    def __init__(self, reader: Reader, resource: Resource, detail: Detail) -> None:
        self._reader = reader
        self.resource = resource
        self.type = resource.api_version, resource.kind
        self.detail = detail
        self.decoder = Decoder(resource, detail)

    @cached_property
    def metadata(self) -> "ListWatch":
        """The same resource, read as cheaply as it can be."""
        return ListWatch(self._reader, self.resource, METADATA)

    async def list(self, scope: Scope, *, on_more: Callable[[], None] | None = None) -> Listing:
        """Every page of the scope. `on_more` hears that the first page was not the last."""
        query = self._query(scope)
        page = self.decoder.page(await self._reader.page(query, limit=PAGE_SIZE))
        listing = Listing({snapshot.key: snapshot for snapshot in page.snapshots}, page.version)
        if page.token and on_more is not None:
            on_more()
        while page.token:
            page = self.decoder.page(await self._reader.page(query, limit=PAGE_SIZE, token=page.token))
            listing.objects.update((snapshot.key, snapshot) for snapshot in page.snapshots)
        return listing

    async def get(self, scope: Scope) -> Listing:
        """A named object, for those who may get it but not list it."""
        try:
            snapshot = self.decoder.one(await self._reader.one(self._query(scope)))
        except ApiError as error:
            # A proxy's 404 says nothing about the object.
            if error.code != 404 or error.reason != "NotFound":
                raise
            return Listing({}, "")
        return Listing({snapshot.key: snapshot}, "")

    async def latest_version(self, scope: Scope) -> str:
        source = self.metadata
        return source.decoder.page(await self._reader.page(source._query(scope), limit=1)).version

    def watch(self, scope: Scope, after: str) -> AbstractAsyncContextManager[AsyncIterator[bytes]]:
        return self._reader.watch(self._query(scope), after=after, seconds=random.randint(*WATCH_SECONDS))

    def _query(self, scope: Scope) -> Query:
        labels = scope.labels.text if scope.labels else None
        return Query(
            self.resource, scope.namespace, scope.name, labels, scope.fields, self.decoder.metadata_only
        )


class LineBuffer:
    """Chunks in, whole lines out."""

    def __init__(self) -> None:
        self._partial = bytearray()

    def feed(self, chunk: bytes) -> bytes | memoryview:
        end = chunk.rfind(b"\n") + 1
        if end == len(chunk) and not self._partial:
            return chunk
        if not end:
            self._partial += chunk
            if len(self._partial) > _LONGEST_LINE:
                raise TransportError(f"the watch sent a line of over {_LONGEST_LINE // 2**20} MiB")
            return b""
        lines, self._partial = self._partial, bytearray(chunk[end:])
        lines += memoryview(chunk)[:end]
        return memoryview(lines)

    def finish(self) -> None:
        if self._partial.strip():
            raise TransportError("the watch ended in the middle of an event")


def is_older(version: str | None, than: str | None) -> bool:
    """False also where resourceVersions are not numbers, and so have no order."""
    if not version or not than:
        return False
    sorts_first = version < than if len(version) == len(than) else len(version) < len(than)
    return sorts_first and version.isdecimal() and than.isdecimal()
