"""A paper as MAPLE sees it: one bag of words and metadata items."""

from collections.abc import Sequence

import polars as pl

from papertag.core.corpus import METADATA, Corpus, frame_of, metadata_ids
from papertag.features.keys import KeyLists, chain, hash_lists
from papertag.features.tokens import tokenise


def metadata_keys(papers: Corpus, kind: str) -> KeyLists:
    """Each paper's distinct items of one kind, under keys that no word or other kind shares."""
    return hash_lists(metadata_ids(papers, kind), salt=1 + METADATA.index(kind))


def bag(papers: Corpus, use: Sequence[str]) -> KeyLists:
    """The words of title and abstract, then the items of each kind in `use`."""
    text = pl.concat_str("title", "abstract", separator=" ", ignore_nulls=True)
    words = tokenise(frame_of(papers).select(text).to_series()).words
    return chain([words, *(metadata_keys(papers, kind) for kind in use)])
