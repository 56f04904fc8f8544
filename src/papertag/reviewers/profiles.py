"""Reviewers' past papers, each held once."""

from collections.abc import Sequence
from dataclasses import fields, replace
from typing import NamedTuple, Self

import numpy as np

from papertag.core import identity
from papertag.core.corpus import Corpus
from papertag.core.paper import Paper
from papertag.core.reviewer import Reviewer

_TELLING_TITLE = 4  # words. Many papers are called "Introduction".


class Profiles(NamedTuple):
    papers: Corpus
    members: list[np.ndarray]  # for each reviewer, places in `papers`
    duplicates: int

    @classmethod
    def of(cls, reviewers: Sequence[Reviewer]) -> Self:
        """Co-authors share a paper, if they give the same title and abstract for it."""
        places: dict[tuple[str | None, ...], int] = {}
        papers: list[Paper] = []
        members, duplicates = [], 0
        for reviewer in reviewers:
            distinct = _merged(reviewer.papers)
            duplicates += len(reviewer.papers) - len(distinct)
            own = []
            for paper in distinct:
                own.append(places.setdefault((paper.id, paper.title, paper.abstract), len(papers)))
                if own[-1] == len(papers):
                    papers.append(paper)
                else:
                    papers[own[-1]] = _fuller(papers[own[-1]], paper)
            members.append(np.array(own, np.int64))
        return cls(Corpus(papers), members, duplicates)


def work_names(paper: Paper) -> list[str]:
    """What shows two records from anywhere to be one work: the DOI, and a title of some length."""
    title = identity.name_key(paper.title or "")
    names = [identity.doi(paper.doi), title if len(title.split()) >= _TELLING_TITLE else None]
    return [name for name in names if name]


def _merged(papers: Sequence[Paper]) -> list[Paper]:
    places: dict[object, int] = {}
    distinct: list[Paper] = []
    for paper in papers:
        keys: list[object] = [("id", paper.id), *work_names(paper)]
        if paper.abstract:
            keys.append((paper.title, paper.abstract))
        place = next((places[key] for key in keys if key in places), len(distinct))
        if place == len(distinct):
            distinct.append(paper)
        else:
            distinct[place] = _fuller(distinct[place], paper)
        places.update(dict.fromkeys(keys, place))
    return distinct


def _fuller(first: Paper, second: Paper) -> Paper:
    """The record with the longer abstract, with its gaps filled from the other."""
    kept, other = sorted((first, second), key=lambda own: -len(own.abstract or ""))
    gaps = [own.name for own in fields(Paper) if not getattr(kept, own.name)]
    return replace(kept, **{name: getattr(other, name) for name in gaps})
