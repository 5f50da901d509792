"""Image references, and why one cannot be pulled."""

import re

from rollout_watch.rules.fields import steady

_DEFAULT_REGISTRY = re.compile(r"^((index\.)?docker\.io/)?(library/)?")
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


def _short(image: str) -> str:
    return _DEFAULT_REGISTRY.sub("", image).removesuffix(":latest")
