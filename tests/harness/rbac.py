"""ServiceAccounts with exactly the rights that a test asks for."""

import secrets
from dataclasses import dataclass
from itertools import product
from pathlib import Path

from tests.harness.objects import custom, ref
from tests.harness.waiting import until

_GROUP = "rbac.authorization.k8s.io"


@dataclass(frozen=True)
class User:
    username: str
    token: str
    kubeconfig: Path


def rule(resources, verbs="get,list,watch", names=None):
    """An RBAC rule for one API group: `rule("deployments.apps,replicasets.apps", "get", names=["web"])`."""
    parts = [resource.partition(".") for resource in resources.split(",")]
    (group,) = {group for _, _, group in parts}
    limited = {"resourceNames": list(names)} if names else {}
    return {"apiGroups": [group], "resources": [p[0] for p in parts], "verbs": verbs.split(","), **limited}


def create_account(api, namespace):
    return api.create(ref("ServiceAccount", f"user-{secrets.token_hex(4)}", namespace))


def username_of(account):
    return "system:serviceaccount:{namespace}:{name}".format(**account["metadata"])


def token_of(api, account):
    request = {"spec": {"expirationSeconds": 86400}}
    return api.request("POST", api.path(account) + "/token", request)["status"]["token"]


def grant(api, username, rules, namespace=None):
    """Give `rules` in one namespace, or everywhere, and wait until they are in force. Returns the binding."""
    kind, name = "Role" if namespace else "ClusterRole", f"grant-{secrets.token_hex(4)}"
    api.create(custom(f"{_GROUP}/v1", kind, name, namespace, rules=list(rules)))
    role = {"apiGroup": _GROUP, "kind": kind, "name": name}
    subjects = [{"apiGroup": _GROUP, "kind": "User", "name": username}]
    binding = api.create(
        custom(f"{_GROUP}/v1", f"{kind}Binding", name, namespace, roleRef=role, subjects=subjects)
    )
    for granted in rules:
        for question in _questions(granted, namespace):
            until(lambda q=question: _allowed(api, username, q), what=f"the right to {question}")
    return binding


def _questions(granted, namespace):
    verb, name = granted["verbs"][0], granted.get("resourceNames", [""])[0]
    for path in granted.get("nonResourceURLs", ()):
        yield {"nonResourceAttributes": {"verb": verb, "path": path}}
    for group, full_name in product(granted.get("apiGroups", ()), granted.get("resources", ())):
        resource, _, subresource = full_name.partition("/")
        where = {"group": group, "resource": resource, "subresource": subresource, "namespace": namespace}
        yield {"resourceAttributes": {"verb": verb, "name": name, **where}}


def _allowed(api, username, question):
    review = {"spec": {"user": username, **question}}
    return api.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", review)["status"][
        "allowed"
    ]
