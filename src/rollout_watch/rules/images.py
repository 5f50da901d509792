"""Image references, and why one cannot be pulled."""

import re
from functools import lru_cache
from typing import NamedTuple

from rollout_watch.rules.fields import steady

_DOCKER_HUB = ("docker.io", "index.docker.io", "registry-1.docker.io")
_REFERENCE = re.compile(
    r"([A-Za-z0-9][-A-Za-z0-9.]*(:\d+)?/)?[a-z0-9][-a-z0-9._]*(/[a-z0-9][-a-z0-9._]*)*"
    r"(:\w[-\w.]{0,127})?(@[a-z0-9]+:[0-9a-f]{32,})?",
    re.ASCII,
)
_QUOTED_IMAGE = re.compile(r'image "([^"]+)"')
# What the kubelet and the runtimes put before the error itself.
_PREAMBLE = re.compile(
    r'^Back-off pulling image "[^"]*"(: \w+: )?|rpc error: code = \w+ desc = |failed to [\w ]+ "[^"]*": ',
    re.I,
)
# Addresses differ with every attempt, and a URL may be signed.
_LOCATION = re.compile(r'"?\w+://[^\s"]*[^\s":]"?|\b\d{1,3}(\.\d{1,3}){3}(:\d+)?')
_PULL_PROBLEMS = (
    ("no match for platform|no matching manifest", "no image for the node's platform"),
    ("toomanyrequests|too many requests|rate limit", "the registry's rate limit was reached"),
    ("unauthorized|denied|forbidden|authoriz|no basic auth", "access denied, or no such repository"),
    ("not ?found|manifest unknown|name unknown", "not found"),
    ("no such host|server misbehaving", "the registry's name does not resolve"),
    ("x509|tls: |http response to https", "TLS to the registry failed"),
    ("timeout|deadline exceeded|connection re|unreachable|no route", "the registry cannot be reached"),
    ("no space left", "no space left on the node"),
)
# The kubelet gives these as the waiting reason, and during the back-off within the message.
NAMED_PULL_ERRORS = ("RegistryUnavailable", "SignatureValidationFailed")


class ImageRef(NamedTuple):
    """An image's name without the defaults that a runtime adds: Docker Hub and its `library/`."""

    registry: str
    path: str
    tag: str
    digest: str
    text: str

    def has_repository_of(self, live: "ImageRef") -> bool:
        """Whether `live` is in this repository, or in a mirror's copy of it, which adds a prefix."""
        if live.registry == self.registry:
            return live.path == self.path
        return live.path.endswith(f"/{self.path}") or (not self.registry and live.path == self.path)

    def is_met_by(self, live: "ImageRef") -> bool:
        """A digest decides where there is one. Admission may add one to a tag."""
        if not self.has_repository_of(live):
            return False
        return live.digest == self.digest if self.digest else (live.tag or "latest") == (self.tag or "latest")


@lru_cache(maxsize=128)
def parse_image(text: str) -> ImageRef:
    """Any text gives a result, since the API server checks none."""
    name, _, digest = text.strip().partition("@")
    first, slash, rest = name.partition("/")
    has_registry = slash and ("." in first or ":" in first or first == "localhost")
    registry, (path, _, tag) = (
        first.lower() if has_registry else "",
        (rest if has_registry else name).partition(":"),
    )
    if not registry or registry in _DOCKER_HUB:
        registry, path = "", path.removeprefix("library/")
    return ImageRef(registry, path, tag, digest, text)


def is_image_reference(text: str) -> bool:
    return len(text) <= 512 and _REFERENCE.fullmatch(text) is not None


def is_same_image(first: str, second: str) -> bool:
    """Whether the names are equal, once the defaults that a runtime adds are left out."""
    return _short(first) == _short(second)


def quoted_image(message: str) -> str:
    return quoted[1] if (quoted := _QUOTED_IMAGE.search(message)) else ""


def pull_problem(image: str, reason: str, message: str) -> str:
    """The same words for an error and for the back-off after it; none if the message gives no reason."""
    error = _PREAMBLE.sub("", message)
    for name in NAMED_PULL_ERRORS:
        if name == reason or f": {name}: " in message:
            return steady(_LOCATION.sub("ADDRESS", f"{name}: {error}")).rstrip(":")
    said = re.sub(r'"[^"]*"', "", message).replace(image, "").lower()
    known = (meaning for pattern, meaning in _PULL_PROBLEMS if re.search(pattern, said))
    return next(known, None) or steady(_LOCATION.sub("ADDRESS", error))


def _short(image: str) -> tuple[str, ...]:
    ref = parse_image(image)
    return ref.registry, ref.path, ref.tag or "latest", ref.digest
