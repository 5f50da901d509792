"""`-o json`: one event a line."""

import re
from collections.abc import Sequence

import msgspec

from rollout_watch.base.events import Event
from rollout_watch.output.renderer import Renderer
from rollout_watch.output.text import HASH_COMMAND

# What JSON lets through but a terminal, a line splitter or a CI system would act on.
_ACTIVE = rf"[\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]|{HASH_COMMAND}"
_ENCODER = msgspec.json.Encoder()


class JsonRenderer(Renderer):
    def feed(self, events: Sequence[Event]) -> bytes:
        return encode_lines(events)


def encode_lines(values: Sequence[object]) -> bytes:
    try:
        data = _ENCODER.encode_lines(values)
    except UnicodeEncodeError:
        data = b"".join(map(_encode_with_surrogates, values))
    if data.isascii() and b"\x7f" not in data and b"#" not in data:
        return data
    return re.sub(_ACTIVE, lambda match: f"\\u{ord(match[0]):04x}", data.decode()).encode()


def _encode_with_surrogates(value: object) -> bytes:
    import json

    text = json.dumps(msgspec.to_builtins(value), ensure_ascii=False, separators=(",", ":"))
    # Strict parsers refuse half a pair even as an escape, so it is replaced.
    return re.sub(r"[\ud800-\udfff]", "\ufffd", text).encode() + b"\n"
