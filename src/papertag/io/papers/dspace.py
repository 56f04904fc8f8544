"""DSpace's batch CSV: keeping the rows of an export, and writing them again with tags.

On import a cell replaces all the values of its field in its language, and an empty cell deletes
them. So every cell is written back as it was, and tags are only ever appended to one.
"""

import csv
import io
import logging
import re
from collections.abc import Iterator, Sequence
from itertools import chain, tee

from papertag.data.corpus import Paper
from papertag.data.suggestions import Tag
from papertag.errors import Option, PapertagError
from papertag.io.papers import cells, subjects, table
from papertag.io.papers.subjects import PROVENANCE_FIELD, Heading, Subject, SubjectMatcher
from papertag.io.source import KEPT_RECORD, MAX_RECORD_SIZE, InputFile
from papertag.io.tables.headers import filled_width
from papertag.io.tags.options import RecordPairs, WriteOptions

log = logging.getLogger(__name__)

_SEPARATOR = "||"
_COLUMN = re.compile(r"[\w-]+(?:\.[\w-]+){1,2}(?:\[[\w-]*\])?")
# An item's UUID, its number up to DSpace 5, or the sign of a new item.
_ITEM_ID = re.compile(r"(?i)[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}|\d+|\+")
_REGISTERED_THESAURI = ("mesh", "lcsh", "ddc", "lcc")  # qualifiers of dc.subject in every DSpace


def read_papers(source: InputFile) -> Iterator[Paper]:
    """The papers as from any table, and with `keep_records` their rows, cell for cell."""
    if not source.options.keep_records:
        yield from table.read_papers(source)
        return
    # The reader of tables tidies its cells, so the rows are parsed a second time beside it.
    blocks, copy = tee(filter(None, source.blocks))
    source.blocks = chain(blocks, [b""])
    rows = _written_rows(InputFile(source.path, copy, source.options))
    header = [heading.strip() for heading in next(rows, [])]
    del header[filled_width(header) :]
    for paper in table.read_papers(source):
        row = next((row for row in rows if row[0].strip() == paper.id), None)
        if row is not None:
            kept = {"header": header, "cells": row[: len(header)]}
            paper.extra.setdefault(KEPT_RECORD, {})["dspace"] = kept
        yield paper


def _written_rows(source: InputFile) -> Iterator[list[str]]:
    separator = next((character for character in source.head if character in ",;\t"), ",")
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD_SIZE))
    lines = (line + "\n" for _, line in source.lines())
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    return (row for row in rows if any(map(str.strip, row)))


def encode_tagged(pairs: RecordPairs, options: WriteOptions) -> Iterator[bytes]:
    """The export with the tags, in UTF-8 with no byte-order mark, which DSpace would not strip."""
    field = options.subject_field
    if field and not (_COLUMN.fullmatch(field) and subjects.SUBJECT_FIELD.search(field)):
        raise PapertagError(
            Option("subject_field"),
            f" must be a DSpace field for subjects, such as dc.subject[en], not {field!r}",
        )
    export = None
    for paper, tagged in pairs:
        header, row = _kept_row(paper)
        if export is None:
            export = _Export(header, options)
            yield _encode_row(export.columns)
        elif header != export.header:
            raise PapertagError(
                "these DSpace exports have different columns, and an empty cell would delete an "
                "item's values. Tag each export by itself"
            )
        yield _encode_row(export.edit(row, tagged.likely_tags, paper.rejected))
    if export is None:
        yield _encode_row(["id"])
    else:
        subjects.report_additions(export.added, export.offered, options.output_name)


def _kept_row(paper: Paper) -> tuple[list[str], list[str]]:
    originals = paper.extra.get(KEPT_RECORD)
    kept = originals.get("dspace") if type(originals) is dict else None
    if not kept or not _ITEM_ID.fullmatch(kept["cells"][0].strip()):
        raise PapertagError(
            Option("dspace"),
            " needs the CSV of DSpace's metadata export, with each item's UUID in its first "
            f"column, id. Paper {paper.id!r} was not read from one, or its record was not kept",
        )
    if len(kept["cells"]) < len(kept["header"]):
        raise PapertagError(
            f"the row of item {paper.id!r} has fewer cells than the header, and an empty cell "
            "would delete the item's values. Is the export cut short?"
        )
    return kept["header"], kept["cells"]


