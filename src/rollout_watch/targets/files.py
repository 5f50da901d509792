"""The texts behind -f: files, directories, patterns and standard input."""

import os
import re
import select
import sys
from collections.abc import Iterator, Sequence
from io import BufferedReader
from pathlib import Path
from time import monotonic
from typing import BinaryIO, cast

from rollout_watch.base.duration import format_duration
from rollout_watch.base.errors import InputError
from rollout_watch.targets.text import decode

MAX_BYTES = 128 * 2**20
MAX_OBJECTS = 200_000
STDIN = "standard input"
_ENDINGS = (".yaml", ".yml", ".json")


def read_texts(
    paths: Sequence[str], *, recursive: bool, timeout: float | None = None
) -> Iterator[tuple[str, str]]:
    """Yield each source's name and text. A pipe has `timeout` seconds to end."""
    if list(paths).count("-") > 1:
        raise InputError("standard input (-f -) can be read only once")
    for given in paths:
        try:
            if given != "-":
                for path in _files(given, recursive):
                    with open(path, "rb", opener=_open_at_once if timeout else None) as file:
                        yield str(path), _read(file, str(path), timeout)
            elif sys.stdin is None:
                raise InputError(f"cannot read {STDIN}: it is closed")
            else:
                yield STDIN, _read(sys.stdin.buffer, STDIN, timeout)
        except OSError as error:
            place = STDIN if given == "-" else error.filename or given
            raise InputError(f"cannot read {place}: {error.strerror or error}") from None


def check_count(count: int, place: str) -> None:
    if count > MAX_OBJECTS:
        raise InputError(f"{place}: more than the limit of {MAX_OBJECTS:,} objects")


def _open_at_once(path: str, flags: int) -> int:
    """Opening a named pipe would wait for its writer, however long."""
    return os.open(path, flags | os.O_NONBLOCK)


def _read(file: BinaryIO, place: str, timeout: float | None) -> str:
    data, started_at = bytearray(), monotonic()
    # One read at a time: a single call that read it all would put off signals until the input ends.
    while len(data) <= MAX_BYTES:
        if timeout and not select.select([file], [], [], max(0, started_at + timeout - monotonic()))[0]:
            raise InputError(
                f"{place} did not end within {format_duration(timeout)}; is its writer still running?"
            )
        if not (chunk := cast(BufferedReader, file).read1(2**20)):
            return decode(data, place)
        data += chunk
    raise InputError(f"{place}: larger than the limit of {MAX_BYTES // 2**20} MiB")


def _files(given: str, recursive: bool) -> list[Path]:
    if re.match(r"[A-Za-z][A-Za-z0-9+]+://", given):
        # The URL is not repeated: it may hold a token.
        raise InputError(
            "-f does not fetch URLs; pipe the manifest in: curl -fsSL URL | rollout-watch ... -f -"
        )
    if not given or "\0" in given:
        raise InputError(f"-f needs a file, a directory or -, not {given!r}")
    path = Path(given)
    if path.is_dir():
        found = list(_walk(path, recursive))
        if not found:
            advice = "" if recursive else " (-R looks in subdirectories)"
            raise InputError(f"{given}: no .yaml, .yml or .json file in this directory{advice}")
        return found
    if path.exists():
        return [path]
    # kubectl also takes a list with commas, and expands patterns itself.
    if "," in given:
        return [file for part in given.split(",") for file in _files(part, recursive)]
    import glob

    matches = [Path(match) for match in sorted(glob.glob(given, include_hidden=True))]  # noqa: PTH207
    files = [file for match in matches for file in (_walk(match, recursive) if match.is_dir() else [match])]
    return files or [path]


def _walk(directory: Path, recursive: bool) -> Iterator[Path]:
    for path in sorted(directory.iterdir()):
        if path.is_dir():
            if recursive and not path.is_symlink():
                yield from _walk(path, recursive)
        elif path.name.endswith(_ENDINGS):
            yield path


def describe(paths: Sequence[str]) -> str:
    return ", ".join(STDIN if path == "-" else path for path in paths) or "the input"


def file_of(origin: str) -> str | None:
    """The file in an origin such as "app.yaml, document 2, item 1"; None for a pipe or anything else."""
    path, found, _ = origin.rpartition(", document ")
    return path if found and path != STDIN and not path.startswith("/dev/") else None
