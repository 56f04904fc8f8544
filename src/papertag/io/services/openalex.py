"""Downloading works from OpenAlex."""

import logging
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple
from urllib.parse import quote

from papertag.data import identifiers
from papertag.data.corpus import Paper
from papertag.errors import PapertagError
from papertag.io.papers import openalex
from papertag.io.services.client import (
    LONGEST_WAIT,
    Parsed,
    RefusedError,
    Reply,
    TemporaryError,
    format_duration,
)
from papertag.io.services.download import Fetched, Journal, Lookup, Service, download
from papertag.io.services.identifiers import collect_ids, is_doi, parse_pmid
from papertag.io.source import InputFile, PathLike

log = logging.getLogger(__name__)

BASE_URL = "https://api.openalex.org"
FIRST_PAGE = "*"  # as a cursor
_MAX_MERGES = 10
_WORK_ID = re.compile(r"(?i)(?:(?:https?://)?(?:api\.)?openalex\.org/(?:works/)?)?(W[0-9]+)")
# A filter has no escapes, so a DOI with any other character is asked for on its own.
_PLAIN_DOI = re.compile(r"10\.[a-z0-9./_()-]{1,60}")
_NEEDS_A_PLAN = re.compile(r"(?i)\b(?:plans?|premium|paid|upgrade)\b")


def fetch_openalex(
    out: PathLike | None,
    *,
    query: str | None = None,
    filter: str | None = None,
    ids: str | Iterable[str | int] = (),
    id_file: PathLike | None = None,
    limit: int | None = None,
    labels: str | None = None,
    skip_bad: bool = False,
    encoding: str | None = None,
    base_url: str | None = None,
) -> Fetched:
    """Download works from OpenAlex: those that match a query, or those with some ids or DOIs.

    The API key, if there is one, is taken from the environment variable OPENALEX_API_KEY.

    Args:
        out: The .jsonl file to write, or None for standard output. It appears only when it is
            complete, and the same call resumes a download that was interrupted.
        query: The words to search for.
        filter: An OpenAlex filter, such as "publication_year:2020". It may go with `query`.
        ids: OpenAlex ids, DOIs, or PMIDs written as "pmid:123". A string may hold several.
        id_file: A text file with such ids, one on each line, or "-" for standard input.
        limit: The most papers to fetch.
        labels: The field that gives the labels, such as "concepts". By default it is the topics.
        skip_bad: Count the records that cannot be read, instead of stopping at the first.
        encoding: The encoding of `id_file`, if it is not UTF-8.
        base_url: Another address for the service.

    Returns:
        The numbers of papers that were `written` and `expected`, and the ids that were `missing`
        or `merged` into others.

    Raises:
        IncompleteError: No paper arrived, or fewer than OpenAlex counts. No file is then replaced.

    >>> papertag.fetch_openalex("roots.jsonl", query="maize roots", limit=50)  # doctest: +SKIP
    Fetched(written=50, expected=50, missing=[], merged={})
    """
    wanted = collect_ids(ids, id_file, encoding, _parse_id)
    service = OpenAlex(base_url)
    terms = {"search": query, "filter": filter}
    return download(service, out, terms, wanted, limit=limit, labels=labels, skip_bad=skip_bad)


class Page(NamedTuple):
    papers: list[Paper]
    total: int
    next_cursor: str | None


class _BudgetError(PapertagError):
    """The day's budget is spent. Requests for single works are free, and still answered."""


