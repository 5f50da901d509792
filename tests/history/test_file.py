"""The history file: what is refused, what is kept, and what survives."""

import random
import shutil
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from pathlib import Path

import msgspec
import pytest

from rollout_watch import InputError
from rollout_watch.daemon.history.database import KEPT_IN_MEMORY, HistoryDatabase, HistoryQuery, position
from rollout_watch.daemon.records import ResumeState
from tests.history.support import DAY, entry, names, opened

HERE = Path(__file__).parent


def sql(path, script):
    with closing(sqlite3.connect(path)) as connection:
        connection.executescript(script)


def newer(path):
    with opened(path) as database:
        database.write([entry("web")])
    sql(path, "PRAGMA user_version = 2")


def foreign_with_a_log(path):
    """As another program leaves it when it is killed. SQLite would merge the log on closing."""
    live = path.with_name("live")
    with closing(sqlite3.connect(live)) as connection:
        connection.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t (x); INSERT INTO t VALUES (1)")
        shutil.copy(live, path)
        shutil.copy(f"{live}-wal", f"{path}-wal")


def cut_short(path):
    with opened(path) as database:
        database.write([entry(f"w{number}") for number in range(100)])
    path.write_bytes(path.read_bytes()[:5000])


@pytest.mark.parametrize(
    ("make", "reason"),
    [
        (newer, "it has format 2, and this version reads format 1"),
        (lambda path: sql(path, "CREATE TABLE rollouts (x); PRAGMA user_version = 1"), "not a rollout-watch"),
        (foreign_with_a_log, "not a rollout-watch"),
        (lambda path: path.write_text("notes\n"), "not a rollout-watch"),
        (cut_short, "malformed"),
        (Path.mkdir, "Is a directory"),
    ],
)
def test_a_newer_foreign_or_damaged_file_is_refused_untouched(tmp_path, make, reason):
    def folder():
        return {f: (f.read_bytes(), f.stat().st_mtime_ns) for f in tmp_path.iterdir() if f.is_file()}

    make(path := tmp_path / "history.db")
    before = folder()
    with pytest.raises(InputError, match=f"--history {path}: .*{reason}"):
        HistoryDatabase(path, None)
    assert folder() == before


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(InputError, match=r"absent/h\.db: No such file or directory"):
        HistoryDatabase(tmp_path / "absent/h.db", None)


def test_a_file_serves_one_daemon_at_a_time(tmp_path):
    (tmp_path / "link").symlink_to(path := tmp_path / "what? 100%.db")
    with opened(path), pytest.raises(InputError, match="another daemon is using it"):
        HistoryDatabase(tmp_path / "link", None)
    with opened(path) as database:
        assert (names(database), path.stat().st_mode & 0o777) == ([], 0o600)


def test_a_saved_file_of_format_1_reads_the_same(tmp_path):
    saved = msgspec.json.decode((HERE / "format-1.json").read_bytes())
    with opened(Path(shutil.copy(HERE / "format-1.db", tmp_path))) as database:
        found = msgspec.json.decode(msgspec.json.encode(database.select(HistoryQuery())))
        assert [{key: item[key] for key in saved[0]} for item in found] == saved
        assert [
            (e.record.phase, e.resume.replicas, e.resume.awaits_recovery) for e in database.unfinished
        ] == [
            ("failed", 1, True),
            ("started", 1, False),
        ]
        database.write([entry("new")])
        assert names(database, names=frozenset({"new"})) == ["new"]


def test_pages_neither_skip_nor_repeat_while_rollouts_start_and_end():
    with opened() as database:
        moment = entry("x", age=60).record.started
        database.write([entry(f"w{number}", "started", started=moment) for number in range(10)])
        seen, after = [], None
        while page := database.select(HistoryQuery(limit=3, after=after)):
            seen, after = seen + [found.id for found in page], position(page[-1])
            database.write(
                [entry(f"new{len(seen)}"), entry("w0", started=moment), entry("w9", started=moment)]
            )
        assert seen == [f"w{number}" for number in reversed(range(10))]


def test_retention_removes_what_ended_long_ago_and_keeps_what_is_open(tmp_path):
    with opened(tmp_path / "h.db", 30 * DAY) as database:
        database.write(
            [entry("old", age=31 * DAY), entry("open", "stuck", age=40 * DAY), entry("new", age=DAY)]
        )
        assert names(database) == ["new", "open"]
        database.write([])
    with opened(tmp_path / "h.db") as database:
        assert names(database) == ["new", "open"]


def test_memory_keeps_the_last_thousand_and_a_file_keeps_all(tmp_path):
    entries = [entry(f"w{number}", age=2000 - number) for number in range(1100)]
    for path, kept in (None, KEPT_IN_MEMORY), (tmp_path / "h.db", 1100):
        with opened(path) as database:
            database.write(entries)
            assert names(database) == [f"w{1099 - number}" for number in range(kept)]


def test_an_unlisted_rollout_is_kept_only_to_be_picked_up(tmp_path):
    with opened(path := tmp_path / "h.db") as database:
        database.write([entry(name, "started", resume=ResumeState(), listed=False) for name in ("a", "b")])
        database.write([entry("a", listed=False)])
        assert names(database) == []
    with closing(sqlite3.connect(path)) as connection:
        assert connection.execute("SELECT id FROM rollouts").fetchall() == [("b",)]


WRITER = """
import itertools, sys
from pathlib import Path
from tests.history.support import *
database = HistoryDatabase(Path(sys.argv[1]), None)
for batch in itertools.count(len(names(database)) // 20):
    database.write([entry(f"{batch}-{number}") for number in range(20)])
    print(batch + 1, flush=True)
"""


def test_a_kill_in_the_middle_of_writing_loses_nothing_that_was_committed(tmp_path):
    path, chance = tmp_path / "h.db", random.Random(1)
    for _ in range(6):
        command = [sys.executable, "-c", WRITER, path]
        with subprocess.Popen(command, stdout=subprocess.PIPE, cwd=HERE.parents[1]) as writer:
            first = writer.stdout.readline()
            time.sleep(chance.uniform(0, 0.03))
            writer.kill()
            committed = int((first + writer.stdout.read()).split()[-1])
        with opened(path) as database:
            found = names(database)
        assert len(found) == len(set(found)) in (20 * committed, 20 * committed + 20)
