"""Finds, parses and merges kubeconfig files as kubectl does."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec

from rollout_watch.base.errors import InputError
from rollout_watch.targets.documents import read_documents
from rollout_watch.targets.text import decode

T = TypeVar("T")

_LARGEST_FILE = 32 * 2**20


class Extension(msgspec.Struct):
    name: str = ""
    extension: Any = None


class ClusterConfig(msgspec.Struct, rename="kebab"):
    server: str = ""
    tls_server_name: str = ""
    insecure_skip_tls_verify: bool = False
    certificate_authority: str = ""
    certificate_authority_data: str = ""
    proxy_url: str = ""
    disable_compression: bool = False
    extensions: list[Extension] = []


class Variable(msgspec.Struct):
    name: str
    value: str = ""


class Exec(msgspec.Struct, rename="camel"):
    command: str = ""
    args: list[str] = []
    env: list[Variable] = []
    api_version: str = ""
    install_hint: str = ""
    provide_cluster_info: bool = False
    interactive_mode: str = ""


class AuthProvider(msgspec.Struct):
    name: str = ""
    config: dict[str, Any] = {}


class UserConfig(msgspec.Struct, rename="kebab"):
    client_certificate: str = ""
    client_certificate_data: str = ""
    client_key: str = ""
    client_key_data: str = ""
    token: str = ""
    token_file: str = msgspec.field(default="", name="tokenFile")
    username: str = ""
    password: str = ""
    as_user: str = msgspec.field(default="", name="as")
    as_uid: str = ""
    as_groups: list[str] = []
    as_user_extra: dict[str, list[str]] = {}
    auth_provider: AuthProvider | None = None
    exec: Exec | None = None


class ContextConfig(msgspec.Struct):
    cluster: str = ""
    user: str = ""
    namespace: str = ""


class _File(msgspec.Struct, rename="kebab"):
    kind: str = "Config"
    current_context: str = ""
    clusters: list[dict[str, Any]] = []
    users: list[dict[str, Any]] = []
    contexts: list[dict[str, Any]] = []


@dataclass(frozen=True, repr=False)
class ConfigEntry(Generic[T]):
    """A cluster, user or context, with where it came from."""

    value: T
    place: str
    folder: Path = Path()

    def error(self, problem: str) -> InputError:
        return InputError(f"{self.place}: {problem}")

    def path(self, written: str) -> Path:
        return Path(os.path.normpath(self.folder / written))


@dataclass(repr=False)
class Kubeconfig:
    searched: list[Path]
    found: list[Path] = field(default_factory=list)
    current_context: str = ""
    clusters: dict[str, ConfigEntry[ClusterConfig]] = field(default_factory=dict)
    users: dict[str, ConfigEntry[UserConfig]] = field(default_factory=dict)
    contexts: dict[str, ConfigEntry[ContextConfig]] = field(default_factory=dict)


def load(explicit: str | os.PathLike[str] | None) -> Kubeconfig:
    """The first file to set the current context, or to define a name, wins."""
    merged = Kubeconfig([Path(explicit)] if explicit else _default_paths())
    for path in merged.searched:
        try:
            with path.open("rb") as opened:
                data = opened.read(_LARGEST_FILE + 1)
        except OSError as error:
            if isinstance(error, FileNotFoundError) and not explicit:
                continue
            raise InputError(f"kubeconfig {path}: {error.strerror}") from None
        file = _parse(data, f"kubeconfig {path}")
        merged.found.append(path)
        merged.current_context = merged.current_context or file.current_context
        merged.clusters = _entries(file.clusters, "cluster", ClusterConfig, path) | merged.clusters
        merged.users = _entries(file.users, "user", UserConfig, path) | merged.users
        merged.contexts = _entries(file.contexts, "context", ContextConfig, path) | merged.contexts
    return merged


def _default_paths() -> list[Path]:
    if listed := os.environ.get("KUBECONFIG"):
        return [Path(name) for name in dict.fromkeys(listed.split(os.pathsep)) if name]
    try:
        return [Path.home() / ".kube" / "config"]
    except RuntimeError:  # a container's user may have no home
        return []


def _entries(items: list[dict[str, Any]], key: str, kind: type[T], path: Path) -> dict[str, ConfigEntry[T]]:
    entries: dict[str, ConfigEntry[T]] = {}
    for item in items:
        name = _convert(item.get("name", ""), str, f"kubeconfig {path}, the name of a {key}")
        place = f"kubeconfig {path}, {key} {name!r}"
        if name in entries:
            raise InputError(f"{place}: defined twice")
        entries[name] = ConfigEntry(_convert(item.get(key, {}), kind, place), place, path.absolute().parent)
    return entries


def _parse(data: bytes, place: str) -> _File:
    if len(data) > _LARGEST_FILE:
        raise InputError(f"{place}: larger than {_LARGEST_FILE // 2**20} MiB")
    document, _ = next(read_documents(decode(data, place), place), ({}, place))
    file = _convert(_without_nulls(document), _File, place)
    if file.kind not in ("Config", ""):
        raise InputError(f"{place}: its kind is not Config")
    return file


def _without_nulls(value: object) -> object:
    """To kubectl, null means unset."""
    if isinstance(value, list):
        return [_without_nulls(item) for item in value]
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return value


def _convert(value: object, kind: type[T], place: str) -> T:
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:  # names types and keys, never values
        raise InputError(f"{place}: {error}") from None
