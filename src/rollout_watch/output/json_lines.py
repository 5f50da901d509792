"""`-o json`: one event a line."""

import re
from collections.abc import Sequence

import msgspec

from rollout_watch.base.events import Event
from rollout_watch.output.text import printable

# What JSON lets through but a terminal, a line splitter or a CI system would act on.
_ACTIVE = r"[\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]|#(?=#[a-zA-Z]*\[)"


class JsonRenderer:
    interval: float | None = None

    def __init__(self) -> None:
        self._encoder = msgspec.json.Encoder()

    def feed(self, events: Sequence[Event]) -> bytes:
        return self.encode(events)

    def encode(self, events: Sequence[object]) -> bytes:
        try:
            data = self._encoder.encode_lines(events)
        except UnicodeEncodeError:
            data = b"".join(map(_encode_with_surrogates, events))
        if data.isascii() and b"\x7f" not in data and b"#" not in data:
            return data
        return re.sub(_ACTIVE, lambda match: f"\\u{ord(match[0]):04x}", data.decode()).encode()

    def tick(self) -> bytes:
        return b""

    def interject(self, line: str) -> bytes:
        return f"{printable(line)}\n".encode()

    def close(self) -> bytes:
        return b""


def _encode_with_surrogates(event: object) -> bytes:
    import json

    text = json.dumps(msgspec.to_builtins(event), ensure_ascii=False, separators=(",", ":"))
    # Strict parsers refuse half a pair even as an escape, so it is replaced.
    return re.sub(r"[\ud800-\udfff]", "\ufffd", text).encode() + b"\n"
