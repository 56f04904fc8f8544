"""A paper as MAPLE sees it: one bag of words and metadata items."""

from collections.abc import Sequence

import numpy as np

from papertag.core.corpus import BATCH_SIZE, METADATA, WHOLE_TEXT, Corpus, frame_of, metadata_ids
from papertag.features.keys import KeyLists, chain, hash_lists, hash_strings, stack
from papertag.features.tokens import tokenise


def metadata_keys(papers: Corpus, kind: str) -> KeyLists:
    """Each paper's distinct items of one kind, under keys that no word or other kind shares."""
    if len(papers) > BATCH_SIZE:
        return stack([metadata_keys(batch, kind) for batch in papers.batches()])
    return hash_lists(metadata_ids(papers, kind), _salt(kind))


def item_keys(ids: Sequence[str], kind: str) -> np.ndarray:
    """The key that `metadata_keys` gives each of these ids."""
    return hash_strings(ids, _salt(kind))


def work_keys(papers: Corpus) -> KeyLists:
    """The keys under which each paper may stand among references: its id and its DOI."""
    names = zip(*(frame_of(papers)[name].to_list() for name in ("id", "doi")), strict=True)
    return hash_lists(
        ([own for own in both if own is not None] for both in names), _salt("references")
    )


def bag(papers: Corpus, use: Sequence[str]) -> KeyLists:
    """The words of title and abstract, then the items of each kind in `use`."""
    words = tokenise(frame_of(papers).select(WHOLE_TEXT).to_series()).words
    return chain([words, *(metadata_keys(papers, kind) for kind in use)])


def _salt(kind: str) -> int:
    return 1 + METADATA.index(kind)
