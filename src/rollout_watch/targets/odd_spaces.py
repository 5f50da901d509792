"""The Unicode spaces that text pasted from a page has. To YAML they are letters."""

import io
import re
import unicodedata

_ODD = "[\xa0\u1680\u2000-\u200b\u202f\u205f\u2060\u3000\ufeff]"
ODD_SPACE = re.compile(_ODD)
# In the indentation, beside a key, or in a value that says which object is meant.
_MISPLACED = re.compile(
    rf"[ -]*+(?:{_ODD}|[\w./-]++(?:{_ODD}+:|:{_ODD}|: *\xa0)"
    rf"|(?:apiVersion|kind|namespace): ++[\w./-]*+ *{_ODD})",
    re.ASCII,
)
_BESIDE_A_WORD = re.compile(rf"{_ODD}++[\w./-]++\Z|[\w./-]++(?:{_ODD}++\Z|:{_ODD})", re.ASCII)


def has_odd_spaces(text: str) -> bool:
    return not text.isascii() and ODD_SPACE.search(text) is not None


def misplaced_spaces(text: str) -> dict[int, str]:
    """By line, from 1: what may be wrong with it. Prose matches too, so this only explains an error."""
    lines = io.StringIO(text) if has_odd_spaces(text) else ()
    return {
        number: misplaced(found[0])
        for number, line in enumerate(lines, 1)
        if (found := _MISPLACED.match(line))
    }


def looks_like_a_slip(scalar: str) -> bool:
    return _BESIDE_A_WORD.match(scalar) is not None


def misplaced(text: str) -> str:
    return f"{name_of_space(text)} stands where YAML needs a plain space or none"


def name_of_space(line: str) -> str:
    """Of its first odd one; empty if it has none."""
    if not (found := ODD_SPACE.search(line)):
        return ""
    name = unicodedata.name(found[0]).lower()
    return f"{'an' if name[0] in 'aeiou' else 'a'} {name} (U+{ord(found[0]):04X})"
