"""Annif's three formats of corpus: JSON documents, full texts in .txt files, short texts in TSV.

Annif calls a document's labels its subjects.
"""

import logging
import re
from collections.abc import Iterable, Iterator
from itertools import chain, count, islice
from typing import Any

import orjson

from papertag.data import identifiers
from papertag.data.corpus import Paper
from papertag.data.labels import bare_label
from papertag.errors import PapertagError, format_count
from papertag.io import fields, folders, json_records, signatures
from papertag.io.source import InputFile, input_name, open_source
from papertag.io.tables import delimited

log = logging.getLogger(__name__)


# JSON: one document a line, or one a file

_DOCUMENT_KEYS = frozenset({"document_id", "text", "metadata", "subjects"})
_METADATA_KEYS = frozenset(
    {"title", "abstract", "description", "keywords", "doi", "year", "date"}
    | {"body", "language", "venue", "authors", "author", "references"}
)


def read_json(source: InputFile) -> Iterator[Paper]:
    """The first document of a .json file takes the file's name if it has no id."""
    file_name = folders.plain_name(source.path)
    numbers = count(1)

    def convert(record: Any) -> Paper:
        number = next(numbers)
        if number == 1 and file_name.endswith(".json"):
            return paper_of(record, file_name.removesuffix(".json"))
        return paper_of(record, source.made_up_id(number))

    if signatures.is_indented_json(source):
        return source.convert_records(_whole_file_record(source), convert)
    return json_records.read_json_lines(source, convert)


def paper_of(record: dict[str, Any], made_id: str) -> Paper:
    """The paper in a JSON document. `made_id` serves if it has neither an id nor a DOI."""
    fields.normalise_keys(record, _DOCUMENT_KEYS)
    metadata = fields.mapping(record.pop("metadata", None), "metadata")
    fields.normalise_keys(metadata, _METADATA_KEYS)

    def take(key: str) -> str:
        return fields.text(metadata.pop(key, None), key) or ""

    def take_list(key: str) -> list[str]:
        entries = fields.texts(metadata.pop(key, None), key)
        return fields.ids([part for entry in entries for part in re.split("[;|]", entry)], key)

    doi = identifiers.doi(take("doi"))
    authors = map(identifiers.written_author, take_list("authors") or take_list("author"))
    text = fields.text(record.pop("text", None), "text") or ""
    abstract = take("abstract") or take("description")
    if abstract not in text:
        text = f"{abstract}\n\n{text}".strip()
    # Metadata is free text in Annif, so what holds no year is a missing one.
    year = fields.year_in(take("year")) or fields.year_in(str(metadata.get("date", "")))
    return Paper(
        fields.text(record.pop("document_id", None), "document_id") or doi or made_id,
        take("title") or None,
        text or None,
        body=take("body") or None,
        language="; ".join(take_list("language")) or None,
        doi=doi,
        year=year,
        venue=identifiers.venue(take("venue")),
        authors=list(filter(None, authors)),
        references=take_list("references"),
        keywords=take_list("keywords"),
        labels=_take_subjects(record),
        extra=fields.extra(metadata | record),
    )


def _whole_file_record(source: InputFile) -> Iterator[tuple[None, Any]]:
    try:
        yield None, orjson.loads(source.whole_text())
    except orjson.JSONDecodeError as error:
        source.reject(f"not valid JSON at column {error.colno} ({error.msg})", error.lineno)


def _take_subjects(record: dict[str, Any]) -> list[str] | None:
    """Each subject's URI, or else its name. The names of URIs go to the record's "label_names"."""
    subjects = record.pop("subjects", None)
    if subjects is None:
        return None
    labels, names = [], {}
    for subject in fields.items(subjects, "subjects"):
        parts = subject if type(subject) is dict else {"uri": subject}
        fields.normalise_keys(parts, {"uri", "label"})
        uri = fields.text(parts.get("uri"), "subjects[].uri")
        name = fields.text(parts.get("label"), "subjects[].label")
        label = bare_label(uri or name or "")
        if not label:
            raise fields.invalid_value("subjects[]", 'an object with "uri" or "label"', subject)
        labels.append(label)
        if uri and name:
            names[label] = name
    if names:
        record["label_names"] = names
    return labels


