import asyncio
from contextlib import AsyncExitStack

from tests.harness import async_until, objects


def ready(value=True, **more):
    return {"conditions": [{"type": "Ready", "status": str(value), **more}]}


FAILED = {"conditions": [{"type": "Stalled", "status": "True", "reason": "Broken"}]}


class Widgets:
    """Custom objects whose status the test writes, since no controller does."""

    def __init__(self, cluster, namespace, kind="Widget", group="tracker.example.com", **crd):
        self.api, self.namespace, self.kind, self.group = cluster.api, namespace, kind, group
        self.crd = self.api.install_crd(group, kind, **crd)

    def manifest(self, name, **fields):
        return objects.custom(f"{self.group}/v1", self.kind, name, self.namespace, **fields)

    def create(self, name, status=None, **fields):
        obj = self.api.apply(self.manifest(name, **{"spec": {"size": 1}, **fields}))
        return self.set(name, status) if status else obj

    def set(self, name, status):
        return self.api.patch_status(self.manifest(name), status)

    def delete(self, name):
        self.api.delete(self.manifest(name))


class Recorder:
    """Collects a tracker's events, and runs waits in the background until its block ends."""

    def __init__(self, tracker):
        self._tracker = tracker
        self.events = []
        self._cursor = 0
        self._tasks = []

    async def __aenter__(self):
        self._stack = AsyncExitStack()
        self._tasks.append(
            asyncio.create_task(self._collect(await self._stack.enter_async_context(self._tracker.events())))
        )
        return self

    async def __aexit__(self, *_):
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await self._stack.aclose()

    def wait(self, objs, **options):
        options = {"timeout": 60, "diagnose": False, "shallow": True, **options}
        self._tasks.append(asyncio.create_task(self._tracker.wait_all(objs, **options)))
        return self._tasks[-1]

    async def until(self, name=None, **fields):
        """The next event with these fields, after the one last returned."""

        def find():
            for index, event in enumerate(self.events[self._cursor :], self._cursor):
                named = name is None or (event.type == "status" and event.object.name == name)
                if named and all(getattr(event, field, None) == value for field, value in fields.items()):
                    self._cursor = index + 1
                    return event
            return None

        try:
            return await async_until(find, timeout=30, what=f"{name} {fields}")
        except AssertionError as error:
            error.add_note("\n".join(map(repr, self.events[-20:])))
            raise

    def statuses(self, name, since=0):
        return [e.status for e in self.events[since:] if e.type == "status" and e.object.name == name]

    async def _collect(self, events):
        async for event in events:
            self.events.append(event)


async def watching(proxy, resource="widgets", count=1):
    await async_until(lambda: len(proxy.watches(resource)) == count, what=f"{count} watches of {resource}")
