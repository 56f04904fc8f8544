"""Evidence from citations: direct links, shared references, and being cited together."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from papertag.core.corpus import Corpus
from papertag.features.bags import metadata_keys, work_keys
from papertag.features.keys import KeyLists, KeyTable, count_rows


class Ties(NamedTuple):
    """How each paper of the index stands to one example, from 0 to 1."""

    itself: np.ndarray  # it has the example's id or DOI
    linked: np.ndarray  # it cites the example, or is cited by it
    coupled: np.ndarray  # the cosine of their references, where rare ones count for more
    cocited: np.ndarray  # the cosine of the sets of papers that cite them


class Citations:
    """A work is anything with an id or a DOI, whether or not it is among the papers."""

    def __init__(self, papers: Corpus) -> None:
        names, references = work_keys(papers), metadata_keys(papers, "references")
        self._table = KeyTable(np.concatenate([names.keys, references.keys]))
        # A paper's id and its DOI are one work, which takes the number of the first.
        numbers, works = self._table.find(names.keys), np.arange(len(self._table))
        np.minimum.at(works, numbers, numbers[names.starts[:-1]].repeat(names.lengths))
        self._works = works
        own, cited = self._marked(names), self._marked(references)
        self._named, self._citers = own.T.tocsr(), cited.T.tocsr()  # works by papers
        self._rarity = np.log1p(len(papers) / np.maximum(np.diff(self._citers.indptr), 1))
        self._reference_lengths = np.sqrt(cited @ self._rarity**2)
        self._cites = (cited @ self._named).sign()  # papers by papers
        self._citer_lengths = np.sqrt(self._cites.sum(axis=0))

    def ties(self, examples: Corpus) -> Iterator[Ties]:
        names = self._marked(work_keys(examples))
        references = self._marked(metadata_keys(examples, "references"))
        for row in range(len(examples)):
            own, cited = (m.indices[m.indptr[row] : m.indptr[row + 1]] for m in (names, references))
            citing, rarity = self._citers[own].sum(axis=0) > 0, self._rarity[cited]
            shared = rarity**2 @ self._citers[cited]
            together = self._cites[np.flatnonzero(citing)].sum(axis=0)
            yield Ties(
                self._named[own].sum(axis=0) > 0,
                citing | (self._named[cited].sum(axis=0) > 0),
                _cosines(shared, self._reference_lengths * np.linalg.norm(rarity)),
                _cosines(together, self._citer_lengths * np.sqrt(citing.sum())),
            )

    def _marked(self, lists: KeyLists) -> sp.csr_array:
        """A row for each list, with 1 for each of its works that the index knows."""
        numbers = self._table.find(lists.keys)
        works = np.where(numbers < 0, -1, self._works[numbers]).astype(np.int32)
        return count_rows(lists.starts, works, len(self._works)).valued(1).to_scipy()


def _cosines(products: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    return np.divide(products, lengths, out=np.zeros(len(products)), where=products > 0)