# Full texts: one document a .txt file, with its subjects in a .tsv or .key file

_BRACKETED_URI = re.compile(r"<([^<>]+)>[\s,;]*(.*)")


def read_text(source: InputFile) -> Iterator[Paper]:
    assert source.path, "only a file is recognised as such a document"
    paper = Paper(source.path.stem, None, source.whole_text().strip() or None)
    if path := folders.subject_file(source.path):
        with open_source(path, source.options) as file:
            subjects = [_split_subject(line.strip()) for _, line in file.lines() if line.strip()]
        paper.labels = [label for label, _ in subjects]
        if names := {label: name for label, name in subjects if name}:
            paper.extra["label_names"] = names
    yield paper


def _split_subject(line: str) -> tuple[str, str]:
    """A URI and its name, or a label alone and an empty name."""
    label, _, rest = line.partition("\t")
    if match := _BRACKETED_URI.match(line):
        label, rest = match.groups()
    return label.strip(), rest.partition("\t")[0].strip()


# Short texts: one a line, then a tab and the URIs of its subjects

_MAX_TITLE_LINES = 50
_MAX_CELL_LINES = 200
_QUOTED_CELL = re.compile(r'"(?:[^"]|"")*+"\t')


def read_tsv(source: InputFile) -> Iterator[Paper]:
    lines = source.lines()
    top = list(islice(lines, _MAX_TITLE_LINES))
    start = _count_title_lines([line for _, line in top])
    if titles := [line.strip() for _, line in top[:start] if line.strip()]:
        log.warning(
            "Skipped %s above the texts of %s: %r",
            format_count(len(titles), "line"),
            input_name(source.path),
            titles[0][:60],
        )
    joined = _join_quoted_cells(chain(top[start:], lines))
    rows = ((number, row) for number, row in joined if row.strip())
    made_up_ids = source.made_up_ids()
    return source.convert_records(rows, lambda row: _paper_of_row(row, next(made_up_ids)))


def _count_title_lines(lines: list[str]) -> int:
    """The number of lines above the first text.

    Of the lines above the first subjects, a title is what an empty row sets apart, or a comment.
    If empty rows also part the texts, they set nothing apart.
    """
    tagged = (position for position, line in enumerate(lines) if line.partition("\t")[2].strip())
    first_tagged = next(tagged, 0)
    below = lines[first_tagged + 1 :]
    is_double_spaced = len(below) > 1 and not any(map(str.strip, below[::2]))
    title_lines = 0
    for position, line in enumerate(lines[:first_tagged]):
        is_empty = not line.strip()
        if line.startswith("# ") or (is_empty and not is_double_spaced):
            title_lines = position + 1
    return title_lines


def _join_quoted_cells(lines: Iterable[tuple[int, str]]) -> Iterator[tuple[int, str]]:
    """The numbered lines, with those joined that a spreadsheet saved as one quoted cell.

    Annif itself quotes nothing, so a quote that is not closed just before a tab is text.
    """
    held: list[tuple[int, str]] = []
    for number, line in lines:
        opens_cell = line.startswith('"') and "\t" not in line and line.count('"') % 2 == 1
        if not held and not opens_cell:
            yield number, line
            continue
        held.append((number, line))
        if "\t" in line or len(held) > _MAX_CELL_LINES:
            first_number, _ = held[0]
            row = "\n".join(text for _, text in held)
            if _QUOTED_CELL.match(row):
                yield first_number, row
            else:
                yield from held
            held = []
    yield from held


def _paper_of_row(row: str, made_up_id: str) -> Paper:
    text, tab, subjects = row.partition("\t")
    was_saved_with_quotes = '""' in text or "\n" in text or subjects.startswith('"')
    if was_saved_with_quotes and delimited.QUOTED_CELL.fullmatch(text):
        text = delimited.unquote(text)
        subjects = subjects.replace('"', " ")
    uris = subjects.replace("<", " ").replace(">", " ").split()
    for uri in uris:
        if ":" not in uri and f"<{uri}>" not in subjects:
            raise PapertagError(f"only URIs may follow the first tab, not {uri[:40]!r}")
    return Paper(made_up_id, None, text.strip() or None, labels=uris if tab else None)
