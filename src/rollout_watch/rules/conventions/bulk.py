"""Leaving out of a large status what cannot change its verdict, a column at a time, which is quick."""

import re
from collections.abc import Collection
from itertools import repeat
from typing import Any

from msgspec import msgpack

from rollout_watch.base.model import Json
from rollout_watch.rules.conventions.counters import COUNTER_WORDS
from rollout_watch.rules.conventions.values import TEXT_WORDS

# Fewer fields or items than this are simply read.
_MANY = 32
# Text and numbers are read only under keys that have one of these in them.
_WORDS = {*TEXT_WORDS, *COUNTER_WORDS, "type", "severity"}
_SHORTEST_WORDS = [word for word in _WORDS if not any(other in word for other in _WORDS - {word})]
# What `currentVersion` and the like are compared with.
_AIMS = ("update", "target")
# Only the words of these are read, not their numbers.
_PROSE = ("type", "reason", "message")
_ABSENT = "\1"
_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
_ERROR = re.compile("err|fail", re.IGNORECASE)


def distinct(items: list[Json], ignore: str = "") -> list[Json]:
    """Of parts or conditions that say the same, the first. An inventory can list thousands."""
    return items if len(items) < _MANY else _firsts(items, _columns(items, ignore))


def without_bulk(holder: Json) -> Json:
    """Less the fields that no convention reads, and the parts that repeat another."""
    if len(holder) < _MANY:
        return holder
    read = _read_keys(holder)
    # A number under any key can be the total for a counter.
    unread = (str, float, type(None)) if read else (str, float, type(None), int)
    kept = {key: value for key, value in holder.items() if type(value) not in unread or key in read}
    names = [key for key, value in kept.items() if type(value) is dict and "type" not in value]
    names = [key for key in names if not _ERROR.search(key)] if read else names
    repeats = set(names).difference(
        _firsts(names, [_wording(names), *_columns([kept[key] for key in names])])
    )
    return {key: value for key, value in kept.items() if key not in repeats}


def _read_keys(keys: Collection[str]) -> set[str]:
    text = "\n".join(keys).lower()
    words = [word for word in _SHORTEST_WORDS if word in text]
    words += _AIMS if "current" in words or "observed" in words else ()
    search = re.compile("|".join(words)).search
    return {key for key in keys if search(key.lower())} if words else set()


def _columns(items: list[Json], ignore: str = "") -> list[list[Any]]:
    """Items that agree in all of these have the same news."""
    keys: set[str] = set().union(*items)
    if len(keys) >= _MANY:
        return [_hashable([without_bulk(item) for item in items])]
    read, columns = _read_keys(keys), []
    for key in keys:
        values: list[Any] = list(map(dict.get, items, repeat(key), repeat(_ABSENT)))
        if set(map(type, values)) != {str}:
            columns.append(_hashable(values))
        elif key in read and key != ignore:
            columns.append(_wording(values) if key in _PROSE else values)
    return columns


def _hashable(values: list[Any]) -> list[Any]:
    try:
        return list(map(msgpack.Encoder().encode, values))
    except (TypeError, ValueError, OverflowError):
        return list(map(repr, values))


def _wording(texts: list[str]) -> list[Any]:
    joined = "\0".join(texts).encode(errors="replace").translate(_ZEROS).split(b"\0")
    return joined if len(joined) == len(texts) else texts


def _firsts(items: list[Any], columns: list[list[Any]]) -> list[Any]:
    varying = [column for column in columns if len(set(column)) > 1]
    firsts: dict[tuple[Any, ...], Any] = {}
    for row, item in zip(zip(*varying, strict=True), items, strict=False):
        firsts.setdefault(row, item)
    return list(firsts.values()) if varying else items[:1]
