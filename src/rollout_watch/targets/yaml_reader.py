"""YAML to JSON values as kubectl converts it, built from the parser's events.

PyYAML's own loader overflows the C stack on deep nesting, has no bound on aliases, and is slower.
"""

import base64
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml
from yaml import AliasEvent, MappingEndEvent, MappingStartEvent, ScalarEvent, SequenceEndEvent, StreamEndEvent

from rollout_watch.base.errors import InputError
from rollout_watch.targets.yaml_scalars import as_key, resolve

MAX_DEPTH = 200
MAX_ALIASED_VALUES = 1_000_000

_Parser = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_TAG = "tag:yaml.org,2002:"
_RESOLVED_TAGS = {f"{_TAG}{name}" for name in ("null", "bool", "int", "float")}


class _Anchor(NamedTuple):
    value: Any
    size: int
    height: int


class _Refusal(Exception):
    def __init__(self, problem: str, event: Any) -> None:
        self.problem = problem
        self.problem_mark = event.start_mark


def read_yaml(text: str, place: str) -> Iterator[Any]:
    """Each document, None for an empty one. Errors never quote the text, which may be a Secret."""
    # Files that were joined with cat keep their byte order marks.
    text = text.replace("\n\ufeff", "\n")
    # A Helm template that trims a line break leaves a comment touching the separator; kubectl splits there.
    text = re.sub(r"(?m)^---#", "--- #", text) if "---#" in text else text
    number = 1
    try:
        for document in _Builder(text).documents():
            yield document
            number += 1
    except (yaml.MarkedYAMLError, _Refusal) as error:
        raise InputError(f"{place}, document {number}, {_explain(error, text)}") from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, max(0, text.find(chr(max(0, int(error.character)))))) + 1
        raise InputError(f"{place}, line {line}: YAML does not allow control characters") from None


def _explain(error: Any, text: str) -> str:
    line = error.problem_mark.line
    if isinstance(error, _Refusal):
        return f"line {line + 1}: {error.problem}"
    message = f"line {line + 1}: broken YAML: {error.problem}"
    if error.context and error.context_mark and error.context_mark.line != line:
        message += f" {error.context} that starts on line {error.context_mark.line + 1}"
    source = "".join(text.split("\n", line + 1)[line : line + 1])
    if "{{" in source:
        return f"{message}; if this is a template, render it first"
    if source.lstrip(" ").startswith("\t"):
        return f"{message}; indent with spaces, not tabs"
    if "\xa0" in source:
        return f"{message}; this line has a no-break space"
    if source.startswith("```"):
        return f"{message}; remove the Markdown fence"
    return message


class _Builder:
    def __init__(self, text: str) -> None:
        self._next: Any = _Parser(text).get_event
        self._anchors: dict[str, _Anchor] = {}
        self._built = 0
        self._aliased = 0
        self._deepest = 0

    def documents(self) -> Iterator[Any]:
        self._next()
        while type(self._next()) is not StreamEndEvent:
            self._anchors.clear()
            document = self._node(self._next(), 0)
            self._next()
            yield document

    def _node(self, event: Any, depth: int) -> Any:
        if event.anchor is None:
            return self._value(event, depth)
        if type(event) is AliasEvent:
            return self._alias(event, depth)
        self._anchors.pop(event.anchor, None)
        before, deepest, self._deepest = self._built + self._aliased, self._deepest, depth
        value = self._value(event, depth)
        size = self._built + self._aliased - before
        self._anchors[event.anchor] = _Anchor(value, size, self._deepest - depth)
        self._deepest = max(self._deepest, deepest)
        return value

    def _alias(self, event: Any, depth: int) -> Any:
        anchor = self._anchors.get(event.anchor)
        if anchor is None:
            raise _Refusal("an alias (*) has no finished anchor (&) before it in this document", event)
        self._aliased += anchor.size
        if self._aliased > MAX_ALIASED_VALUES:
            raise _Refusal(f"aliases expand to more than the limit of {MAX_ALIASED_VALUES:,} values", event)
        self._reach(depth + anchor.height, event)
        return anchor.value

    def _reach(self, depth: int, event: Any) -> None:
        if depth > MAX_DEPTH:
            raise _Refusal(f"nested deeper than the limit of {MAX_DEPTH} levels", event)
        if depth > self._deepest:
            self._deepest = depth

    def _value(self, event: Any, depth: int) -> Any:
        self._built += 1
        if type(event) is ScalarEvent:
            return _scalar(event)
        depth += 1
        self._reach(depth, event)
        if type(event) is MappingStartEvent:
            return self._mapping(depth)
        items = []
        while type(event := self._next()) is not SequenceEndEvent:
            items.append(self._node(event, depth))
        return items

    def _mapping(self, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        while type(event := self._next()) is not MappingEndEvent:
            key = self._node(event, depth)
            if key == "<<" and _is_merge(event):
                _merge(mapping, self._node(self._next(), depth), event)
            else:
                # A key that is a mapping is let through: `image: {{IMAGE}}` need not stop a wait.
                mapping[key if type(key) is str else as_key(key)] = self._node(self._next(), depth)
        return mapping


def _scalar(event: Any) -> Any:
    if event.tag is None:
        return event.value if event.style else resolve(event.value)
    if event.tag in _RESOLVED_TAGS:
        return resolve(event.value)
    if event.tag == f"{_TAG}binary":
        try:
            return base64.b64decode(event.value).decode(errors="replace")
        except ValueError:
            raise _Refusal("a !!binary value is not base64", event) from None
    return event.value


def _is_merge(event: Any) -> bool:
    return type(event) is ScalarEvent and (event.implicit[0] or event.tag == f"{_TAG}merge")


def _merge(mapping: dict[str, Any], value: Any, event: Any) -> None:
    # For kubectl, against the YAML specification, merged keys replace those written above the `<<`.
    for source in reversed(value) if isinstance(value, list) else [value]:
        if not isinstance(source, dict):
            raise _Refusal("a merge key (<<) needs a mapping or a list of mappings", event)
        mapping.update(source)
