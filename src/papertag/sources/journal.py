"""What a download has brought so far. Papers and the place reached are saved in one transaction."""

import sqlite3
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import orjson

from papertag.core.errors import PapertagError
from papertag.core.paper import Paper
from papertag.formats.papers_jsonl import encode_papers

# The lock is held until closing, and the system frees it after a kill.
_SETUP = """
    PRAGMA locking_mode = EXCLUSIVE;
    BEGIN EXCLUSIVE;
    CREATE TABLE IF NOT EXISTS papers (id TEXT UNIQUE, line BLOB);
    CREATE TABLE IF NOT EXISTS strays (asked TEXT UNIQUE, found TEXT);
    CREATE TABLE IF NOT EXISTS place (only INTEGER PRIMARY KEY, json BLOB);
    COMMIT;
"""


class Journal:
    """Holds each paper once, and at most `limit`. `place` is the service's note of where it is."""

    def __init__(self, database: sqlite3.Connection, limit: int | None) -> None:
        self._database, self.limit = database, limit
        database.executescript(_SETUP)
        (self.count,) = database.execute("SELECT count(*) FROM papers").fetchone()
        saved = database.execute("SELECT json FROM place").fetchone()
        self.place: dict[str, Any] = orjson.loads(saved[0]) if saved else {}

    @property
    def full(self) -> bool:
        return self.limit is not None and self.count >= self.limit

    def save(
        self, papers: Iterable[Paper], strays: Mapping[str, str | None] | None = None, **place: Any
    ) -> None:
        """`strays` gives a merged id its new one, and a missing id None."""
        self.place |= place
        with self._database as database:
            for paper in papers:
                if not self.full:
                    row = (paper.id, b"".join(encode_papers([paper])))
                    added = database.execute("INSERT OR IGNORE INTO papers VALUES (?, ?)", row)
                    self.count += added.rowcount
            database.executemany("REPLACE INTO strays VALUES (?, ?)", (strays or {}).items())
            database.execute("REPLACE INTO place VALUES (1, ?)", [orjson.dumps(self.place)])

    def lines(self) -> Iterator[bytes]:
        return (row[0] for row in self._database.execute("SELECT line FROM papers ORDER BY rowid"))

    def strays(self) -> dict[str, str | None]:
        return dict(self._database.execute("SELECT asked, found FROM strays ORDER BY rowid"))


@contextmanager
def journal_at(path: Path | None, limit: int | None) -> Iterator[Journal]:
    """The file stays only if the block fails with something to resume. None keeps nothing."""
    keep = True
    try:
        with closing(sqlite3.connect(path or "", timeout=0)) as database:
            journal = Journal(database, limit)
            try:
                yield journal
                keep = False
            finally:
                keep = keep and bool(journal.place)
    except sqlite3.Error as error:
        advice = {
            "SQLITE_BUSY": "The same download is running already",
            "SQLITE_NOTADB": "Delete it to start again",
            "SQLITE_CORRUPT": "Delete it to start again",
        }.get(getattr(error, "sqlite_errorname", ""), "Check the disk, and run the command again")
        raise PapertagError(f"{path or 'a temporary file'}: {error}. {advice}") from error
    finally:
        if path and not keep:
            path.unlink(missing_ok=True)
