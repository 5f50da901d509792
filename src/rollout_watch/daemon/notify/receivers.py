"""From the options to receivers."""

import re
from collections.abc import Sequence
from pathlib import Path

from rollout_watch.base.errors import InputError
from rollout_watch.daemon.notify.outbox import Receiver
from rollout_watch.targets.text import decode

_SCHEME = re.compile(r"([a-z][a-z0-9+.-]*)://", re.IGNORECASE)


def make_receivers(urls: Sequence[str], file: str | None) -> list[Receiver]:
    """Those of --notify, then the file's."""
    places = [(f"--notify, URL {number}", url) for number, url in enumerate(urls, 1)]
    receivers = []
    for place, url in places + ([] if file is None else _read(file)):
        try:
            receivers.append(_receiver(url.strip()))
        except InputError as error:
            raise InputError(f"{place}: {error}") from None
    return receivers


def _read(file: str) -> list[tuple[str, str]]:
    if _SCHEME.match(file):
        raise InputError("--notify-file takes a file of URLs; for a URL use --notify")
    try:
        lines = decode(Path(file).read_bytes(), file).splitlines()
    except OSError as error:
        raise InputError(f"--notify-file {file}: {error.strerror}") from None
    return [
        (f"--notify-file {file}, line {number}", line)
        for number, line in enumerate(lines, 1)
        if line.strip() and not line.lstrip().startswith("#")
    ]


def _receiver(url: str) -> Receiver:
    scheme = _SCHEME.match(url)
    if scheme is None:
        raise InputError("it does not start with a scheme, such as https:// or slack://")
    if scheme[1].lower() in ("http", "https"):
        if len(url.split()) > 1:
            raise InputError("it holds a space; give one URL at a time")
        from rollout_watch.daemon.notify.webhook import WebhookReceiver

        return WebhookReceiver(url)
    from rollout_watch.daemon.notify.chat import ChatReceiver

    return ChatReceiver(url)
