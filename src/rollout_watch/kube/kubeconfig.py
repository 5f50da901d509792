"""Finds, parses and merges kubeconfig files as kubectl does."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Generic, TypeAlias, TypeVar

import msgspec

from rollout_watch.base.errors import InputError
from rollout_watch.targets.documents import read_documents
from rollout_watch.targets.text import decode

T = TypeVar("T")
KubeconfigSource: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]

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
    found: list[str] = field(default_factory=list)
    current_context: str = ""
    clusters: dict[str, ConfigEntry[ClusterConfig]] = field(default_factory=dict)
    users: dict[str, ConfigEntry[UserConfig]] = field(default_factory=dict)
    contexts: dict[str, ConfigEntry[ContextConfig]] = field(default_factory=dict)


def load(explicit: KubeconfigSource | None) -> Kubeconfig:
    """The first file to set the current context, or to define a name, wins."""
    if isinstance(explicit, Mapping):
        merged = Kubeconfig([])
        _merge(merged, explicit, "given as a dict", Path.cwd())
        return merged
    if not isinstance(explicit, str | os.PathLike | None):
        raise InputError(f"kubeconfig must be a path or a dict, not {type(explicit).__name__}")
    if "\n" in str(explicit) or "\0" in str(explicit) or str(explicit).startswith('{"'):
        raise InputError("kubeconfig must be a path or a dict, not a file's content")
    merged = Kubeconfig([Path(explicit)] if explicit else _default_paths())
    for path in merged.searched:
        place = f"kubeconfig {path}"
        try:
            with path.open("rb") as opened:
                data = opened.read(_LARGEST_FILE + 1)
        except OSError as error:
            if isinstance(error, FileNotFoundError) and not explicit:
                continue
            raise InputError(f"{place}: {error.strerror}") from None
        if len(data) > _LARGEST_FILE:
            raise InputError(f"{place}: larger than {_LARGEST_FILE // 2**20} MiB")
        documents = [document for document, _ in read_documents(decode(data, place), place)]
        _merge(merged, documents[0] if documents else {}, str(path), path.absolute().parent)
    return merged


def _merge(merged: Kubeconfig, document: object, name: str, folder: Path) -> None:
    place = f"kubeconfig {name}"
    file = _convert(_without_nulls(document), _File, place)
    if file.kind not in ("Config", ""):
        raise InputError(f"{place}: its kind is not Config")
    merged.found.append(name)
    merged.current_context = merged.current_context or file.current_context
    merged.clusters = _entries(file.clusters, "cluster", ClusterConfig, place, folder) | merged.clusters
    merged.users = _entries(file.users, "user", UserConfig, place, folder) | merged.users
    merged.contexts = _entries(file.contexts, "context", ContextConfig, place, folder) | merged.contexts


def _default_paths() -> list[Path]:
    if listed := os.environ.get("KUBECONFIG"):
        return [Path(name) for name in dict.fromkeys(listed.split(os.pathsep)) if name]
    try:
        return [Path.home() / ".kube" / "config"]
    except RuntimeError:  # a container's user may have no home
        return []


def _entries(
    items: list[dict[str, Any]], key: str, kind: type[T], file: str, folder: Path
) -> dict[str, ConfigEntry[T]]:
    entries: dict[str, ConfigEntry[T]] = {}
    for item in items:
        name = _convert(item.get("name", ""), str, f"{file}, the name of a {key}")
        place = f"{file}, {key} {name!r}"
        if name in entries:
            raise InputError(f"{place}: defined twice")
        entries[name] = ConfigEntry(_convert(item.get(key, {}), kind, place), place, folder)
    return entries


def _without_nulls(value: object) -> object:
    """To kubectl, null means unset."""
    if isinstance(value, list):
        return [_without_nulls(item) for item in value]
    if isinstance(value, Mapping):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return os.fspath(value) if isinstance(value, os.PathLike) else value


def _convert(value: object, kind: type[T], place: str) -> T:
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:  # names types and keys, never values
        raise InputError(f"{place}: {error}") from None
