"""papertag's JSON API for indexes, under /api/indexes: the shapes of its bodies, then its routes.

The requests are checked against their shapes. The other shapes are for the OpenAPI document.
"""

import reprlib
from dataclasses import asdict
from typing import Annotated, Any

import orjson
from fastapi import APIRouter, Path, Request, Response
from pydantic import BaseModel, ConfigDict, Field, SkipValidation

from papertag.errors import PapertagError
from papertag.io.papers.jsonl import encode_papers
from papertag.qa import asking
from papertag.search.hits import Hit
from papertag.search.index import Index
from papertag.server import bodies, limits
from papertag.server.bodies import HttpError, json_response
from papertag.server.served import ServedIndex
from papertag.server.tagging_api import Paper

_Year = Annotated[int, Field(gt=-(2**31), lt=2**31)]
_Name = Annotated[str, Field(max_length=limits.FILTER_CHARACTERS)]
_Filter = Annotated[list[_Name], Field(max_length=limits.KEYS, fail_fast=True)]


class Filters(BaseModel):
    """What searches and questions take."""

    model_config = ConfigDict(strict=True, extra="forbid")

    years: list[_Year | None] | None = Field(
        None,
        min_length=2,
        max_length=2,
        description="The first and the last year, such as `[2015, null]`. Null leaves an end open.",
    )
    venues: _Filter = Field([], description="Only papers in one of these venues, by id or name.")
    tags: _Filter = Field([], description="Only papers with one of these tags, by id or name.")


class SearchOptions(Filters):
    """What both kinds of search take."""

    top: int = Field(10, ge=1, le=limits.TOP, description="The most papers.")
    records: bool = Field(False, description="Add each hit's `paper`, as the index holds it.")


class SearchRequest(SearchOptions):
    """A text to search for, and options."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"query": "lung cancer", "years": [2015, None]}]}
    )

    query: str = Field(
        max_length=limits.SEARCH_QUERY_CHARACTERS, description="Words, a question or a passage."
    )


class RelatedRequest(SearchOptions):
    """Either `paper` or `id`, and options."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"paper": {"title": "Lung cancer in smokers"}}]}
    )

    paper: SkipValidation[Paper | None] = Field(None, description="Any paper.")
    id: str | None = Field(None, description="The id of a paper in the index.")


class AskRequest(Filters):
    """A question, and options."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"question": "Which drugs lower cholesterol?"}]}
    )

    question: str = Field(max_length=asking.MAX_QUESTION_LENGTH)
    top: int = Field(10, ge=1, le=limits.PAPERS_READ, description="The most papers to read.")
    min_score: float = Field(asking.MIN_SCORE, ge=0, le=1, description="The least for an answer.")


class IndexedPaper(Paper):
    """A line of papertag's JSON lines."""

    labels: list[str] | None = None


class PaperHit(BaseModel):
    id: str
    title: str | None
    score: float = Field(description="Orders the hits of one request. It is not a probability.")
    year: int | None
    venue: str | None
    fits: bool | None = Field(
        description="Whether it is on the query's subject, and not merely among the nearest "
        "papers. It is null for related papers."
    )
    paper: IndexedPaper | None = Field(None, description="Only with `records`.")


class PaperHits(BaseModel):
    hits: list[PaperHit] = Field(description="Best first.")


class PaperAnswer(BaseModel):
    text: str = Field(description="The words that answer the question.")
    score: float = Field(description="How sure the model is that the sentence answers, up to 1.")
    sentence: str = Field(description="The sentence or title that holds the words.")
    start: int = Field(description="Their position in `sentence`, in Unicode code points.")
    paper_id: str
    title: str | None
    year: int | None
    venue: str | None
    doi: str | None


class PaperAnswers(BaseModel):
    question: str
    answers: list[PaperAnswer] = Field(description="Best first. Empty if the papers hold none.")
    papers_read: int = Field(description="The papers that fitted the question.")


class IndexInfo(BaseModel):
    name: str = Field(description="The stem of its file.")
    papers: int
    with_references: int = Field(description="The papers that have references.")
    with_tags: int = Field(description="The papers that have labels or tags.")
    can_ask: bool = Field(description="Whether the server has the `neural` extra, for questions.")


class IndexList(BaseModel):
    indexes: list[IndexInfo]


router = APIRouter(
    prefix="/api/indexes",
    tags=["papertag"],
    route_class=bodies.JsonRoute,
    responses=bodies.ERROR_RESPONSES,
)

IndexName = Annotated[str, Path(description="The stem of an index's file.")]


@router.post("/{name}/search", response_model=PaperHits)
async def search_papers(request: Request, name: IndexName, body: SearchRequest) -> Response:
    """The papers that best match a text, as `papertag search` gives them."""
    served: ServedIndex = request.app.state.indexes.get(name)
    if not body.query.strip():
        raise PapertagError('"query" is empty')
    if "\0" in body.query:
        raise PapertagError('"query" holds a NUL character, so it is not text')

    def search() -> Response:
        [hits] = served.index.search([body.query], **_search_arguments(body))
        return _hits_response(hits, served.index, body.records)

    return await served.run(search)


@router.post("/{name}/related", response_model=PaperHits)
async def find_related_papers(request: Request, name: IndexName, body: RelatedRequest) -> Response:
    """The papers most like one that is sent, or one that is in the index, but for itself."""
    served: ServedIndex = request.app.state.indexes.get(name)
    if (body.paper is None) == (body.id is None):
        raise PapertagError('give either "paper" or "id"')
    sent_paper = None
    if body.paper is not None:
        [(sent_paper, _)] = await bodies.read_papers(request, [body.paper])

    def search() -> Response:
        example = sent_paper if body.id is None else served.index.paper(body.id)
        if example is None:
            raise HttpError(404, f"the index has no paper with the id {reprlib.repr(body.id)}")
        [hits] = served.index.related([example], **_search_arguments(body))
        return _hits_response(hits, served.index, body.records)

    return await served.run(search)


@router.post("/{name}/ask", response_model=PaperAnswers)
async def ask_papers(request: Request, name: IndexName, body: AskRequest) -> Response:
    """The answers that the papers hold to a question, as `papertag ask` gives them."""
    served: ServedIndex = request.app.state.indexes.get(name)
    question = asking.checked_question(body.question)  # before it waits for its turn
    answers = await request.app.state.answerer.ask(
        served.index, question, min_score=body.min_score, **_search_arguments(body)
    )
    return json_response(asking.answers_record(answers))


@router.get("", response_model=IndexList)
async def list_indexes(request: Request) -> Response:
    """The indexes being served."""
    return json_response({"indexes": [served.info for served in request.app.state.indexes]})


@router.get("/{name}", response_model=IndexInfo)
async def show_index(request: Request, name: IndexName) -> Response:
    """What an index holds."""
    return json_response(request.app.state.indexes.get(name).info)


def _search_arguments(options: SearchOptions | AskRequest) -> dict[str, Any]:
    years = tuple(options.years) if options.years else None
    return {"top": options.top, "years": years, "venues": options.venues, "tags": options.tags}


def _hits_response(hits: list[Hit], index: Index, with_papers: bool) -> Response:
    records = [asdict(hit) for hit in hits]
    if with_papers:
        papers = filter(None, (index.paper(hit.id) for hit in hits))
        for record, line in zip(records, encode_papers(papers), strict=True):
            record["paper"] = orjson.Fragment(line.rstrip())
    return json_response({"hits": records})
