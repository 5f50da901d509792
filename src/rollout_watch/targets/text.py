"""Bytes to text, however an editor or a shell saved them."""

import codecs

from rollout_watch.base.errors import InputError

# UTF-32 comes first, because its little-endian mark starts with that of UTF-16.
_MARKS = (
    (codecs.BOM_UTF32_LE, "UTF-32-LE"),
    (codecs.BOM_UTF32_BE, "UTF-32-BE"),
    (codecs.BOM_UTF16_LE, "UTF-16-LE"),
    (codecs.BOM_UTF16_BE, "UTF-16-BE"),
    (codecs.BOM_UTF8, "UTF-8"),
)


def decode(data: bytes, place: str) -> str:
    """Decode UTF-8 or UTF-16, dropping a byte order mark. `place` names the source in errors."""
    encoding = _encoding(data)
    try:
        return data.decode(encoding).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        raise InputError(f"{place}, line {line}: not valid {encoding} text; save it as UTF-8") from None


def _encoding(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    # Configuration starts with an ASCII character, so a zero byte gives unmarked UTF-16 away.
    if data[:2].count(0) == 1:
        return "UTF-16-BE" if data[0] == 0 else "UTF-16-LE"
    return "UTF-8"
