"""A shortcut for big inputs: drop `spec:` and its like from the text, once libyaml has checked them.

Checking in C alone is five times faster than looking at each of the parser's events in Python.
"""

import re
from collections.abc import Container

import yaml

# The line break before a line that may start a top-level key or a document.
_BOUNDARY = re.compile(r"\n(?![ #\r\n]|- )")
_DOCUMENT_START = re.compile(r"---(?:[ \r\n]|\Z)")
_KEY = re.compile(r"([A-Za-z]{1,100}):[ \r\n]")
_ANCHOR_OR_ALIAS = re.compile(r"[&*][-\w]")
# libyaml's time grows with the square of the depth of brackets.
_MAX_BRACKETS = 200


def trim(text: str, wanted: Container[str]) -> str | None:
    """YAML that, if it is valid, means what `text` does, but for the values of unwanted top-level keys.

    None if that is not certain.
    """
    if not yaml.__with_libyaml__ or _has_odd_line_breaks(text):
        return None
    kept, checked = [], []
    brackets = 0
    for block in _BOUNDARY.split(text):
        key = _KEY.match(block)
        if _DOCUMENT_START.match(block):
            brackets = 0
        brackets += block.count("[") + block.count("{")
        if brackets > _MAX_BRACKETS:
            return None
        if key and key[1] not in wanted and not _may_use_anchors(block):
            kept.append(f"{key[1]}: []")
            # A quote or a bracket that is open at either end of the block is an error at these markers.
            checked.append(f"---\n{block}\n---")
        else:
            kept.append(block)
            checked.append(block)
    try:
        yaml.CBaseLoader("\n".join(checked)).raw_parse()
    except yaml.YAMLError:
        return None
    return "\n".join(kept)


def _has_odd_line_breaks(text: str) -> bool:
    return text.count("\r") != text.count("\r\n") or any(char in text for char in "\x85\u2028\u2029")


def _may_use_anchors(block: str) -> bool:
    return ("&" in block or "*" in block) and _ANCHOR_OR_ALIAS.search(block) is not None
