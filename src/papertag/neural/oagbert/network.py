"""BERT with entity types and two positions a token, and the encoder that adds its tokenizer."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import nn
from torch.nn import functional

from papertag.neural import batching, devices
from papertag.neural.blocks import merge_heads, split_heads
from papertag.neural.oagbert.layout import (
    Batch,
    Layout,
    LayoutSettings,
    Span,
    SpanType,
    entity_piece,
    layout_lengths,
)

MASK, UNKNOWN = "[MASK]", "[UNK]"

_OWN_PIECE_REPEATS = 2  # once, an entity would count for less in the mean than its name did


@dataclass(frozen=True, kw_only=True)
class NetworkConfig:
    """The keys of config.json. The sizes have the names that a BERT's config gives them."""

    vocab_size: int
    hidden_size: int
    num_hidden_layers: int
    num_attention_heads: int
    intermediate_size: int
    max_position_embeddings: int
    type_vocab_size: int
    layer_norm_eps: float = 1e-12
    hidden_dropout_prob: float = 0.1
    attention_probs_dropout_prob: float = 0.1
    pre_norm: bool  # whether a block normalises its input, as in the released model, or its output
    one_position_table: bool  # the released model looks up both positions in its first table
    trained_head: bool  # without one, `Network.logits` mean nothing

    def layer_norm(self) -> nn.LayerNorm:
        return nn.LayerNorm(self.hidden_size, self.layer_norm_eps)


class Network(nn.Module):
    """Its weights always come from a checkpoint, so it does not initialise its tables.

    The tables embed a token's word, its type, and its `first` and `second` position.
    """

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.config = config
        width = config.hidden_size
        self.words = nn.Parameter(torch.empty(config.vocab_size, width))
        self.types = nn.Parameter(torch.empty(config.type_vocab_size, width))
        self.first = nn.Parameter(torch.empty(config.max_position_embeddings, width))
        if not config.one_position_table:
            self.second = nn.Parameter(torch.empty(config.max_position_embeddings, width))
        self.input_norm = config.layer_norm()
        self.dropout = nn.Dropout(config.hidden_dropout_prob)
        self.blocks = nn.ModuleList(_Block(config) for _ in range(config.num_hidden_layers))
        self.final_norm = config.layer_norm() if config.pre_norm else nn.Identity()
        self.head = _MaskedLmHead(config)

    def forward(self, batch: Batch) -> torch.Tensor:
        """The final states, of shape (papers, tokens, width)."""
        second = self.first if self.config.one_position_table else self.second
        states = (
            functional.embedding(batch.tokens, self.words)
            + functional.embedding(batch.types, self.types)
            + functional.embedding(batch.spans, self.first)
            + functional.embedding(batch.offsets, second)
        )
        states = self.dropout(self.input_norm(states))
        for block in self.blocks:
            states = block(states, batch.mask)
        return self.final_norm(states)

    def logits(self, states: torch.Tensor) -> torch.Tensor:
        """The masked-LM head: from states (..., width) to scores (..., word pieces)."""
        return self.head(states, self.words)


@dataclass(frozen=True)
class OagBertEncoder:
    """A network with its tokenizer: from spans of words to a vector for each paper."""

    network: Network
    tokenizer: Tokenizer

    @property
    def width(self) -> int:
        return self.network.config.hidden_size

    def layouts(self, papers: Sequence[Sequence[Span]], settings: LayoutSettings) -> list[Layout]:
        """Tokenize and join each paper's spans. A name that recurs is tokenized once.

        An entity that has a word piece of its own is read as that piece.
        """
        texts = list(dict.fromkeys(span.text for spans in papers for span in spans))
        encodings = self.tokenizer.encode_batch_fast(texts, add_special_tokens=False)
        ids_of = {text: encoding.ids for text, encoding in zip(texts, encodings, strict=True)}
        length = min(settings.length, self.network.config.max_position_embeddings)
        layouts = []
        for spans in papers:
            tokenized = [(span.type, self._own_piece(span) or ids_of[span.text]) for span in spans]
            layouts.append(Layout.of(tokenized, length, settings.metadata_room))
        return layouts

    def _own_piece(self, span: Span) -> list[int]:
        piece = None if span.key is None else self.tokenizer.token_to_id(entity_piece(span.key))
        return [] if piece is None else [piece] * _OWN_PIECE_REPEATS

    @property
    def knows_entities(self) -> bool:
        """Whether it was trained with venues or authors. In a plain BERT all types are alike."""
        types = self.network.types
        unused = types[SpanType.AFFILIATION]
        return any(
            not torch.equal(types[kind], unused) for kind in (SpanType.VENUE, SpanType.AUTHOR)
        )

    def readable(self, layouts: Sequence[Layout]) -> np.ndarray:
        """Mark the papers that have a word piece which the tokenizer knows."""
        unknown_id = self.tokenizer.token_to_id(UNKNOWN)
        return np.array([(layout.tokens != unknown_id).any() for layout in layouts], bool)

    def vectors(self, layouts: Sequence[Layout]) -> np.ndarray:
        """The mean final state of each paper's tokens, or zeros if none is readable."""
        vectors = np.zeros((len(layouts), self.width), np.float32)
        readable = np.flatnonzero(self.readable(layouts))
        for numbers in batching.by_length(layout_lengths(layouts)[readable]):
            rows = readable[numbers]
            with devices.inference():
                batch = Batch.of([layouts[row] for row in rows])
                mask = batch.mask[..., None]
                means = (self.network(batch) * mask).sum(dim=1) / mask.sum(dim=1)
                vectors[rows] = means.cpu().numpy()
        return vectors


class _Block(nn.Module):
    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.config = config
        width = config.hidden_size
        self.query = nn.Linear(width, width)
        self.key = nn.Linear(width, width)
        self.value = nn.Linear(width, width)
        self.merge = nn.Linear(width, width)
        self.widen = nn.Linear(width, config.intermediate_size)
        self.narrow = nn.Linear(config.intermediate_size, width)
        self.attention_norm = config.layer_norm()
        self.feed_norm = config.layer_norm()
        self.dropout = nn.Dropout(config.hidden_dropout_prob)

    def forward(self, states: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        if self.config.pre_norm:
            states = states + self._attend(self.attention_norm(states), mask)
            return states + self._feed_forward(self.feed_norm(states))
        states = self.attention_norm(states + self._attend(states, mask))
        return self.feed_norm(states + self._feed_forward(states))

    def _attend(self, states: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        heads = self.config.num_attention_heads
        attended = functional.scaled_dot_product_attention(
            split_heads(self.query(states), heads),
            split_heads(self.key(states), heads),
            split_heads(self.value(states), heads),
            mask[:, None, None],
            dropout_p=self.config.attention_probs_dropout_prob if self.training else 0.0,
        )
        return self.dropout(self.merge(merge_heads(attended)))

    def _feed_forward(self, states: torch.Tensor) -> torch.Tensor:
        return self.dropout(self.narrow(functional.gelu(self.widen(states))))


class _MaskedLmHead(nn.Module):
    """Its output weights are the table of words."""

    def __init__(self, config: NetworkConfig) -> None:
        super().__init__()
        self.dense = nn.Linear(config.hidden_size, config.hidden_size)
        self.norm = config.layer_norm()
        self.bias = nn.Parameter(torch.empty(config.vocab_size))

    def forward(self, states: torch.Tensor, words: torch.Tensor) -> torch.Tensor:
        return functional.linear(self.norm(functional.gelu(self.dense(states))), words, self.bias)
