"""The resources that a cluster serves, and kubectl's way of finding one by name."""

from collections.abc import Iterable, Iterator

from msgspec import Struct

from rollout_watch.base.model import Kind

_BUILT_IN_PREFIXES = """
    admissionregistration apiextensions apiregistration authentication authorization certificates coordination
    discovery events flowcontrol.apiserver networking node rbac.authorization resource scheduling storage
"""
_BUILT_IN_GROUPS = frozenset(f"{prefix}.k8s.io" for prefix in _BUILT_IN_PREFIXES.split())


def is_built_in(group: str) -> bool:
    """Whether the group is the API server's own. That of a CRD always has a dot."""
    return "." not in group or group in _BUILT_IN_GROUPS


class Resource(Struct, frozen=True):
    group: str
    version: str
    plural: str
    kind: str
    namespaced: bool
    singular: str = ""
    short_names: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    has_status: bool = False

    @property
    def api_version(self) -> str:
        return f"{self.group}/{self.version}" if self.group else self.version

    @property
    def name(self) -> str:
        return f"{self.plural}.{self.group}" if self.group else self.plural

    @property
    def is_secret(self) -> bool:
        return self.name == "secrets"

    @property
    def full_names(self) -> tuple[str, ...]:
        return self.plural, self.singular or self.kind.lower(), self.kind.lower()


class RESTMapper:
    """Resources in discovery order: core first, and each group's preferred version first."""

    def __init__(self, resources: Iterable[Resource], unavailable_groups: Iterable[str] = ()) -> None:
        self._resources = list(resources)
        self.unavailable_groups = frozenset(unavailable_groups)
        self._by_kind: dict[tuple[str, str], list[Resource]] = {}
        self._by_name: dict[str, list[Resource]] = {}
        for resource in self._resources:
            self._by_kind.setdefault((resource.group, resource.kind), []).append(resource)
        names = [(name, each) for each in self._resources for name in each.full_names]
        for name, resource in names + [(name, each) for each in self._resources for name in each.short_names]:
            self._by_name.setdefault(name, []).append(resource)

    @property
    def kinds(self) -> Iterable[tuple[str, str]]:
        """Each group and kind."""
        return self._by_kind.keys()

    def find(self, wanted: str | Kind) -> list[Resource]:
        """What a type means: one resource, the members of a category such as `all`, or nothing."""
        if isinstance(wanted, Kind):
            resource = self.by_kind(wanted)
            return [resource] if resource else []
        return self.claimants(wanted)[:1] or _one_version_each(
            resource for resource in self._resources if wanted.lower() in resource.categories
        )

    def is_category(self, wanted: str | Kind) -> bool:
        return isinstance(wanted, str) and not self.claimants(wanted)

    def by_kind(self, kind: Kind) -> Resource | None:
        """The kind at that version if it is served, else at the preferred one."""
        versions = self._by_kind.get((kind.group, kind.kind), [])
        return next((r for r in versions if r.version == kind.version), versions[0] if versions else None)

    def claimants(self, typed: str) -> list[Resource]:
        """Every resource that answers to a name, the winner first."""
        name, dot, qualifier = typed.lower().partition(".")
        named = self._by_name.get(name, [])
        if not dot:
            return _one_version_each(named)
        version, has_group, group = qualifier.partition(".")
        readings = (
            [r for r in named if has_group and r.version == version and r.group == group],
            [r for r in named if has_group and r.version == version and r.group.startswith(group)],
            [r for r in named if r.group == qualifier],
            [r for r in named if r.group.startswith(qualifier)],
        )
        return _one_version_each(next((reading for reading in readings if reading), []))

    def may_be_unavailable(self, wanted: str | Kind) -> bool:
        """Whether the type names a group whose discovery failed, so that its absence proves nothing."""
        if isinstance(wanted, Kind):
            return wanted.group in self.unavailable_groups
        qualifier = wanted.lower().partition(".")[2]
        readings = [text for text in (qualifier, qualifier.partition(".")[2]) if text]
        return any(group.startswith(text) for group in self.unavailable_groups for text in readings)

    def nearest(self, wanted: str | Kind) -> str | None:
        """The known type that a misspelt one most likely meant."""
        from difflib import get_close_matches

        if isinstance(wanted, Kind):
            kinds = {f"{kind}.{group}".lower(): found[0] for (group, kind), found in self._by_kind.items()}
            close = [name for name in kinds if name.partition(".")[0] == wanted.kind.lower()]
            close = close or get_close_matches(
                f"{wanted.kind}.{wanted.group}".lower(), kinds, n=1, cutoff=0.85
            )
            return f"{kinds[close[0]].kind} ({kinds[close[0]].api_version})" if close else None
        close = get_close_matches(wanted.lower(), set(self._spellings("." in wanted)), n=1, cutoff=0.7)
        return close[0] if close else None

    def _spellings(self, with_group: bool) -> Iterator[str]:
        for resource in self._resources:
            for name in (*resource.full_names, *resource.short_names):
                yield f"{name}.{resource.group}" if with_group and resource.group else name


def _one_version_each(resources: Iterable[Resource]) -> list[Resource]:
    first: dict[str, Resource] = {}
    for resource in resources:
        first.setdefault(resource.name, resource)
    return list(first.values())
