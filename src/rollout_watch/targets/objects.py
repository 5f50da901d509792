"""Targets from whatever a caller of the library has at hand."""

from collections.abc import Iterable, Mapping

from rollout_watch.base.errors import InputError
from rollout_watch.base.selector import Selector
from rollout_watch.targets.arguments import parse_arguments
from rollout_watch.targets.client_models import as_manifest, is_model
from rollout_watch.targets.manifests import manifest_targets
from rollout_watch.targets.target import Target, check_name, check_namespace, without_repeats


def from_objects(objs: object, *, selector: str | None, select_all: bool) -> list[Target]:
    """Read one, or an iterable, of manifests, client models, strings such as "deploy/web", and Targets."""
    parsed = None if selector is None else Selector.parse(selector)
    several = (
        isinstance(objs, Iterable) and not isinstance(objs, str | bytes | Mapping) and not is_model(objs)
    )
    targets: list[Target] = []
    for index, obj in enumerate(objs if several and isinstance(objs, Iterable) else [objs]):
        origin = f"objs[{index}]" if several else "objs"
        if isinstance(obj, Target):
            targets.append(_checked(obj))
        elif isinstance(obj, str):
            targets += parse_arguments(obj.split(), selector=selector, select_all=select_all)
        elif isinstance(obj, Mapping):
            targets += manifest_targets(dict(obj), origin, parsed)
        elif is_model(obj):
            targets += manifest_targets(as_manifest(obj, origin), origin, parsed)
        else:
            raise InputError(
                f"{origin}: expected a manifest dict, a kubernetes-asyncio model or a string such as "
                f"'deploy/web', not {type(obj).__name__}"
            )
    if not targets:
        raise InputError(f"none of the objects matches {parsed}" if parsed else "no objects were given")
    return without_repeats(targets)


def _checked(target: Target) -> Target:
    if target.name is not None:
        check_name(target.name)
    if target.namespace is not None:
        check_namespace(target.namespace)
    return target
