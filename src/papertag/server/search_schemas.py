"""The shapes of the routes that search. The requests are checked; the rest are for OpenAPI."""

from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, SkipValidation

from papertag.server import limits
from papertag.server.schemas import Paper

_Year = Annotated[int, Field(gt=-(2**31), lt=2**31)]
_Name = Annotated[str, Field(max_length=limits.NAME)]
_Filter = Annotated[list[_Name], Field(max_length=limits.KEYS, fail_fast=True)]


class FindRequest(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid")

    top: int = Field(10, ge=1, le=limits.TOP, description="The most papers.")
    years: list[_Year | None] | None = Field(
        None,
        min_length=2,
        max_length=2,
        description="The first and the last year, such as `[2015, null]`. Null leaves an end open.",
    )
    venues: _Filter = Field([], description="Only papers in one of these venues, by id or name.")
    tags: _Filter = Field([], description="Only papers with one of these tags, by id or name.")
    records: bool = Field(False, description="Add each hit's `paper`, as the index holds it.")


class SearchRequest(FindRequest):
    """A text to search for, and options."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"query": "lung cancer", "years": [2015, None]}]}
    )

    query: str = Field(max_length=limits.SEARCH_TEXT, description="Words, a question or a passage.")


class RelatedRequest(FindRequest):
    """Either `paper` or `id`, and options."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"paper": {"title": "Lung cancer in smokers"}}]}
    )

    paper: SkipValidation[Paper | None] = Field(None, description="Any paper.")
    id: str | None = Field(None, description="The id of a paper in the index.")


class IndexedPaper(Paper):
    """A line of papertag's JSON lines."""

    labels: list[str] | None = None


class PaperHit(BaseModel):
    id: str
    title: str | None
    score: float = Field(description="Orders the hits of one request. It is not a probability.")
    year: int | None
    venue: str | None
    paper: IndexedPaper | None = Field(None, description="Only with `records`.")


class PaperHits(BaseModel):
    hits: list[PaperHit] = Field(description="Best first.")


class IndexInfo(BaseModel):
    name: str = Field(description="The stem of its file.")
    papers: int
    with_references: int = Field(description="The papers that have references.")
    with_tags: int = Field(description="The papers that have labels or tags.")


class IndexList(BaseModel):
    indexes: list[IndexInfo]
