"""The Unicode spaces that text pasted from a page has. To YAML they are letters."""

import io
import re
import unicodedata
from collections.abc import Callable, Iterator
from typing import Any

from yaml import ScalarEvent

_ODD = "[\xa0\u1680\u2000-\u200b\u202f\u205f\u2060\u3000\ufeff]"
_ODD_SPACE = re.compile(_ODD)
# In the indentation, beside a key, or in a value that says which object is meant.
_MISPLACED = re.compile(
    rf"[ -]*+(?:{_ODD}|[\w./-]++(?:{_ODD}+:|:{_ODD}|: *\xa0)"
    rf"|(?:apiVersion|kind|namespace): ++[\w./-]*+ *{_ODD})",
    re.ASCII,
)
_BESIDE_A_WORD = re.compile(rf"{_ODD}++[\w./-]++\Z|[\w./-]++(?:{_ODD}++\Z|:{_ODD})", re.ASCII)


def has_odd_spaces(text: str) -> bool:
    return not text.isascii() and _ODD_SPACE.search(text) is not None


def misplaced_spaces(text: str) -> dict[int, str]:
    """By line, from 1: what may be wrong with it. Prose matches too, so this only explains an error."""
    lines = io.StringIO(text) if has_odd_spaces(text) else ()
    return {
        number: _misplaced(found[0])
        for number, line in enumerate(lines, 1)
        if (found := _MISPLACED.match(line))
    }


def _misplaced(text: str) -> str:
    return f"{name_of_space(text)} stands where YAML needs a plain space or none"


def name_of_space(line: str) -> str:
    """Of its first odd one; empty if it has none."""
    if not (found := _ODD_SPACE.search(line)):
        return ""
    name = unicodedata.name(found[0]).lower()
    return f"{'an' if name[0] in 'aeiou' else 'a'} {name} (U+{ord(found[0]):04X})"


class OddScalars:
    """The plain scalars with odd spaces. Beside a key, one often leaves valid YAML with another meaning."""

    def __init__(self) -> None:
        self._lines: dict[str, int] = {}
        # The first that looks like a slip, and its line.
        self.doubtful: tuple[str, int] | None = None

    def noting(self, next_event: Callable[[], Any]) -> Callable[[], Any]:
        def noted() -> Any:
            event = next_event()
            is_plain = type(event) is ScalarEvent and not event.style
            if is_plain and has_odd_spaces(event.value):
                line = self._lines.setdefault(event.value, event.start_mark.line)
                if self.doubtful is None and _BESIDE_A_WORD.match(event.value):
                    self.doubtful = event.value, line
            return event

        return noted

    def end_document(self, objects: list[Any]) -> tuple[str, int] | None:
        """The problem and its line, if a space changes which object is meant. Elsewhere it may be prose."""
        lines, self._lines = self._lines, {}
        for text in _identities(objects) if lines else ():
            if type(text) is str and text in lines:
                return _misplaced(text), lines[text]
        return None


def _identities(objects: list[Any]) -> Iterator[Any]:
    for obj in objects:
        if not isinstance(obj, dict):
            yield obj
            continue
        yield from (*obj, *map(obj.get, ("apiVersion", "kind", "metadata", "items")))
        if isinstance(metadata := obj.get("metadata"), dict):
            yield from (*metadata, metadata.get("name"), metadata.get("namespace"))
        if isinstance(items := obj.get("items"), list):
            yield from _identities(items)
