"""The process's limit on open files, of which each watch takes one."""

import math
from contextlib import suppress

# macOS refuses the first.
_WANTED = (65_536, 10_240)
# For lists, idle connections, imports and reports.
_RESERVED = 128


def raise_limit() -> None:
    """The usual 1,024 is too few for a daemon's clients, or for streams in hundreds of namespaces."""
    for wanted in _WANTED:
        with suppress(ImportError, OSError, ValueError):
            import resource

            soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
            if 0 <= soft < wanted:
                resource.setrlimit(resource.RLIMIT_NOFILE, (min(wanted, hard) if hard >= 0 else wanted, hard))


def most_watches() -> float:
    limit = _limit()
    return limit - min(_RESERVED, limit * 0.75)


def describe_limit() -> str:
    return f"the limit of open files is {_limit():.0f} (ulimit -n)"


def _limit() -> float:
    with suppress(ImportError):
        import resource

        if (soft := resource.getrlimit(resource.RLIMIT_NOFILE)[0]) >= 0:
            return soft
    return math.inf
