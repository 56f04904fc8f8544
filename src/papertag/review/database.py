"""An SQLite file with a format version, which threads and processes may share."""

import secrets
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from papertag.errors import InputError, PapertagError

_WAIT_SECONDS = 20  # for another process to finish writing
_CREATION_LOCK = threading.Lock()


class StorageError(PapertagError):
    """The file could not be read or written. A later attempt may succeed."""


class Schema(NamedTuple):
    """A kind of file. Its header holds the `application_id` and the `version`."""

    noun: str
    application_id: int
    version: int
    tables: str


class Database:
    """A change is on disk when its `writing` block ends, and readers never wait for a writer."""

    def __init__(self, path: Path, schema: Schema) -> None:
        self.path = path
        self._idle: list[sqlite3.Connection] = []
        self._write_lock = threading.Lock()  # threads wait here, since SQLite itself would poll
        if not path.is_file():
            raise InputError(path, "no such file")
        try:
            self._check_format(schema)
        except PapertagError:
            self.close()
            raise

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """A transaction that sees the file as it was at its first query."""
        with self._transaction("BEGIN") as connection:
            yield connection

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """A transaction that is saved whole or not at all. Keep it short, since others wait."""
        with self._write_lock, self._transaction("BEGIN IMMEDIATE") as connection:
            yield connection

    def close(self) -> None:
        """Close the idle connections. The last to close folds the write-ahead log into the file."""
        while self._idle:
            self._idle.pop().close()

    @contextmanager
    def _transaction(self, begin: str) -> Iterator[sqlite3.Connection]:
        try:
            connection = self._take_connection()
            try:
                with connection:
                    connection.execute(begin)
                    yield connection
            finally:
                self._idle.append(connection)
        except sqlite3.DatabaseError as error:
            raise StorageError(f"could not use {self.path.name}: {error}") from error

    def _take_connection(self) -> sqlite3.Connection:
        try:
            return self._idle.pop()
        except IndexError:
            address = f"{self.path.resolve().as_uri()}?mode=rw"  # which never makes a new file
        connection = sqlite3.connect(
            address, timeout=_WAIT_SECONDS, isolation_level=None, check_same_thread=False, uri=True
        )
        connection.row_factory = sqlite3.Row
        connection.execute("PRAGMA synchronous = FULL")
        return connection

    def _check_format(self, schema: Schema) -> None:
        with self.reading() as db:
            application_id = scalar(db, "PRAGMA application_id")
            version = scalar(db, "PRAGMA user_version")
        if application_id != schema.application_id:
            raise InputError(self.path, f"not a papertag {schema.noun}")
        if version > schema.version:
            raise InputError(
                self.path,
                f"the {schema.noun} has format {version}, and this papertag reads up to format "
                f"{schema.version}. Upgrade papertag to use it",
            )


@contextmanager
def creating(path: Path, schema: Schema) -> Iterator[sqlite3.Connection]:
    """Make a file with its tables, for the block to fill. It appears whole, and replaces none."""
    partial = path.with_name(f".{secrets.token_hex(4)}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with closing(sqlite3.connect(partial, isolation_level=None)) as connection:
            connection.executescript(
                f"""BEGIN;
                PRAGMA application_id = {schema.application_id};
                PRAGMA user_version = {schema.version};
                {schema.tables}"""
            )
            yield connection
            connection.commit()
            connection.execute("PRAGMA journal_mode = WAL")
        with _CREATION_LOCK:
            if not path.exists():
                partial.rename(path)
    except (OSError, sqlite3.DatabaseError) as error:
        cause = getattr(error, "strerror", error)
        raise PapertagError(f"could not write {path}: {cause}") from error
    finally:
        if partial.exists():
            partial.unlink()


def scalar(db: sqlite3.Connection, query: str, *values: object) -> Any:
    """The first value of the first row, or None if there is no row."""
    row = db.execute(query, values).fetchone()
    return None if row is None else row[0]


def to_json(value: object) -> str:
    return orjson.dumps(value).decode()


def now() -> str:
    """The time as it is stored: ISO 8601, in UTC."""
    return datetime.now(UTC).isoformat(timespec="seconds")
