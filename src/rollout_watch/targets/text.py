"""Bytes to text, however an editor or a shell saved them."""

import io
import json
import re
from pathlib import Path

from rollout_watch.base.errors import InputError

NO_BREAK_SPACE = "a no-break space (U+00A0) stands where YAML needs a plain one"
_BESIDE_A_KEY = re.compile(r"[ -]*+(?:\xa0|[\w./-]++(?:\xa0+:|: *\xa0))")


def decode(data: bytes | bytearray, place: str) -> str:
    """UTF-8, 16 or 32, marked or not. `place` names the source in errors."""
    try:
        return data.decode(json.detect_encoding(data))
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        problem = f"not valid {error.encoding.upper()} text; save it as UTF-8"
        raise InputError(f"{place}, line {line}: {problem}") from None


def no_break_lines(text: str) -> set[int]:
    """The lines, from 1, with a no-break space before or after a key, as text pasted from a page has."""
    lines = io.StringIO(text) if "\xa0" in text else ()
    return {number for number, line in enumerate(lines, 1) if _BESIDE_A_KEY.match(line)}


def read_token(path: str) -> bytes:
    """The file of --token-file, for the daemon and for its clients."""
    try:
        words = decode(Path(path).read_bytes(), path).split()
    except OSError as error:
        raise InputError(f"--token-file {path}: {error.strerror}") from None
    if len(words) != 1:
        raise InputError(f"--token-file {path}: it must hold one token, with no spaces")
    return words[0].encode()