def _encode_row(row: Sequence[str]) -> bytes:
    """No apostrophe guards a formula here, since DSpace would import it as a part of the value."""
    line = io.StringIO()
    csv.writer(line, lineterminator="\n").writerow(row)
    return line.getvalue().encode()


class _Export:
    """The columns of one export, and the edits to its rows."""

    def __init__(self, header: list[str], options: WriteOptions) -> None:
        if "action" in header:
            raise PapertagError(
                "the export has a column named action, by which an import deletes or withdraws "
                "items. Remove that column"
            )
        self.header = header
        self.offered = self.added = 0  # tags
        self._matcher = SubjectMatcher(options.vocabulary, options.thesaurus)
        self._target = self._target_column(options)
        self._provenance = next(iter(self._columns_of(PROVENANCE_FIELD)), PROVENANCE_FIELD)
        new_columns = [name for name in (self._target, self._provenance) if name not in header]
        self.columns = [*header, *new_columns]
        self._subject_columns = {
            position: _thesaurus_of(name)
            for position, name in enumerate(self.columns)
            if name == self._target or re.match(r"(?:dc|dcterms)\.subject\b", name)
        }
        if new_columns:
            log.warning(
                "The import adds the columns %s. If your export had them and you removed them, "
                "start from a whole export, or the import will delete their values.",
                " and ".join(new_columns),
            )

    def edit(self, row: list[str], tags: Sequence[Tag], rejected: Sequence[str]) -> list[str]:
        """A row with the tags that it lacks, and without the subjects that a person rejected."""
        row = row + [""] * (len(self.columns) - len(row))
        if unwanted := self._matcher.rejected(rejected):
            self._remove(row, unwanted)
        provenance = self.columns.index(self._provenance)
        notes = row[provenance].split(_SEPARATOR)
        candidates = [self._matcher.subject(tag.id, tag.name) for tag in tags]
        headings = [
            Heading([], name, thesaurus)
            for position, thesaurus in self._subject_columns.items()
            for name in cells.split_dspace(row[position])
        ]
        present = self._matcher.find(candidates, headings)
        added: dict[str, Tag] = {}
        for tag, subject in zip(tags, candidates, strict=True):
            name = re.sub(r"([|:])\1+", r"\1", subject.name).strip("|")  # doubled, they separate
            # One that a note names and the item lacks was removed by a person.
            was_added_before = subjects.is_in_notes(name, notes) and not subjects.was_reviewed(tag)
            if subject not in present and not was_added_before:
                added.setdefault(name, tag)
        self.offered += len(tags)
        self.added += len(added)
        _append(row, self.columns.index(self._target), list(added))
        if by_machine := [name for name, tag in added.items() if not subjects.was_reviewed(tag)]:
            _append(row, provenance, [subjects.provenance_note(by_machine)])
        return row

    def _remove(self, row: list[str], unwanted: list[Subject]) -> None:
        for position, thesaurus in self._subject_columns.items():
            values = row[position].split(_SEPARATOR)
            row[position] = _SEPARATOR.join(
                value
                for value, name in zip(values, cells.split_dspace(row[position]), strict=True)
                if not self._matcher.find(unwanted, [Heading([], name, thesaurus)])
            )

    def _target_column(self, options: WriteOptions) -> str:
        """The export's column for the field, if it has one in the vocabulary's language."""
        if options.subject_field and "[" in options.subject_field:
            return options.subject_field
        vocabulary = options.vocabulary
        thesaurus = options.thesaurus or (vocabulary and subjects.thesaurus_of_all(vocabulary))
        usual = f"dc.subject.{thesaurus}" if thesaurus in _REGISTERED_THESAURI else "dc.subject"
        field = options.subject_field or usual
        existing = self._columns_of(field)
        language = vocabulary.language if vocabulary else None
        for name in existing:
            if name.lower().startswith(f"{field}[{(language or 'en')[:2]}".lower()):
                return name
        if language:
            return next(
                (name for name in existing if name in (field, f"{field}[]")), f"{field}[{language}]"
            )
        return next(iter(existing), field)

    def _columns_of(self, field: str) -> list[str]:
        return [name for name in self.header if name.partition("[")[0] == field]


def _thesaurus_of(column: str) -> str:
    qualifier = "".join(column.partition("[")[0].split(".")[2:])
    return qualifier if qualifier in _REGISTERED_THESAURI else subjects.UNSPECIFIED


def _append(row: list[str], position: int, values: list[str]) -> None:
    if values:
        row[position] = _SEPARATOR.join(filter(str.strip, [row[position], *values]))
