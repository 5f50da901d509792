"""A wait's targets, sorted by resource once their types are known."""

from collections.abc import Iterable
from typing import Protocol

from rollout_watch.base.errors import InputError
from rollout_watch.kube.resources import Resource
from rollout_watch.status.options import Options
from rollout_watch.status.resolver import Resolver
from rollout_watch.targets import Target
from rollout_watch.watch.scope import Key, Scope


class ResourceQuery:
    """What is wanted of one resource."""

    def __init__(self, resource: Resource, hint_if_missing: str | None) -> None:
        self.resource = resource
        self.hint_if_missing = hint_if_missing
        self.names: dict[Key, Target] = {}
        self.selections: list[Scope] = []
        # What the streams must cover, if not exactly the names and selections.
        self.served_by: list[Scope] | None = None

    @property
    def scopes(self) -> list[Scope]:
        return self.served_by or [*(Scope(*key) for key in self.names), *self.selections]


class Boundary(Protocol):
    """Limits a wait to streams that already run."""

    def confine(self, demand: ResourceQuery, options: Options) -> None:
        """Set `served_by`, or raise."""


def sort_targets(
    targets: Iterable[Target], options: Options, resolver: Resolver, default_namespace: str
) -> tuple[list[ResourceQuery], list[Target]]:
    """The demands, and the targets whose types the cluster may yet get."""
    demands: dict[str, ResourceQuery] = {}
    by_type: dict[object, list[ResourceQuery]] = {}
    pending = []
    for target in targets:
        if target.type not in by_type:
            by_type[target.type] = [
                demands.setdefault(
                    resource.name, ResourceQuery(resource, resolver.hint_if_missing(target.type))
                )
                for resource in resolver.find(target.type)
            ]
        found = by_type[target.type]
        if not found and not resolver.may_arrive(target.type):
            is_path = not target.origin and (target.name or "").endswith((".yaml", ".yml", ".json"))
            raise resolver.unknown(
                target.type, "to read a file, put -f before it" if is_path else target.origin
            )
        if len(found) > 1 and target.name is not None:
            raise InputError(f"{target.type} stands for several types, so it needs a selector or --all")
        if not found:
            pending.append(target)
        for demand in found:
            _add(demand, target, options, default_namespace)
    return list(demands.values()), pending


def _add(demand: ResourceQuery, target: Target, options: Options, default_namespace: str) -> None:
    resource = demand.resource
    if resource.is_secret and options.policy.expression and options.policy.expression.reads is None:
        _refuse_secret_data(options.policy.expression.text)
    namespace = _namespace(target, options, default_namespace) if resource.namespaced else None
    if target.name is None:
        demand.selections.append(Scope(namespace, labels=target.selector))
        return
    earlier = demand.names.setdefault((namespace, target.name), target)
    if (target.generation or 0) > (earlier.generation or 0):
        demand.names[namespace, target.name] = target


def _refuse_secret_data(expression: str) -> None:
    if "metadata" not in expression:
        raise InputError(f"--for {expression} can never hold for a Secret: only its metadata is read")


def _namespace(target: Target, options: Options, default_namespace: str) -> str | None:
    if options.all_namespaces:
        if target.name is None:
            return None
        if not target.origin:
            raise InputError(f"{target.type}/{target.name} cannot be found by name across all namespaces")
    elif target.namespace and options.namespace and target.namespace != options.namespace:
        raise InputError(
            f"{target.origin}: its namespace is {target.namespace}, but {options.namespace} was asked for"
        )
    return target.namespace or options.namespace or default_namespace
