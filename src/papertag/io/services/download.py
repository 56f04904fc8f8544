"""The course of a download from any service, and the journal from which it resumes.

Papers go into the journal, an SQLite file beside the output, as they arrive. The output is written
from it at the end, and then the journal is deleted.
"""

import hashlib
import logging
import sqlite3
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import orjson

from papertag import progress
from papertag.data.corpus import Paper
from papertag.errors import Option, PapertagError, checked_count, format_count, format_examples
from papertag.io.cleaning import clean_papers
from papertag.io.label_choice import LabelChoice
from papertag.io.papers import jsonl
from papertag.io.services.client import Client
from papertag.io.source import BLOCK_SIZE, InputFile, PathLike, ReadOptions
from papertag.io.writing import find_writer, output_file, write_papers
from papertag.storage.atomic import check_writable, is_pipe_or_device

log = logging.getLogger(__name__)

# For each id that gave no paper of that id: the one that it was merged into, or None if missing.
Unmatched = dict[str, str | None]

_JOURNAL_VERSION = 1
# `strays` holds the unmatched ids, `place` the checkpoint, and `replies` the results of requests
# that are kept whole. The lock is held until closing, and the system frees it after a kill.
_JOURNAL_SETUP = """
    PRAGMA locking_mode = EXCLUSIVE;
    BEGIN EXCLUSIVE;
    CREATE TABLE IF NOT EXISTS papers (id TEXT UNIQUE, line BLOB);
    CREATE TABLE IF NOT EXISTS strays (asked TEXT UNIQUE, found TEXT);
    CREATE TABLE IF NOT EXISTS place (only INTEGER PRIMARY KEY, json BLOB);
    CREATE TABLE IF NOT EXISTS replies (request TEXT PRIMARY KEY, json BLOB);
    COMMIT;
"""
_SQLITE_ADVICE = {
    "SQLITE_BUSY": "The same download is running already",
    "SQLITE_NOTADB": "Delete it to start again",
    "SQLITE_CORRUPT": "Delete it to start again",
}


@dataclass(frozen=True)
class Fetched:
    """The outcome of a download.

    Attributes:
        written: The number of papers in the output.
        expected: The number of ids asked for, or the service's count for a query, cut to the limit.
        missing: The ids and DOIs for which the service gave no record.
        merged: The new id of each paper that was asked for by an old one.
    """

    written: int
    expected: int
    missing: list[str]
    merged: dict[str, str]


class IncompleteError(PapertagError):
    """No paper arrived, or fewer than the service counts. Those that did are in `file`."""

    def __init__(self, message: str, fetched: Fetched, file: PathLike | None) -> None:
        super().__init__(message)
        self.fetched, self.file = fetched, file


class Journal:
    """The papers that have arrived, each once and at most `limit`, and how far the download is.

    `checkpoint` holds whatever a service needs to go on, such as its cursor.
    """

    def __init__(self, database: sqlite3.Connection, limit: int | None) -> None:
        self._database, self.limit = database, limit
        database.executescript(_JOURNAL_SETUP)
        (self.count,) = database.execute("SELECT count(*) FROM papers").fetchone()
        saved = database.execute("SELECT json FROM place").fetchone()
        self.checkpoint: dict[str, Any] = orjson.loads(saved[0]) if saved else {}

    @property
    def is_full(self) -> bool:
        return self.limit is not None and self.count >= self.limit

    def save(
        self, papers: Iterable[Paper] = (), unmatched: Unmatched | None = None, **checkpoint: Any
    ) -> None:
        """Add papers and unmatched ids, and update the checkpoint, in one transaction."""
        self.checkpoint |= checkpoint
        with self._database as database:
            for paper in papers:
                if not self.is_full:
                    row = (paper.id, b"".join(jsonl.encode_papers([paper])))
                    cursor = database.execute("INSERT OR IGNORE INTO papers VALUES (?, ?)", row)
                    self.count += cursor.rowcount
            database.executemany("REPLACE INTO strays VALUES (?, ?)", (unmatched or {}).items())
            database.execute("REPLACE INTO place VALUES (1, ?)", [orjson.dumps(self.checkpoint)])

    def remembered(self, request: str, send: Callable[[], Any]) -> Any:
        """The JSON value that `send` gives, or that it gave for this request in an earlier run."""
        query = "SELECT json FROM replies WHERE request = ?"
        if saved := self._database.execute(query, [request]).fetchone():
            return orjson.loads(saved[0])
        value = send()
        self._database.execute("INSERT INTO replies VALUES (?, ?)", [request, orjson.dumps(value)])
        self.save(replies=self.checkpoint.get("replies", 0) + 1)  # this commits both
        return value

    def json_lines(self) -> Iterator[bytes]:
        for (line,) in self._database.execute("SELECT line FROM papers ORDER BY rowid"):
            yield line

    def unmatched(self) -> Unmatched:
        return dict(self._database.execute("SELECT asked, found FROM strays ORDER BY rowid"))


