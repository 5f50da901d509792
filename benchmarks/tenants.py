"""Namespaces with one Deployment each, and a user who has rights in each of them and nowhere else."""

import json

from benchmarks.fleet import Fleet, each
from tests.harness import objects, rbac

_RBAC = "rbac.authorization.k8s.io"
_RULES = [rbac.rule("deployments.apps,replicasets.apps"), rbac.rule("pods,events")]


class Tenants:
    def __init__(self, cluster) -> None:
        self._cluster, self.fleets = cluster, []
        self.user = cluster.user(cluster.create_namespace())
        cluster.api.apply(objects.custom(f"{_RBAC}/v1", "ClusterRole", "tenant", rules=_RULES))

    def grow(self, count: int) -> None:
        each(self._add, range(count - len(self.fleets)))
        # Once a later grant is in force, so are theirs.
        rbac.grant(self._cluster.api, self.user.username, _RULES, self._cluster.create_namespace())

    def manifests(self):
        path = self._cluster.folder / f"tenants-{len(self.fleets)}.json"
        path.write_text("\n".join(json.dumps(fleet.ref(fleet.names[0])) for fleet in self.fleets))
        return path

    def _add(self, _) -> None:
        self.fleets.append(fleet := Fleet(self._cluster, 1))
        fleet.add_pods()
        role = {"apiGroup": _RBAC, "kind": "ClusterRole", "name": "tenant"}
        subjects = [{"apiGroup": _RBAC, "kind": "User", "name": self.user.username}]
        self._cluster.api.create(
            objects.custom(
                f"{_RBAC}/v1", "RoleBinding", "tenant", fleet.namespace, roleRef=role, subjects=subjects
            )
        )
