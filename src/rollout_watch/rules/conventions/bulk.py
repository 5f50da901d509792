"""Leaving out of a large status what cannot change its verdict, a column at a time, which is quick.

`doubts` says whether bad news in a part's message counts.
"""

import re
from collections.abc import Collection
from itertools import chain, islice, repeat
from typing import Any, TypeAlias

from msgspec import msgpack

from rollout_watch.base.model import Json
from rollout_watch.rules.conventions.condition_lists import (
    is_condition,
    is_count,
    may_keep_log,
    tells_of_reconciling,
)
from rollout_watch.rules.conventions.counters import COUNTER_WORDS, holds_a_fraction, is_counter, may_be_total
from rollout_watch.rules.conventions.values import (
    AIMS,
    ASIDES,
    MESSAGES,
    MIRRORS,
    STATE_NOUNS,
    TEXT_WORDS,
    aims,
    falls_short,
    holds_a_word,
    holds_errors,
    is_error,
)
from rollout_watch.rules.conventions.words import raises_doubt

# Fewer fields or items than this are simply read.
_MANY = 32
# Text and numbers are read only under keys that have one of these in them.
_WORDS = {*TEXT_WORDS, *COUNTER_WORDS, "type", "severity"}
_SHORTEST_WORDS = [word for word in _WORDS if not any(other in word for other in _WORDS - {word})]
# What reads conditions compares these as they are.
_EXACT = ("observedGeneration", "severity", "state", "phase")
# Only the words of these are read, not their numbers.
_PROSE = ("type", "reason")
_ABSENT = "\1"
_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)
# A part's name matters only if it has one of these in it.
_TELLING_WORDS = {*ASIDES, *STATE_NOUNS, *map(str.lower, MIRRORS), "scale"}
_SCALARS = {str, int, float, type(None)}
# Parts are read down to this level, and their conditions lie one below.
DEEPEST_PART = 3
_LEVELS = DEEPEST_PART + 1

# One value for each item.
Column: TypeAlias = list[Any]


def distinct(items: list[Json], *, doubts: bool) -> list[Json]:
    """Of parts or conditions that say the same, the first. An inventory can list thousands."""
    return items if len(items) < _MANY else [items[index] for index in _firsts(items, [], doubts)]


def without_bulk(holder: Json, *, doubts: bool) -> Json:
    """Less the fields that no convention reads, and the parts that repeat another."""
    if len(holder) < _MANY or not _are_text(holder):
        return holder
    read = _read_keys(holder)
    # A number under any key can be the total for a counter.
    unread = (str, float, type(None)) if read else (str, float, type(None), int)
    kept = {key: value for key, value in holder.items() if type(value) not in unread or key in read}
    errors = set(filter(holds_errors, read))
    parts = (key for key, value in kept.items() if type(value) is dict and not is_condition(value))
    names = [key for key in parts if key not in errors]
    telling = _keys_with(_words_in(names, _TELLING_WORDS), names)
    by_name = [_wording([name if name in telling else "" for name in names])] if telling else []
    firsts = _firsts([kept[key] for key in names], by_name, doubts)
    repeats = set(names).difference([names[index] for index in firsts])
    return {key: value for key, value in kept.items() if key not in repeats}


def _are_text(keys: Collection[object]) -> bool:
    """A caller's own YAML loader may give numbers."""
    return set(map(type, keys)) <= {str}


def _read_keys(keys: Collection[str]) -> set[str]:
    words = _words_in(keys, _SHORTEST_WORDS)
    words += AIMS if "current" in words or "observed" in words else ()
    return _keys_with(words, keys)


def _words_in(keys: Collection[str], words: Collection[str]) -> list[str]:
    text = "\n".join(keys).lower()
    return [word for word in words if word in text]


def _keys_with(words: list[str], keys: Collection[str]) -> set[str]:
    search = re.compile("|".join(words)).search
    return {key for key in keys if search(key.lower())} if words else set()


def _firsts(items: list[Json], more: list[Column], doubts: bool) -> list[int]:
    """The places of the items that say something new."""
    firsts = _first_rows(len(items), [*more, *_columns(items, doubts, _LEVELS)])
    if len(firsts) < len(items) and any(_has_log(items[index], _LEVELS) for index in firsts):
        # Times matter after all, so what the items hold is compared as it is.
        return _first_rows(len(items), [*more, *_columns(items, doubts, 0)])
    return firsts


def _has_log(value: Any, levels: int) -> bool:
    if type(value) is list:
        return any(type(item) is dict and _has_log(item, levels) for item in value)
    return (
        type(value) is dict
        and levels >= 0
        and (may_keep_log(value) or any(_has_log(inner, levels - 1) for inner in value.values()))
    )


