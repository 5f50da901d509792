"""Lines of styled text. All of it passes through `printable` on its way to bytes."""

import re
from collections.abc import Iterable
from enum import StrEnum
from typing import TypeAlias

# CI systems obey "::error::" at the start of a line, and "##[group]" or "##vso[...]" anywhere in it.
_CI_COMMAND = r"^\s*:(?=:)|#(?=#[a-zA-Z]*\[)"


class Style(StrEnum):
    PLAIN = ""
    BOLD = "1"
    DIM = "2"
    RED = "31"
    GREEN = "32"
    YELLOW = "33"
    CYAN = "36"


Span: TypeAlias = tuple[str, Style]
Line: TypeAlias = list[Span]


def printable(text: str) -> str:
    """One line that a terminal or a CI system shows and does not obey. Escapes are spelled out."""
    if not text.isprintable():
        text = re.sub(r"[\r\n]+", " ", text.strip("\r\n"))
        text = "".join(char if char.isprintable() else _spell(char) for char in text)
    if "::" in text or "##" in text:
        text = re.sub(_CI_COMMAND, r"\g<0> ", text)
    return text


def _spell(char: str) -> str:
    return " " if char.isspace() else char.encode("unicode_escape").decode()


def encode(lines: Iterable[Line], *, color: bool, end: str = "\n") -> bytes:
    return "".join([_paint(line, color) + end for line in lines]).encode()


def _paint(line: Line, color: bool) -> str:
    if not color:
        return printable("".join([text for text, _ in line])).rstrip()
    return "".join(
        [f"\x1b[{style}m{printable(text)}\x1b[0m" if style else printable(text) for text, style in line]
    )


def plain(text: str) -> Line:
    return [(text, Style.PLAIN)]


def indent(prefix: str, lines: Iterable[Line]) -> list[Line]:
    return [[(prefix, Style.PLAIN), *line] for line in lines]
