"""Tags as JSON lines. Each line has a paper's id, and its tags with the best first."""

import math
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from papertag.data.suggestions import Evidence, Tag, TaggedPaper
from papertag.errors import PapertagError
from papertag.io import fields, json_records
from papertag.io.source import InputFile
from papertag.io.tags.options import Pairs, WriteOptions


def read_tags(source: InputFile) -> Iterator[TaggedPaper]:
    return json_records.read_json_lines(source, _tagged_paper)


def encode_tags(pairs: Pairs, options: WriteOptions) -> Iterator[bytes]:
    for _, paper in pairs:
        # A `Tag` is encoded with all its fields, which is right only if it has evidence.
        tags = [
            {"id": tag.id, "name": tag.name, "score": tag.score} if tag.evidence is None else tag
            for tag in paper.tags
        ]
        record: dict[str, Any] = {"id": paper.id, "tags": tags}
        if paper.reason:
            record["reason"] = paper.reason
        if paper.expected_precision is not None:
            record["expected_precision"] = paper.expected_precision
        if paper.expected_recall is not None:
            record["expected_recall"] = paper.expected_recall
        yield json_records.encode_json_line(record)


def _tagged_paper(record: dict[str, Any]) -> TaggedPaper:
    fields.normalise_keys(record, {"id", "tags", "reason", "expected_precision", "expected_recall"})
    if "tags" not in record:
        raise PapertagError(
            '"tags" is missing. A line looks like {"id": "1", "tags": [{"id": "a"}]}'
        )
    return TaggedPaper(
        fields.required(record.get("id"), "id"),
        [_tag(value) for value in fields.items(record["tags"], "tags")],
        fields.text(record.get("reason"), "reason"),
        expected_precision=_number(record.get("expected_precision"), "expected_precision"),
        expected_recall=_number(record.get("expected_recall"), "expected_recall"),
    )


def _tag(value: Any) -> Tag:
    """From an object, or from a bare id."""
    tag = value if type(value) is dict else {"id": value}
    fields.normalise_keys(tag, {"id", "name", "score"})
    label_id = fields.required(tag.get("id"), "tags[].id")
    score = _number(tag.get("score") or None, "tags[].score") or 0.0
    name = fields.text(tag.get("name"), "tags[].name") or label_id
    return Tag(label_id, name, score, _evidence(tag.get("evidence")))


def _number(value: Any, field: str) -> float | None:
    if value is None:
        return None
    with suppress(TypeError, ValueError):
        if math.isfinite(number := float(value)):
            return number
    raise fields.invalid_value(field, "a number", value)


def _evidence(value: Any) -> list[Evidence] | None:
    """None unless papertag wrote it. Other tools' explanations play no part in evaluation."""
    try:
        return [Evidence(**entry) for entry in value]
    except TypeError:
        return None