def _columns(items: list[Json], doubts: bool, levels: int, *, is_inner: bool = False) -> list[Column]:
    """Items that agree in all of these have the same news. Below `levels`, every difference counts."""
    keys: set[str] = set().union(*items)
    if not _are_text(keys):
        return [_hashable(items)]
    read = _read_keys(keys)
    if len(keys) >= _MANY:
        keys = read | {key for item in items for key, value in item.items() if type(value) is not str}
    if len(keys) >= _MANY:
        return [_hashable(items if is_inner else [without_bulk(item, doubts=doubts) for item in items])]
    fields: dict[str, Column] = {
        key: list(map(dict.get, items, repeat(key), repeat(_ABSENT))) for key in keys
    }
    types = {key: set(map(type, values)) for key, values in fields.items()}
    counters = [key for key in keys if int in types[key] and is_counter(key)]
    columns: list[Column] = [
        list(map(falls_short, items, repeat(key), repeat(aim))) for key, aim in aims(keys)
    ]
    for key, values in fields.items():
        if holds_errors(key):
            errors = map(dict.get, items, repeat(key))
            columns.append([(type(error), error is True, is_error(error)) for error in errors])
        if types[key] == {str}:
            columns += _text_columns(key, values, doubts, is_inner)
        elif types[key] <= _SCALARS:
            is_counted = bool(counters) and (key in read or may_be_total(key, counters))
            if is_counted or key in (*_EXACT, "status", "type"):
                columns.append(_hashable(values))
            elif key in read:
                texts = [value if type(value) is str else _ABSENT for value in values]
                columns += _text_columns(key, texts, doubts, is_inner)
        elif levels and key != "type":
            columns += _inner_columns(values, types[key], doubts, levels - 1)
        else:
            columns.append(_hashable(values))
    return columns


def _text_columns(key: str, values: list[str], doubts: bool, is_inner: bool) -> list[Column]:
    # Within one list of conditions, a repeated type makes it a log.
    if key in _EXACT or (is_inner and key == "type") or (holds_a_fraction(key) and "/" in "".join(values)):
        return [values]
    if key in _PROSE or holds_a_word(key):
        return [_wording(values)]
    return [_gists(values, doubts)] if key in MESSAGES else []


def _gists(messages: list[str], doubts: bool) -> Column:
    """All that the conventions ask of a message."""
    wordings = _wording(messages)
    gists = {
        wording: (is_count(said), tells_of_reconciling(said), doubts and raises_doubt(said))
        for wording, said in dict(zip(wordings, messages, strict=True)).items()
    }
    return list(map(gists.get, wordings))


def _inner_columns(values: Column, types: set[type], doubts: bool, levels: int) -> list[Column]:
    """Of a field that holds a mapping, or a list, wherever it is given."""
    if types == {dict}:
        return _columns(values, doubts, levels, is_inner=True)
    if types == {dict, str}:
        mappings = [value if type(value) is dict else {} for value in values]
        others = [None if type(value) is dict else value for value in values]
        return [others, *_columns(mappings, doubts, levels, is_inner=True)]
    if types <= {list, str}:
        lists = [value for value in values if type(value) is list]
        lengths = [len(value) if type(value) is list else value for value in values]
        items = list(chain.from_iterable(lists))
        if (item_types := set(map(type, items))) <= _SCALARS:
            return [lengths]
        if item_types == {dict}:
            if not (varying := _varying(_columns(items, doubts, levels, is_inner=True))):
                return [lengths]
            rows = zip(*varying, strict=True)
            return [[tuple(islice(rows, each)) if type(each) is int else each for each in lengths]]
    return [_hashable(values)]


def _hashable(values: list[Any]) -> list[Any]:
    try:
        return list(map(msgpack.Encoder().encode, values))
    except (TypeError, ValueError, OverflowError):
        return list(map(repr, values))


def _wording(texts: list[str]) -> list[Any]:
    joined = "\0".join(texts).encode(errors="replace").translate(_ZEROS).split(b"\0")
    return joined if len(joined) == len(texts) else texts


def _varying(columns: list[Column]) -> list[Column]:
    return [column for column in columns if column and column.count(column[0]) < len(column)]


def _first_rows(count: int, columns: list[Column]) -> list[int]:
    if not (varying := _varying(columns)):
        return list(range(min(count, 1)))
    backwards = reversed(varying[0]) if len(varying) == 1 else zip(*map(reversed, varying), strict=True)
    return sorted(dict(zip(backwards, reversed(range(count)), strict=True)).values())
