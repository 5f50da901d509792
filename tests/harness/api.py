"""A small synchronous admin client.

An object is addressed by a dict with its apiVersion, kind and metadata: a manifest, an earlier
answer, or `objects.ref(...)`.
"""

import http.client
import select
import ssl
from collections import deque
from urllib.parse import quote, urlencode, urlsplit

import msgspec

from tests.harness import objects
from tests.harness.waiting import TIMEOUT, async_until, until

MERGE_PATCH = "application/merge-patch+json"
AGGREGATED_DISCOVERY = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"


class ApiError(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"{status}: {message}")
        self.status = status


class Api:
    def __init__(self, server: str, ca_file, token: str) -> None:
        self._address = urlsplit(server).netloc
        self._tls = ssl.create_default_context(cafile=ca_file)
        self.headers = {"Authorization": f"Bearer {token}", "User-Agent": "harness"}
        self._idle: deque[http.client.HTTPSConnection] = deque()
        self._resources: dict[tuple[str, str], dict] = {}

    def apply(self, obj):
        """Server-side apply. Like every write, it returns the stored object."""
        stale = ("managedFields", "resourceVersion", "uid")
        body = {**obj, "metadata": {k: v for k, v in obj["metadata"].items() if k not in stale}}
        path = self.path(obj) + "?fieldManager=harness&force=true"
        return self.request("PATCH", path, body, content_type="application/apply-patch+yaml")

    def create(self, obj):
        return self.request("POST", self.path(obj, collection=True), obj)

    def get(self, obj):
        """The stored object, or None."""
        try:
            return self.request("GET", self.path(obj))
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    def list(self, kind, namespace=None, *, labels=None, fields=None):
        """`kind` is as in `objects.ref`, or an object whose kind and namespace are meant."""
        like = objects.ref(kind, None, namespace) if isinstance(kind, str) else kind
        query = urlencode({"labelSelector": labels or "", "fieldSelector": fields or ""})
        items = self.request("GET", f"{self.path(like, collection=True)}?{query}")["items"]
        return [{"apiVersion": like["apiVersion"], "kind": like["kind"], **item} for item in items]

    def patch(self, obj, patch, *, manager=None):
        path = self.path(obj) + (f"?fieldManager={manager}" if manager else "")
        return self.request("PATCH", path, patch, content_type=MERGE_PATCH)

    def patch_status(self, obj, status):
        """Merge `status` into the status subresource."""
        return self.request("PATCH", self.path(obj) + "/status", {"status": status}, content_type=MERGE_PATCH)

    def replace_status(self, obj):
        return self.request("PUT", self.path(obj) + "/status", obj)

    def delete(self, obj, *, grace=None, propagation="Background", uid=None):
        """Ask for deletion; finalizers may keep the object for longer."""
        options = {
            "gracePeriodSeconds": grace,
            "propagationPolicy": propagation,
            "preconditions": {"uid": uid},
        }
        return self.request("DELETE", self.path(obj), options)

    def until(self, obj, predicate=bool, *, timeout=TIMEOUT):
        """Return the object once it exists and satisfies `predicate`. A missing key means "not yet"."""
        return until(lambda: self._satisfying(obj, predicate), timeout=timeout, what=self.path(obj))

    async def async_until(self, obj, predicate=bool, *, timeout=TIMEOUT):
        return await async_until(
            lambda: self._satisfying(obj, predicate), timeout=timeout, what=self.path(obj)
        )

    def until_gone(self, obj, *, timeout=TIMEOUT):
        until(lambda: self.get(obj) is None, timeout=timeout, what=f"the end of {self.path(obj)}")

    def install_crd(self, group, kind, **options):
        return self.until_served(self.apply(objects.crd(group, kind, **options)))

    def until_served(self, crd):
        """Wait until each version is served and in discovery."""
        group, kind, plural = crd["spec"]["group"], *map(crd["spec"]["names"].get, ("kind", "plural"))
        for version in crd["spec"]["versions"]:
            self._resources.pop((f"{group}/{version['name']}", kind), None)
            until(lambda v=version["name"]: self._serves(group, v, plural), what=f"{plural}.{group}")
        return crd

    def path(self, obj, *, collection=False):
        api_version, kind, metadata = obj["apiVersion"], obj["kind"], obj["metadata"]
        path = f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"
        if (api_version, kind) not in self._resources:
            for resource in self.request("GET", path)["resources"]:
                if "/" not in resource["name"]:
                    self._resources[api_version, resource["kind"]] = resource
        resource = self._resources[api_version, kind]
        if resource["namespaced"] and metadata.get("namespace"):
            path += f"/namespaces/{metadata['namespace']}"
        path += f"/{resource['name']}"
        return path if collection else f"{path}/{quote(metadata['name'], safe='')}"

    def request(self, method, path, body=None, *, content_type="application/json", accept="application/json"):
        headers = {**self.headers, "Content-Type": content_type, "Accept": accept}
        connection = self._reuse() or self.connect()
        try:
            connection.request(method, path, None if body is None else msgspec.json.encode(body), headers)
            response = connection.getresponse()
            data = response.read()
        except BaseException:
            connection.close()
            raise
        self._idle.append(connection)
        if response.status >= 400:
            raise ApiError(response.status, f"{method} {path}: {data.decode(errors='replace')}")
        return (
            msgspec.json.decode(data) if "json" in response.getheader("Content-Type", "") else data.decode()
        )

    def connect(self, timeout=TIMEOUT):
        return http.client.HTTPSConnection(self._address, context=self._tls, timeout=timeout)

    def close(self):
        while self._idle:
            self._idle.pop().close()

    def _reuse(self):
        while True:
            try:
                connection = self._idle.pop()
            except IndexError:
                return None
            if connection.sock:
                # An idle connection is readable only when the server has closed it.
                poll = select.poll()
                poll.register(connection.sock, select.POLLIN)
                if not poll.poll(0):
                    return connection
            connection.close()

    def _satisfying(self, obj, predicate):
        stored = self.get(obj)
        try:
            return stored if stored and predicate(stored) else None
        except LookupError:
            return None

    def _serves(self, group, version, plural):
        try:
            self.request("GET", f"/apis/{group}/{version}/{plural}?limit=1")
            # Answers 429 until the watch cache has filled.
            self.request("GET", f"/apis/{group}/{version}/{plural}?resourceVersion=0")
            legacy = self.request("GET", f"/apis/{group}/{version}")["resources"]
        except ApiError as error:
            if error.status not in (404, 429, 503):
                raise
            return False
        return any(resource["name"] == plural for resource in legacy) and any(
            (item["metadata"].get("name"), served["version"], resource["resource"])
            == (group, version, plural)
            for item in self.request("GET", "/apis", accept=AGGREGATED_DISCOVERY)["items"]
            for served in item.get("versions", ())
            for resource in served.get("resources", ())
        )
