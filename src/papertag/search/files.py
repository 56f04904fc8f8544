"""The files of search: queries in, hits out, and the lock between two writers of one index."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from itertools import chain
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from papertag.errors import PapertagError
from papertag.io import fields, json_records, writing
from papertag.io.source import PathLike, ReadOptions, check_input_path, open_source
from papertag.io.tables import delimited
from papertag.search.hits import HIT_SCHEMA, Hit, hit_rows
from papertag.storage.atomic import check_writable, is_pipe_or_device
from papertag.storage.file_kinds import FileKind

log = logging.getLogger(__name__)

MAX_QUERY_LENGTH = 100_000  # characters

HitsByQuery = Iterable[tuple[str, Sequence[Hit]]]  # each query's id, and its hits

_SEPARATORS = {".jsonl": None, ".ndjson": None, ".csv": ",", ".tsv": "\t"}


def read_queries(
    path: PathLike, *, encoding: str | None = None, skip_bad: bool = False
) -> list[tuple[str, str]]:
    """Each query's id and text, from JSON lines. A file with none is refused."""
    options = ReadOptions(encoding=encoding, skip_bad=skip_bad)
    with open_source(check_input_path(path, encoding), options) as source:
        queries = list(json_records.read_json_lines(source, _query_of))
    if not queries:
        raise source.error("there are no queries in it")
    return queries


def checked_query(text: str) -> str:
    """The text of a query, unless it is too long or cannot be encoded."""
    if len(text) > MAX_QUERY_LENGTH:
        raise PapertagError(f"a query is longer than the limit of {MAX_QUERY_LENGTH:,} characters")
    try:
        text.encode()
    except UnicodeEncodeError:  # such as bytes of another encoding on a command line
        raise PapertagError(f"the query {text[:40]!r} is not valid Unicode text") from None
    return text


def write_hits(results: HitsByQuery, path: PathLike | None) -> None:
    """Write JSON lines or a table, by the file's name. None or "-" is standard output.

    The name is checked before `results` is read.
    """
    target, separator = writing.check_output_path(path), separator_for(path, "hits")
    tally = writing.CountedRecords(results, lambda result: result[1])
    if separator is None:
        lines = _json_lines(tally)
    else:
        lines = table_lines(HIT_SCHEMA.names(), _table_rows(tally), separator)
    writing.save(lines, target, "hits", tally.is_empty)


def separator_for(path: PathLike | None, kind: FileKind) -> str | None:
    """The separator of the table that a name asks for, or None for JSON lines."""
    target = writing.check_output_path(path)
    return _SEPARATORS[writing.output_extension(target, list(_SEPARATORS), kind)]


def table_lines(
    headings: list[str], rows: Iterable[Sequence[object]], separator: str
) -> Iterator[bytes]:
    """The bytes of a CSV or TSV file. None is an empty cell, and a short row is filled up."""

    def cells(row: Sequence[object]) -> list[str]:
        texts = ["" if cell is None else str(cell) for cell in row]
        return texts + [""] * (len(headings) - len(texts))

    encode = delimited.encode_for_excel if separator == "," else delimited.encode
    return encode(map(cells, chain([headings], rows)), separator)


@contextmanager
def locked(path: PathLike) -> Iterator[None]:
    """Wait until nobody else is writing the index at `path`. Blocks on one thread may nest.

    The operating system holds the lock, on a hidden file beside the index, so a kill frees it.
    """
    check_writable(path, "index")
    if is_pipe_or_device(path):
        yield
        return
    file = Path(path).resolve()
    # Whoever may replace the index must be able to open the lock that a colleague left.
    lock = FileLock(file.with_name(f".{file.name[:200]}.lock"), mode=0o666, is_singleton=True)
    try:
        try:
            lock.acquire(blocking=False)
        except Timeout:
            log.info("Waiting for another program to finish writing %s.", path)
            lock.acquire()
    except OSError as error:
        raise PapertagError(f"could not lock {path}: {error.strerror}") from error
    try:
        yield
    finally:
        lock.release()


def _query_of(record: dict[str, Any]) -> tuple[str, str]:
    fields.normalise_keys(record, {"id", "text"})
    if "text" not in record:
        raise PapertagError('"text" is missing. A line looks like {"id": "1", "text": "asthma"}')
    text = checked_query(fields.text(record["text"], "text") or "")
    return fields.required(record.get("id"), "id"), text


def _json_lines(results: HitsByQuery) -> Iterator[bytes]:
    for query_id, hits in results:
        yield json_records.encode_json_line({"id": query_id, "hits": list(map(asdict, hits))})


def _table_rows(results: HitsByQuery) -> Iterator[Sequence[object]]:
    for query_id, hits in results:
        yield from hit_rows(query_id, hits) or [(query_id,)]
