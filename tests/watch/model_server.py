"""An API server in memory, in the place of a Connection, for faults and spans of time that a real one
cannot be made to show on demand. Everything above the Connection is the real code."""

import asyncio
import json
import random
from contextlib import asynccontextmanager

import anyio

from rollout_watch.base.selector import Selector
from rollout_watch.kube.failures import ApiError, TransportError
from rollout_watch.status.bus import Bus
from rollout_watch.status.cluster import Cluster

GROUP = "model.example.com"
PLURALS = ("widgets", "gadgets")


def now():
    return asyncio.get_running_loop().time()


def is_ready(obj):
    return obj is not None and obj["status"]["conditions"][0]["status"] == "True"


class Watch:
    def __init__(self, selects, after, lag):
        self.selects, self.after, self.lag = selects, after, lag
        self.queue = asyncio.Queue()
        self.silent = False


class ModelServer:
    server = "https://model.invalid"
    namespace = "a"

    def __init__(self, chance=None):
        self.chance = chance or random.Random(0)
        self.version = 100
        self.compacted = 0
        # By (plural, namespace, name).
        self.objects = {}
        self.log = []
        # The objects as they were after each write, and when.
        self.history = [(0.0, {})]
        self.watches = []
        self.requests = []
        # What the next requests get instead of an answer.
        self.faults = []
        self.down_until = 0.0
        # Verbs, and the scopes "cluster" and "namespace", that get 403.
        self.denied, self.refused = set(), set()
        # A verb's requests raise this error, after this many seconds.
        self.broken = {}
        self.page_size = 500
        # Seconds that each event of a new watch takes.
        self.lag = 0.0
        self._pages = {}

    def write(self, key, *, ready, labels=None, new_uid=False):
        old = self.objects.get(key)
        if old and new_uid:
            self.delete(key)
            old = None
        self.version += 1
        metadata = {"namespace": key[1], "name": key[2], "resourceVersion": str(self.version)}
        metadata["uid"] = old["metadata"]["uid"] if old else f"uid-{self.version}"
        metadata["labels"] = labels if labels is not None else old["metadata"]["labels"] if old else {}
        new = {"metadata": metadata, "status": {"conditions": [{"type": "Ready", "status": str(ready)}]}}
        self.objects[key] = new
        self._record(key, old, new)

    def delete(self, key):
        if old := self.objects.pop(key, None):
            self.version += 1
            self._record(key, old, None)

    def compact(self):
        self.compacted = self.version
        self._pages.clear()

    def restore(self, objects, version):
        """Go back to a backup."""
        self.objects, self.version, self.log = dict(objects), version, []

    def send(self, item):
        """Bytes for every watch, an exception to end them with, or None for a clean end."""
        for watch in self.watches:
            watch.queue.put_nowait(item)

    def outage(self, seconds):
        self.down_until = now() + seconds
        self.send(TransportError("connection reset"))

    def repeat(self, steps_back):
        if len(self.log) >= steps_back:
            for watch in self.watches:
                self._tell(watch, *self.log[-steps_back])

    def seen(self, verb):
        return [(time, query) for time, seen, query in self.requests if seen == verb]

    async def authenticate(self):
        pass

    async def get(self, path, query=(), *, accept="", limit=None):
        query = dict(query)
        if path in ("/api", "/apis"):
            await self._arrive("discovery", query)
            return _discovery(path)
        if not query:
            await self._arrive("get", query)
            self._authorise("get")
            _, namespace, plural, name = path.rsplit("/", 3)
            if (plural, namespace, name) not in self.objects:
                raise ApiError(404, "NotFound")
            return json.dumps(self.objects[plural, namespace, name]).encode()
        await self._arrive("metadata" if "Partial" in accept else "list", query)
        self._authorise("list", _breadth(path, query))
        if token := query.get("continue"):
            if token not in self._pages:
                raise ApiError(410, "Expired")
            version, items = self._pages[token]
        else:
            selects = _selection(path, query)
            version, items = self.version, [obj for key, obj in self.objects.items() if selects(key, obj)]
        size = min(self.page_size, int(query["limit"]))
        metadata = {"resourceVersion": str(version)}
        if items[size:]:
            metadata["continue"] = f"page-{len(self.requests)}-{self.chance.random()}"
            self._pages[metadata["continue"]] = version, items[size:]
        await asyncio.sleep(self.chance.random() * 0.1)
        return json.dumps({"metadata": metadata, "items": items[:size]}).encode()

    @asynccontextmanager
    async def stream(self, path, query=(), *, accept="", silence):
        query = dict(query)
        await self._arrive("watch", query)
        self._authorise("watch", _breadth(path, query))
        watch = Watch(_selection(path, query), int(query["resourceVersion"]), self.lag)
        if watch.after < self.compacted:
            watch.queue.put_nowait(_line("ERROR", {"kind": "Status", "status": "Failure", "code": 410}))
            watch.queue.put_nowait(None)
        else:
            for entry in self.log:
                self._tell(watch, *entry)
            self.watches.append(watch)
        ending = asyncio.get_running_loop().call_later(
            int(query["timeoutSeconds"]), watch.queue.put_nowait, None
        )
        try:
            yield _Chunks(self, watch, silence)
        finally:
            ending.cancel()
            if watch in self.watches:
                self.watches.remove(watch)

    async def _arrive(self, verb, query):
        self.requests.append((now(), verb, query))
        await asyncio.sleep(self.chance.random() * 0.05)
        if now() < self.down_until:
            raise TransportError("connection refused")
        if self.faults:
            raise self.faults.pop(0)
        if verb in self.broken:
            error, seconds = self.broken[verb]
            await asyncio.sleep(seconds)
            raise error

    def _authorise(self, *needed):
        if refused := self.denied.intersection(needed):
            self.refused |= refused
            raise ApiError(403)

    def _record(self, key, old, new):
        self.log.append((self.version, key, old, new))
        self.history.append((now(), dict(self.objects)))
        for watch in self.watches:
            self._tell(watch, *self.log[-1])

    def _tell(self, watch, version, key, old, new):
        if version <= watch.after:
            return
        was, stays = old and watch.selects(key, old), new and watch.selects(key, new)
        if stays:
            watch.queue.put_nowait(_line("MODIFIED" if was else "ADDED", new))
        elif was:
            last = {**old, "metadata": {**old["metadata"], "resourceVersion": str(version)}}
            watch.queue.put_nowait(_line("DELETED", last))


