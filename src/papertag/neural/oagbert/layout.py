"""A paper as OAG-BERT's input: typed spans end to end, with no [CLS] or [SEP].

The first span is the text, and each entity adds one. A token has the type of its span, and two
positions: the number of its span, and its offset in it.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
import torch

from papertag.data.corpus import WHOLE_TEXT, Corpus, entities, frame_of
from papertag.neural.batching import padded
from papertag.settings import Settings, between
from papertag.storage.state import Sizes, State
from papertag.text.bags import item_keys, unpinned


class SpanType(IntEnum):
    """The type ids of the released model."""

    TEXT = 0
    AUTHOR = 1
    VENUE = 2
    AFFILIATION = 3
    FIELD = 4  # of study


class Span(NamedTuple):
    type: SpanType
    text: str
    key: int | None = None  # an entity's hash, by which an adapted encoder may know it


def entity_piece(key: int) -> str:
    """The word piece that adaptation adds for an entity. It does not name the entity."""
    return f"[{key:016x}]"


_SPAN_TYPES = {"venue": SpanType.VENUE, "authors": SpanType.AUTHOR}  # by the kind of metadata


@dataclass(frozen=True, kw_only=True)
class LayoutSettings(Settings):
    length: int = between(8, 100_000, default=512)  # tokens, or fewer if the network has no more
    metadata_room: int = between(0, 100_000, default=64)  # tokens that a long text gives up
    min_papers: int = between(1, 1_000_000, default=2)  # that a venue or author must occur on


@dataclass(frozen=True)
class Entities:
    """The venues and authors that are frequent enough to get spans.

    `names` is keyed by the kind of metadata, and then by the hash of an entity's id. A venue keeps
    one spelling, whatever later files call it. An author has None, and is spelt as on each paper,
    so that the model names no person.
    """

    names: dict[str, dict[int, str | None]]

    @classmethod
    def fit(cls, papers: Corpus, use: Sequence[str], min_papers: int) -> Self:
        kinds = [kind for kind in _SPAN_TYPES if kind in use]
        return cls({kind: _frequent_entities(papers, kind, min_papers) for kind in kinds})

    def spans(self, papers: Corpus) -> list[list[Span]]:
        """Each paper's title and abstract as one span, then its venue, then each author."""
        texts = frame_of(papers).select(WHOLE_TEXT).to_series()
        spans = [[Span(SpanType.TEXT, text or "")] for text in texts]
        for kind, names in self.names.items():
            for paper_spans, paper_entities in zip(spans, entities(papers, kind), strict=True):
                keys = item_keys([entity["id"] or "" for entity in paper_entities], kind).tolist()
                for key, entity in zip(keys, paper_entities, strict=True):
                    if key in names:
                        name = names[key] or entity["name"] or unpinned(entity["id"])
                        paper_spans.append(Span(_SPAN_TYPES[kind], name, key))
        return spans

    def to_state(self) -> State:
        """Pairs of a key and a name, since JSON's keys cannot be numbers."""
        return {kind: list(names.items()) for kind, names in self.names.items()}

    @classmethod
    def from_state(cls, state: State, sizes: Sizes, **given: Any) -> Self:
        """Needs the training `options`, which say what metadata is used."""
        names = {}
        for kind in _SPAN_TYPES:
            if kind in given["options"].use:
                names[kind] = {key: str(name) if name else None for key, name in state[kind]}
        return cls(names)


class Layout(NamedTuple):
    """One paper's tokens, and their division into spans. The properties have a value a token."""

    tokens: np.ndarray
    span_types: np.ndarray
    span_lengths: np.ndarray

    @classmethod
    def of(
        cls, spans: Sequence[tuple[SpanType, Sequence[int]]], length: int, metadata_room: int = 0
    ) -> Self:
        """Join tokenized spans into at most `length` tokens, cutting each to what remains.

        The text leaves up to `metadata_room` tokens for the entities, but never more than half.
        """
        entity_tokens = sum(len(ids) for span_type, ids in spans if span_type != SpanType.TEXT)
        reserved = min(metadata_room, entity_tokens, length // 2)
        tokens: list[int] = []
        types, lengths = [], []
        for span_type, ids in spans:
            room = length - len(tokens)
            if span_type == SpanType.TEXT:
                room -= reserved
            if kept := ids[:room]:
                tokens += kept
                types.append(span_type)
                lengths.append(len(kept))
        return cls(
            np.array(tokens, np.int32), np.array(types, np.int32), np.array(lengths, np.int32)
        )

    def span_starts(self) -> np.ndarray:
        return np.cumsum(self.span_lengths) - self.span_lengths

    @property
    def types(self) -> np.ndarray:
        return np.repeat(self.span_types, self.span_lengths)

    @property
    def spans(self) -> np.ndarray:
        """Each token's first position: the number of its span."""
        return np.repeat(np.arange(len(self.span_lengths)), self.span_lengths)

    @property
    def offsets(self) -> np.ndarray:
        """Each token's second position: its place in its span."""
        return np.arange(len(self.tokens)) - np.repeat(self.span_starts(), self.span_lengths)


class Batch(NamedTuple):
    """Layouts padded to one length: tensors of shape (papers, tokens), on the device."""

    tokens: torch.Tensor
    types: torch.Tensor
    spans: torch.Tensor
    offsets: torch.Tensor
    mask: torch.Tensor  # of the real tokens

    @classmethod
    def of(cls, layouts: Sequence[Layout]) -> Self:
        tokens, mask = padded([layout.tokens for layout in layouts])
        types, _ = padded([layout.types for layout in layouts])
        spans, _ = padded([layout.spans for layout in layouts])
        offsets, _ = padded([layout.offsets for layout in layouts])
        return cls(tokens, types, spans, offsets, mask)


def layout_lengths(layouts: Iterable[Layout]) -> np.ndarray:
    return np.array([len(layout.tokens) for layout in layouts], np.int64)


def _frequent_entities(papers: Corpus, kind: str, min_papers: int) -> dict[int, str | None]:
    mentions = frame_of(papers).select(kind).with_row_index("paper")
    if kind == "authors":
        mentions = mentions.explode(kind)
    mentions = mentions.unnest(kind).drop_nulls("id")
    first_name = pl.col("name").filter(pl.col("name") != "").first()
    paper_count = pl.col("paper").n_unique().alias("papers")
    counted = mentions.group_by("id", maintain_order=True).agg(first_name, paper_count)
    frequent = counted.filter(pl.col("papers") >= min_papers)
    keys = item_keys(frequent["id"].to_list(), kind).tolist()
    if kind == "authors":
        return dict.fromkeys(keys)
    return dict(zip(keys, frequent["name"].fill_null(frequent["id"]), strict=True))
