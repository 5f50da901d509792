"""The Unicode spaces that text pasted from a page has. To YAML they are letters."""

import io
import re
import unicodedata

_ODD = "[\xa0\u1680\u2000-\u200b\u202f\u205f\u2060\u3000]"
ODD_SPACE = re.compile(_ODD)
# In the indentation, beside a key, or in a value that says which object is meant.
_MISPLACED = re.compile(
    rf"[ -]*+(?:{_ODD}|[\w./-]++(?:{_ODD}+:|:{_ODD}|: *\xa0)"
    rf"|(?:apiVersion|kind|namespace): ++[\w./-]*+ *{_ODD})"
)


def misplaced_spaces(text: str) -> dict[int, str]:
    """By line, from 1: what is wrong with it."""
    lines = io.StringIO(text) if not text.isascii() and ODD_SPACE.search(text) else ()
    return {
        number: f"{name_of_space(found[0])} stands where YAML needs a plain space or none"
        for number, line in enumerate(lines, 1)
        if (found := _MISPLACED.match(line))
    }


def name_of_space(line: str) -> str:
    """Of its first odd one; empty if it has none."""
    if not (found := ODD_SPACE.search(line)):
        return ""
    name = unicodedata.name(found[0]).lower()
    return f"{'an' if name[0] in 'aeiou' else 'a'} {name} (U+{ord(found[0]):04X})"
