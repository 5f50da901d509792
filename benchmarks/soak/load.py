"""What the daemon has to bear: writes, network faults and clients. Each step has its own thread."""

import http.client
import itertools
import json
import random
import time
from collections import Counter
from contextlib import closing, suppress

from tests.harness import objects
from tests.harness.proxy import error_event

_POPULATION = 60
_BUILDERS = (*[objects.deployment] * 5, objects.statefulset, objects.daemonset, objects.job)
_TAGS = (*["good"] * 8, "missing", "crash")


class Client:
    def __init__(self, port: int) -> None:
        self._port = port

    def open(self, path, body=None, *, headers=None, timeout=60):
        connection = http.client.HTTPConnection("127.0.0.1", self._port, timeout=timeout)
        headers = {"Content-Type": "application/json"} if body else headers or {}
        connection.request("POST" if body else "GET", path, body and json.dumps(body), headers)
        return closing(connection)

    def ask(self, path, body=None) -> tuple[int, bytes]:
        with self.open(path, body) as connection:
            response = connection.getresponse()
            return response.status, response.read()

    def is_ready(self) -> bool:
        with suppress(ConnectionRefusedError):
            return self.ask("/readyz")[0] == 200
        return False


class Load:
    def __init__(self, cluster, namespace, proxy, client: Client) -> None:
        self._cluster, self._namespace, self._proxy, self._client = cluster, namespace, proxy, client
        self.counts = Counter()
        self._random = random.Random(1)
        self._serial = itertools.count()
        # No name comes back, so whatever the daemon keeps by name would pile up.
        self._live: dict[str, object] = {}

    def steps(self) -> dict:
        """Each step, and the pause in seconds after it."""
        return {self._write: 0.1, self._break: 5, self._wait: 0.2, self._leave_a_wait: 0.3, self._read: 0.3}

    def _write(self) -> None:
        api, pick, serial = self._cluster.api, self._random.choice, next(self._serial)
        image = f"registry.example.com/app:{pick(_TAGS)}-{serial}"
        if len(self._live) < _POPULATION:
            name, build = f"app-{serial}", pick(_BUILDERS)
            api.apply(build(name, self._namespace, image=image))
            self._live[name] = build
            self.counts["objects created"] += 1
            return
        name = pick(list(self._live))
        obj = self._live[name](name, self._namespace, image=image)
        if obj["kind"] == "Job" or self._random.random() < 0.4:
            del self._live[name]
            api.delete(obj)
            self.counts["objects deleted"] += 1
        else:
            api.apply(obj)
            self.counts["objects updated"] += 1

    def _break(self) -> None:
        proxy, fault = self._proxy, self._random.choice(("cut", "cut", "half a line", "410", "closed port"))
        if fault == "410":
            proxy.push(error_event(410))
        if fault == "closed port":
            proxy.refuse()
            time.sleep(1)
            proxy.accept()
        else:
            self.counts["watches cut"] += proxy.cut(half_line=fault == "half a line")
        self.counts["network faults"] += 1

    def _wait(self) -> None:
        names = [name for name, build in self._live.copy().items() if build is objects.deployment]
        if names:
            status, body = self._client.ask("/v1/wait", self._wait_for(self._random.choice(names), "1s"))
            summary = json.loads(body)
            assert summary.get("type") == "summary", f"/v1/wait answered {status}: {body}"
            self.counts[f"waits that ended as {summary['outcome']}"] += 1

    def _leave_a_wait(self) -> None:
        request = self._wait_for(f"never-{next(self._serial)}", "30m")
        with self._client.open("/v1/wait", request, timeout=0.3) as connection, suppress(TimeoutError):
            response = connection.getresponse()
            raise AssertionError(f"a wait for nothing ended with {response.status}: {response.read()}")
        self.counts["waits abandoned"] += 1

    def _read(self) -> None:
        for path in ("/healthz", "/metrics", "/v1/objects"):
            status, body = self._client.ask(path)
            assert status == 200, f"{path} answered {status}: {body}"
        accept = self._random.choice(("text/event-stream", "*/*"))
        with self._client.open("/v1/events", headers={"Accept": accept}) as connection:
            response = connection.getresponse()
            assert response.status == 200 and response.readline(), f"/v1/events answered {response.status}"
        self.counts["event readers that left"] += 1

    def _wait_for(self, name, timeout) -> dict:
        return {"targets": [f"deploy/{name}"], "namespace": self._namespace, "timeout": timeout}