@dataclass
class Lookup:
    """What a service gave for the next `n_ids` ids of a list."""

    papers: list[Paper] = field(default_factory=list)
    unmatched: Unmatched = field(default_factory=dict)
    n_ids: int = 0


class Service(Client, ABC):
    """What differs between services."""

    batch_size: int  # the most ids that `look_up` takes
    label_field: str  # the field of a record from which `parse` takes the labels
    skip_bad = False
    skipped = 0  # bad records, which the service counts though they are not written

    @abstractmethod
    def search(self, query: Mapping[str, str], journal: Journal) -> Iterator[None]:
        """Save a query's papers, going on from the journal's checkpoint. Yield after each save.

        The checkpoint must gain `count`, the number of papers that the service says match.
        """

    @abstractmethod
    def look_up(self, ids: Sequence[str]) -> Iterator[Lookup]:
        """The papers with these ids or DOIs, in their order, in parts that can be saved."""

    @abstractmethod
    def parse(self, source: InputFile) -> Iterator[Paper]:
        """The reader of the service's format."""

    def papers_in(self, body: bytes) -> list[Paper]:
        blocks = (body[start : start + BLOCK_SIZE] for start in range(0, len(body), BLOCK_SIZE))
        options = ReadOptions(skip_bad=self.skip_bad)
        source = InputFile(Path(f"a reply from {self.name}"), blocks, options)
        papers = list(self.parse(source))
        if source.skipped:
            self.skipped += source.skipped
            count = format_count(source.skipped, "bad record")
            log.warning("Skipped %s. The first was in %s", count, source.first_fault)
        return papers


def download(
    service: Service,
    out: PathLike | None,
    query: Mapping[str, str | None],
    ids: list[str],
    *,
    limit: int | None,
    labels: str | None,
    skip_bad: bool,
) -> Fetched:
    """Fetch either the `ids` or what matches `query`, which holds parameters of the service."""
    terms = {name: text.strip() for name, text in query.items() if text and text.strip()}
    if bool(terms) == bool(ids):
        raise PapertagError("say what to fetch: either a query, or ids and DOIs, but not both")
    if limit is not None:
        limit = checked_count(limit, Option("limit"))
    service.skip_bad = skip_bad
    ids = ids[:limit]
    _check_output(out)
    path = journal_path(out, [service.name, str(service.base_url), terms, ids, limit])
    with closing(service), open_journal(path, limit) as journal:
        _fill_journal(service, terms, ids, journal)
        total = len(ids) or journal.checkpoint["count"]
        unmatched = journal.unmatched()
        fetched = Fetched(
            written=0,
            expected=min(total, limit or total),
            missing=[old for old, new in unmatched.items() if not new],
            merged={old: new for old, new in unmatched.items() if new},
        )
        # An id may well have no record, but a search's own count should be met.
        is_short = not ids and journal.count + service.skipped < fetched.expected
        target = _partial_path(out) if is_short else out
        if journal.count:
            written = write_papers(_final_papers(journal, service, labels), target)
            fetched = replace(fetched, written=written)

    _log_unmatched(service.name, fetched)
    counts = f"{service.name} counts {format_count(total, 'paper')}"
    if fetched.expected < total:
        counts += f", of which the limit allows {fetched.expected:,}"
    if not fetched.written:
        cause = f"{counts}, but none arrived" if is_short else f"{service.name} gave no papers"
        raise IncompleteError(f"{cause}, so nothing was written", fetched, None)
    if is_short:
        where = f"They are in {target}" if output_file(target) else "They were written"
        if target != out:
            where += f", and {out} is as it was"
        message = f"{counts}, but {fetched.written:,} arrived. {where}"
        raise IncompleteError(message, fetched, target)
    if not ids:
        log.info("%s, and %s arrived.", counts, f"{fetched.written:,}")
    return fetched