class _Chunks:
    def __init__(self, server, watch, silence):
        self._chance, self._watch, self._silence = server.chance, watch, silence
        self._rest = b""

    def __aiter__(self):
        return self

    async def __anext__(self):
        watch = self._watch
        if not self._rest:
            with anyio.move_on_after(self._silence) as silence:
                await asyncio.sleep(watch.lag)
                item = await watch.queue.get()
                while watch.silent:
                    await watch.queue.get()
            if silence.cancelled_caught:
                raise TransportError("silence")
            if item is None:
                raise StopAsyncIteration
            if isinstance(item, Exception):
                raise item
            self._rest = item
        size = self._chance.choice([len(self._rest), self._chance.randint(1, len(self._rest))])
        chunk, self._rest = self._rest[:size], self._rest[size:]
        return chunk


@asynccontextmanager
async def engine_on(server):
    """The engine, and the list that gets its events."""
    bus, events = Bus(), []
    bus.listeners.append(events.append)
    async with anyio.create_task_group() as tasks:
        yield Cluster(server, tasks, bus), events
        tasks.cancel_scope.cancel()


def _line(change, obj):
    return json.dumps({"type": change, "object": obj}).encode() + b"\n"


def _breadth(path, query):
    return "cluster" if "/namespaces/" not in path else "name" if "fieldSelector" in query else "namespace"


def _selection(path, query):
    *_, before, namespace, plural = path.split("/")
    name = query.get("fieldSelector", "").partition("=")[2]
    labels = Selector.parse(query["labelSelector"]) if "labelSelector" in query else None
    return lambda key, obj: (
        key[0] == plural
        and (before != "namespaces" or key[1] == namespace)
        and name in ("", key[2])
        and (labels is None or labels.matches(obj["metadata"]["labels"]))
    )


def _discovery(path):
    resources = [
        {
            "resource": plural,
            "responseKind": {"kind": plural[:-1].title()},
            "scope": "Namespaced",
            "verbs": ["get", "list", "watch"],
            "subresources": [{"subresource": "status"}],
        }
        for plural in PLURALS
    ]
    group = {"metadata": {"name": GROUP}, "versions": [{"version": "v1", "resources": resources}]}
    return json.dumps({"kind": "APIGroupDiscoveryList", "items": [group] if path == "/apis" else []}).encode()
