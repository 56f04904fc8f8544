"""Authors in OpenAlex: by id or ORCID, by name, and their latest works."""

import re
from dataclasses import replace
from typing import Any, NamedTuple

import orjson

from papertag.data.corpus import Paper
from papertag.io import fields
from papertag.io.cleaning import clean_paper
from papertag.io.papers import jsonl
from papertag.io.services.client import Reply
from papertag.io.services.download import Journal
from papertag.io.services.openalex import FIRST_PAGE, OpenAlex, parse_page

_CANDIDATES = 10  # for one name
_TOPICS = 3  # of one author
_NOT_RESEARCH = ("paratext", "erratum", "retraction", "peer-review")  # types of work
_NOT_OF_NAMES = re.compile(r"[^\w'\u2019\u0300-\u036f-]+")


class Author(NamedTuple):
    """An author profile, with what helps a person to recognise it."""

    id: str
    name: str
    orcid: str
    institutions: list[str]
    works: int
    topics: list[str]


class Authors:
    """Asks OpenAlex, and keeps each answer in the journal, so that none is paid for twice."""

    def __init__(self, service: OpenAlex, journal: Journal) -> None:
        self._service, self._journal = service, journal

    def get(self, key: str) -> Author | None:
        """The author with an id such as "A123" or "orcid:0000-...", or None if there is none."""

        def send() -> list[Any] | None:
            return self._service.get_entity("authors", key, lambda reply: _author(reply.json()))

        found = self._journal.remembered(f"author {key}", send)
        return Author(*found) if found else None

    def search(self, name: str) -> tuple[list[Author], int]:
        """The best matches of a name, and the number of all matches."""
        # Quotes, brackets, wildcards and a capital AND or NOT would be the syntax of a search.
        words = _NOT_OF_NAMES.sub(" ", name).lower().strip()
        if not words:
            return [], 0

        def parse(reply: Reply) -> tuple[list[list[Any]], int]:
            records, total, _ = parse_page(reply, "authors")
            return list(map(_author, fields.mappings(records, "results"))), total

        def send() -> tuple[list[list[Any]], int]:
            return self._service.get_json("authors", parse, search=words, per_page=_CANDIDATES)

        found, total = self._journal.remembered(f"search {words}", send)
        return [Author(*author) for author in found], total

    def latest_works(self, author_ids: list[str], limit: int) -> list[Paper]:
        """The works of one person's profiles, the newest first."""
        author_filter = f"author.id:{'|'.join(author_ids)}"

        def send() -> list[Any]:
            lines = jsonl.encode_papers(self._download_works(author_filter, limit))
            return list(map(orjson.loads, lines))

        records = self._journal.remembered(f"works {author_filter} {limit}", send)
        return list(map(jsonl.paper_of, records))

    def _download_works(self, author_filter: str, limit: int) -> list[Paper]:
        papers: dict[str, Paper] = {}
        cursor: str | None = FIRST_PAGE
        used_cursors = set()
        while cursor and cursor not in used_cursors and len(papers) < limit:
            used_cursors.add(cursor)
            page = self._service.get_page(
                filter=author_filter,
                sort="publication_date:desc",
                per_page=self._service.batch_size,
                cursor=cursor,
            )
            for paper in page.papers:
                if paper.extra.get("type") not in _NOT_RESEARCH:
                    papers[paper.id] = clean_paper(replace(paper, extra={}))
            is_last = page.total <= len(used_cursors) * self._service.batch_size
            cursor = None if is_last else page.next_cursor
        return list(papers.values())[:limit]


def _author(record: dict[str, Any]) -> list[Any]:
    """The fields of an `Author`, as a list that JSON can hold."""

    def names(key: str) -> list[str]:
        entries = fields.mappings(record.get(key), key)
        return fields.distinct(fields.text(entry.get("display_name"), key) for entry in entries)

    author = Author(
        fields.required(record.get("id"), "id").rpartition("/")[2],
        fields.text(record.get("display_name"), "display_name") or "",
        (fields.text(record.get("orcid"), "orcid") or "").rpartition("/")[2],
        names("last_known_institutions"),
        record.get("works_count") or 0,
        names("topics")[:_TOPICS],
    )
    return list(author)