class OpenAlex(Service):
    label_field = "topics"
    batch_size = 100  # the most in a page, and in a filter

    def __init__(self, base_url: str | None) -> None:
        address = BASE_URL if base_url is None else base_url
        super().__init__("OpenAlex", address, "OPENALEX_API_KEY", per_second=10)
        if self.key:
            self.per_second = 30  # a paid key allows 50, but looks like a free one
        self._has_budget = True

    def parse(self, source: InputFile) -> Iterator[Paper]:
        return openalex.read_papers(source)

    def search(self, query: Mapping[str, str], journal: Journal) -> Iterator[None]:
        """The checkpoint is the cursor of the next page."""
        cursor = saved_cursor = journal.checkpoint.get("cursor", FIRST_PAGE)
        page_size = min(self.batch_size, journal.limit or self.batch_size)
        used_cursors = set()
        while cursor and not journal.is_full:
            used_cursors.add(cursor)
            try:
                page = self.get_page(**query, per_page=page_size, cursor=cursor)
            except RefusedError:
                if cursor != saved_cursor or cursor == FIRST_PAGE:
                    raise
                log.warning("The saved cursor has expired, so paging starts from the top again.")
                cursor, saved_cursor = FIRST_PAGE, None
                used_cursors.clear()
                continue
            cursor = page.next_cursor
            if cursor in used_cursors:
                raise PapertagError("OpenAlex gave the same cursor twice, so paging cannot go on")
            first_total = journal.checkpoint.get("count", page.total)
            journal.save(page.papers, cursor=cursor, count=first_total)
            yield

    def look_up(self, ids: Sequence[str]) -> Iterator[Lookup]:
        """Filters bring most works at once. Only a single request tells merged from missing."""
        pmids = [key.removeprefix("pmid:") for key in ids if key.startswith("pmid:")]
        papers = self._get_filtered("openalex", [key for key in ids if _WORK_ID.fullmatch(key)])
        papers += self._get_filtered("doi", [key for key in ids if _PLAIN_DOI.fullmatch(key)])
        papers += self._get_filtered("pmid", pmids)
        papers_by_key = {
            key: paper
            for paper in papers
            for key in (paper.id, identifiers.doi(paper.doi), f"pmid:{paper.extra.get('pmid')}")
        }
        lookup = Lookup()
        for key in ids:
            paper = papers_by_key.get(key)
            if paper is None:
                yield lookup  # so that it is saved if the next request stops the download
                lookup = Lookup()
                paper = self._get_work(key)
            lookup.n_ids += 1
            if paper is None:
                lookup.unmatched[key] = None
                continue
            lookup.papers.append(paper)
            if _WORK_ID.fullmatch(key) and paper.id != key:
                lookup.unmatched[key] = paper.id
        yield lookup

    def error_for(self, reply: Reply) -> Exception:
        """Status 429 means too fast, or a spent budget, or a filter that only paid plans have.

        The first two both say that no requests remain, and differ in the pause that they ask for.
        """
        if reply.status != 429:
            return super().error_for(reply)
        pause, message = reply.retry_after(), self.redact(reply.message())
        needs_a_plan = not pause and _NEEDS_A_PLAN.search(message)
        if needs_a_plan or b'"Plan upgrade required"' in reply.body:
            cause = f"OpenAlex refused the request, which needs a paid plan: {message}"
            return PapertagError(cause)
        if pause > LONGEST_WAIT and reply.header_number("X-RateLimit-Remaining") is not None:
            cause = f"the daily budget at OpenAlex is spent, and resets in {format_duration(pause)}"
            advice = "" if self.key else f". A free key in {self.key_variable} gives a larger one"
            return _BudgetError(cause + advice)
        return super().error_for(reply)

    def _get_filtered(self, field: str, values: list[str]) -> list[Paper]:
        """The works with any of the values, or none if it is better to ask for them one by one."""
        if len(values) < 2 or not self._has_budget:  # a request for a single work is free
            return []
        try:
            page = self.get_page(filter=f"{field}:{'|'.join(values)}", per_page=self.batch_size)
        except RefusedError:  # one value may spoil the filter for all
            return []
        except _BudgetError:
            log.info("The daily budget at OpenAlex is spent, so works are asked for one by one.")
            self._has_budget = False
            return []
        return page.papers

    def get_page(self, **params: Any) -> Page:
        def parse(reply: Reply) -> Page:
            records, total, next_cursor = parse_page(reply, "works")
            return Page(self.papers_in(reply.body) if records else [], total, next_cursor)

        return self.get_json("works", parse, **params)

    def get_json(self, path: str, parse: Callable[[Reply], Parsed], **params: Any) -> Parsed:
        return self.request("GET", path, parse, params=params, headers=authorization(self.key))

    def get_entity(self, kind: str, name: str, read: Callable[[Reply], Parsed]) -> Parsed | None:
        """One of the "works" or "authors", following its merges, or None if there is none."""

        def parse(reply: Reply) -> tuple[Parsed | None, str | None]:
            """The entity, or the id that it was merged into."""
            if reply.status == 404:
                return None, None
            if reply.status == 301:
                new_id = reply.headers.get("Location", "").partition("?")[0].rpartition("/")[2]
                if not re.fullmatch(f"(?i){kind[0]}[0-9]+", new_id):
                    raise self.error_for(reply)
                return None, new_id
            if "id" not in reply.json():
                raise TemporaryError(f"the reply is not one of the {kind}: {reply.message()}")
            return read(reply), None

        asked = name
        for _ in range(_MAX_MERGES):
            path = f"{kind}/{quote(name, safe=':', errors='replace')}"
            headers = authorization(self.key)
            entity, new_id = self.request("GET", path, parse, (301, 404), headers=headers)
            if new_id is None:
                return entity
            name = new_id
        raise PapertagError(f"OpenAlex redirects {asked} in a circle. Leave it out of the list")

    def _get_work(self, key: str) -> Paper | None:
        name = f"doi:{key}" if is_doi(key) else key
        papers = self.get_entity("works", name, lambda reply: self.papers_in(reply.body))
        return papers[0] if papers else None


def authorization(key: str) -> dict[str, str]:
    """The headers that carry an API key, if there is one."""
    return {"Authorization": f"Bearer {key}"} if key else {}


def parse_page(reply: Reply, kind: str) -> tuple[list[Any], int, str | None]:
    """A page's records, the number in the whole list, and the cursor of the next page.

    `kind` is what was asked for, such as "works".
    """
    match reply.json():
        case {"meta": {"count": int(total)} as meta, "results": list(records)}:
            return records, total, meta.get("next_cursor") if records else None
    raise TemporaryError(f"the reply is not a page of {kind}: {reply.message()}")


def _parse_id(word: str) -> str | None:
    """Such as "W123" or "pmid:123"."""
    if match := _WORK_ID.fullmatch(word):
        return match[1].upper()
    if word.isdigit():  # a bare number could as well be a MAG id, which names another paper
        return None
    pmid = parse_pmid(word)
    return f"pmid:{pmid}" if pmid else None
