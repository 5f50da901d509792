"""What an unquoted YAML scalar means to kubectl. Unlike in PyYAML, dates, `1:30` and `=` are text."""

import math
import re
from functools import lru_cache

_WORDS: dict[str, bool | None] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL")),
    **dict.fromkeys(("y", "Y", "yes", "Yes", "YES", "true", "True", "TRUE", "on", "On", "ON"), True),
    **dict.fromkeys(("n", "N", "no", "No", "NO", "false", "False", "FALSE", "off", "Off", "OFF"), False),
}
_NUMBER_STARTS = frozenset("+-.0123456789")
_INTEGER = re.compile(r"[-+]?(?:(?P<octal>0[0-7]+)|0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+|0|[1-9][0-9]*)")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")


@lru_cache(maxsize=1024)
def resolve(text: str) -> str | float | bool | None:
    if text in _WORDS:
        return _WORDS[text]
    if text[0] not in _NUMBER_STARTS:
        return text
    digits = text.replace("_", "")
    if len(digits) < 70 and (match := _INTEGER.fullmatch(digits)):
        return int(digits, 8 if match["octal"] else 0)
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        # On its way through JSON, 3.0 becomes 3.
        return int(number) if number.is_integer() and abs(number) < 2**63 else number
    return text


def as_key(value: object) -> str:
    """JSON has only text for keys."""
    return str(value).lower() if isinstance(value, bool) else str(value)
