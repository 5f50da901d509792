"""Opens a history file, if it is one that this version may write."""

import sqlite3
import struct
from contextlib import ExitStack, closing
from pathlib import Path

from rollout_watch.base.errors import InputError

FORMAT = 1
_APPLICATION_ID = int.from_bytes(b"RoWa")
# SQLite's header: its magic text, then user_version at byte 60 and application_id at byte 68.
_HEADER = struct.Struct(">16s44xi4xi")
_MAGIC = b"SQLite format 3\0"
_BUSY_TIMEOUT = 1.0

# Times are microseconds since 1970. `record` and `resume` are JSON, and the other columns repeat `record`.
SCHEMA = f"""
BEGIN IMMEDIATE;
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT};
CREATE TABLE IF NOT EXISTS rollouts (
    id TEXT NOT NULL UNIQUE,
    started INTEGER NOT NULL,
    time INTEGER NOT NULL,
    api_group TEXT NOT NULL,
    kind TEXT NOT NULL COLLATE NOCASE,
    namespace TEXT,
    name TEXT NOT NULL COLLATE NOCASE,
    phase TEXT NOT NULL,
    listed INTEGER NOT NULL,
    resume TEXT,
    record TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS by_start ON rollouts (started, id);
CREATE INDEX IF NOT EXISTS by_name ON rollouts (name, started, id);
CREATE INDEX IF NOT EXISTS by_time ON rollouts (time);
CREATE INDEX IF NOT EXISTS unfinished ON rollouts (started) WHERE resume IS NOT NULL;
COMMIT;
"""


def connect(path: Path | None, stack: ExitStack) -> sqlite3.Connection:
    """None means memory. The journal is SQLite's default: WAL needs free space to read, and a local disk."""
    if path is not None:
        path = path.resolve()
        _check_header(path)
        _claim(path, stack)
    connection = sqlite3.connect(path or ":memory:", timeout=_BUSY_TIMEOUT, check_same_thread=False)
    stack.callback(connection.close)
    # In a container there may be no folder for temporary files.
    connection.execute("PRAGMA temp_store = MEMORY")
    return connection


def _check_header(path: Path) -> None:
    """Without SQLite, which may change a file that it only opens."""
    try:
        # Causes and change-causes are not for every user of the machine.
        path.touch(0o600, exist_ok=False)
    except FileExistsError:
        with path.open("rb") as file:
            header = file.read(_HEADER.size)
        if not header:
            return
        magic, version, application = _HEADER.unpack(header.ljust(_HEADER.size))
        if (magic, application) != (_MAGIC, _APPLICATION_ID):
            raise InputError("it is not a rollout-watch history file") from None
        if version != FORMAT:
            raise InputError(
                f"it has format {version}, and this version reads format {FORMAT}; use a newer rollout-watch"
            ) from None


def _claim(path: Path, stack: ExitStack) -> None:
    """A second daemon would end the first one's open rollouts. The lock goes with the process."""
    lock = stack.enter_context(closing(sqlite3.connect(f"{path}.lock", timeout=0, check_same_thread=False)))
    try:
        lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
    except sqlite3.OperationalError as error:
        if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
            raise
        raise InputError("another daemon is using it") from None