def _fill_journal(
    service: Service, terms: Mapping[str, str], ids: list[str], journal: Journal
) -> None:
    if journal.checkpoint:
        log.info("Resuming after %s.", format_count(journal.count, "paper"))
    service.skipped = journal.checkpoint.get("skipped", 0)
    steps = _look_up_all(service, ids, journal) if ids else service.search(terms, journal)
    with progress.task(f"Fetching from {service.name}", len(ids) or None) as advance:
        shown = 0
        for _ in steps:
            if service.skipped != journal.checkpoint.get("skipped", 0):
                journal.save(skipped=service.skipped)
            advance(journal.count - shown)
            shown = journal.count


def _look_up_all(service: Service, ids: list[str], journal: Journal) -> Iterator[None]:
    """As `Service.search`, for a list of ids."""
    done = journal.checkpoint.get("done", 0)
    while done < len(ids):
        for lookup in service.look_up(ids[done : done + service.batch_size]):
            if lookup.n_ids:
                done += lookup.n_ids
                journal.save(lookup.papers, lookup.unmatched, done=done)
                yield


def _final_papers(journal: Journal, service: Service, labels: str | None) -> Iterator[Paper]:
    """Labels are chosen last, so that a mistyped field costs no second download."""
    source = InputFile(Path(f"the papers from {service.name}"), journal.json_lines(), ReadOptions())
    choice = LabelChoice(labels)
    papers = choice.relabel(jsonl.read_papers(source), source, service.label_field)
    yield from clean_papers(papers, source, "exact")
    choice.check()


def _log_unmatched(service_name: str, fetched: Fetched) -> None:
    if fetched.merged:
        count = format_count(len(fetched.merged), "id")
        examples = format_examples((f"{old} -> {new}" for old, new in fetched.merged.items()), 20)
        log.info("%s has merged %s: %s", service_name, count, examples)
    if fetched.missing:
        count = format_count(len(fetched.missing), "id")
        examples = format_examples(fetched.missing, 20)
        log.warning("%s gave no record for %s: %s", service_name, count, examples)


# Files


@contextmanager
def open_journal(path: Path | None, limit: int | None) -> Iterator[Journal]:
    """The file stays only if the block fails with something to resume. None keeps nothing."""
    keep = True  # also if it cannot be opened, since another process may hold it
    try:
        with closing(sqlite3.connect(path or "", timeout=0)) as database:
            journal = Journal(database, limit)
            try:
                yield journal
            except BaseException:
                keep = bool(journal.checkpoint)
                raise
            keep = False
    except sqlite3.Error as error:
        error_name = getattr(error, "sqlite_errorname", "")
        advice = _SQLITE_ADVICE.get(error_name, "Check the disk, and run the command again")
        raise PapertagError(f"{path or 'a temporary file'}: {error}. {advice}") from error
    finally:
        if path and not keep:
            path.unlink(missing_ok=True)
        elif path and path.exists():
            log.info("Progress is kept in %s. The same command resumes from there.", path)


def _check_output(out: PathLike | None) -> None:
    """Check that the papers can be written, before the long work starts."""
    if target := output_file(out):
        check_writable(target, "papers")
        find_writer("papers", target)


def journal_path(out: PathLike | None, request: object) -> Path | None:
    """Beside the output, and named after the request, so that no other request takes it up."""
    target = output_file(out)
    if not target or is_pipe_or_device(target):
        return None
    digest = hashlib.sha256(ascii((_JOURNAL_VERSION, target.name, request)).encode()).hexdigest()
    return target.with_name(f".{target.name[:40]}.{digest[:16]}.resume")


def _partial_path(out: PathLike | None) -> PathLike | None:
    """Where an incomplete download goes: beside an earlier file, and never over it."""
    file = output_file(out)
    return file.with_name(f"partial-{file.name}") if file and file.is_file() else out
