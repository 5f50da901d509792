"""An API server with controllers, a scheduler, a garbage collector and the stand-in kubelet."""

from collections import deque
from itertools import cycle

from tests.harness import objects
from tests.harness.kubelet import Kubelet
from tests.virtual.api import VirtualApi, owner_uids
from tests.virtual.controllers import NODES, workloads


class VirtualCluster:
    kubeconfig = None

    def __init__(self, server):
        self.server = server
        self.api = VirtualApi(self.server)
        self.kubelet = Kubelet(self.api)
        self._changes = deque()
        self._nodes = cycle(NODES)
        for name in NODES:
            self.api.create(objects.node(name))
        self.server.listeners.append(lambda _, old, new: self._changes.append((old, new)))
        self.api.controllers += [workloads, self._follow_changes]

    def create_namespace(self):
        """The first is "a", the default one."""
        name = chr(ord("a") + len(self.api.list("Namespace")))
        self.api.create(objects.ref("Namespace", name) | {"status": {"phase": "Active"}})
        return name

    def _follow_changes(self, api):
        while self._changes:
            old, new = self._changes.popleft()
            if new is None:
                for each in list(self.server.objects.values()):
                    if old["metadata"]["uid"] in owner_uids(each):
                        api.delete(each)
            elif new["kind"] in ("ConfigMap", "Secret"):
                self.kubelet.on_config("MODIFIED", new)
            elif new["kind"] == "Pod" and api.get(new) == new:
                if "nodeName" in new["spec"]:
                    self.kubelet.on_pod("MODIFIED", api.get(new))
                elif "schedulerName" not in new["spec"]:
                    self.server.put(
                        ("pods", new["metadata"]["namespace"], new["metadata"]["name"]),
                        {**new, "spec": {**new["spec"], "nodeName": next(self._nodes)}},
                    )
