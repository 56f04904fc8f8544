"""Training an encoder on OAG-BERT's layout, by predicting masked tokens of the user's papers.

The masking is span-aware: text is masked as in BERT, and an entity whole or in one unbroken run.

The released model learnt what each name stands for from 120 million papers. A few thousand cannot
teach that through a name's letters, so each frequent entity gets a word piece of its own, which
starts amid the words of its papers.
"""

import logging
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import ClassVar

import numpy as np
import scipy.sparse as sp
import torch
from torch import nn
from torch.nn import functional

from papertag.data.corpus import Corpus, Paper
from papertag.errors import PapertagError, format_count
from papertag.neural import batching, devices, loop, word_vectors
from papertag.neural.masking import HIDDEN_SHARE, IGNORED, NEW_HEAD_RATE, corrupt_tokens
from papertag.neural.oagbert.layout import (
    Batch,
    Entities,
    Layout,
    LayoutSettings,
    Span,
    SpanType,
    entity_piece,
    layout_lengths,
)
from papertag.neural.oagbert.network import MASK, OagBertEncoder
from papertag.retrieval.vectors import unit
from papertag.settings import between
from papertag.sparse.keys import count_rows
from papertag.sparse.rows import starts_of

log = logging.getLogger(__name__)

_MOST_HELD_OUT = 500
_MOST_PIECES, _MOST_PAPERS_FOR_PIECES = 50_000, 200_000  # other entities are read by name
_NOISE = 0.3  # in an entity's starting vector, so that two whose papers read alike still differ
# The length of a masked run in an entity is geometric, and clipped to these bounds.
_RUN_END_PROBABILITY, _SHORTEST_RUN, _LONGEST_RUN = 0.2, 4, 10


@dataclass(frozen=True, kw_only=True)
class AdaptationSettings(loop.LoopSettings, LayoutSettings):
    paper_preset: ClassVar[Mapping[str, object]] = {
        "entity_pieces": False,
        "metadata_room": 0,
        "min_papers": 5,
    }

    entity_pieces: bool = True  # whether each frequent venue and author gets a word piece
    tables_only: bool = False  # whether only the tables of types and span numbers learn
    papers: int = between(1, 10**9, default=10**9)  # the most on which tokens are predicted
    fields_of_study: bool = False  # whether the names of a paper's labels are entities too


def adapt(
    encoder: OagBertEncoder,
    name: str,
    papers: Corpus,
    entities: Entities,
    settings: AdaptationSettings,
    seed: int,
) -> None:
    """Train the `encoder` in place. `name` is for messages."""
    mask_id = encoder.tokenizer.token_to_id(MASK)
    if mask_id is None:
        raise PapertagError(f"the encoder {name!r} has no {MASK} token to learn with")
    if settings.entity_pieces and not encoder.knows_entities:
        _add_entity_pieces(encoder, papers, entities, settings, seed)
    sample = np.random.default_rng(seed).permutation(len(papers))[: settings.papers]
    layouts = _readable_layouts(encoder, papers[sample], entities, settings)
    if not layouts:
        raise PapertagError("none of the papers has a word that the encoder knows")
    held_out_count = loop.held_out_count(len(layouts), _MOST_HELD_OUT)
    held_out, examples = layouts[:held_out_count], layouts[held_out_count:]
    log.info("Adapting %s to %s.", name, format_count(len(layouts), "paper"))

    def loss(batch: np.ndarray, random: np.random.Generator) -> torch.Tensor:
        losses = _token_losses(encoder, batching.take(examples, batch), mask_id, random)
        return losses.sum() / max(len(losses), 1)

    def validate() -> float:
        random = np.random.default_rng(seed)  # the same masks at every check
        with devices.inference():
            parts = [
                _token_losses(encoder, batching.take(held_out, batch), mask_id, random)
                for batch in batching.by_length(layout_lengths(held_out))
            ]
            losses = torch.cat(parts)
            return -float(losses.sum()) / max(len(losses), 1)

    network = encoder.network
    rates = {} if network.config.trained_head else {"head": NEW_HEAD_RATE}
    if settings.tables_only:
        network.requires_grad_(False)
        for weight in (network.types, network.first, *network.head.parameters()):
            weight.requires_grad_(True)
    task = loop.Task(
        name="Adapting the encoder",
        lengths=layout_lengths(examples),
        loss=loss,
        validate=validate if held_out else None,
        rates=rates,
    )
    before = validate() if held_out else math.nan
    after = loop.train(network, task, settings, seed)
    if held_out:
        log.info("The loss on held-out papers went from %.2f to %.2f.", -before, -after)
    network.config = replace(network.config, trained_head=True)


@torch.no_grad()
def _add_entity_pieces(
    encoder: OagBertEncoder,
    papers: Corpus,
    entities: Entities,
    settings: AdaptationSettings,
    seed: int,
) -> None:
    """Give the most frequent entities a piece each, which starts as its papers' words by tf-idf."""
    network, tokenizer = encoder.network, encoder.tokenizer
    keys = [key for names in entities.names.values() for key in names]
    if not keys:
        return
    piece_count = tokenizer.get_vocab_size()
    words = network.words[:piece_count].cpu().numpy()
    sample = np.sort(np.random.default_rng(seed).permutation(len(papers))[:_MOST_PAPERS_FOR_PIECES])
    pieces_by_paper, entities_by_paper = _occurrences(
        encoder, papers[sample], entities, keys, settings
    )
    kept = np.sort(np.argsort(-entities_by_paper.sum(axis=0), kind="stable")[:_MOST_PIECES])
    keys, entities_by_paper = [keys[column] for column in kept], entities_by_paper[:, kept]
    weights = word_vectors.tf_idf(pieces_by_paper)
    profiles = (entities_by_paper.T @ weights).astype(np.float32)
    shares = sp.diags_array(1 / np.maximum(profiles.sum(axis=1), 1e-12)) @ profiles
    # What sets an entity apart from the corpus is stretched to the length of a usual word's.
    corpus_mean = weights.sum(axis=0) @ words / max(weights.sum(), 1e-12)
    noise = unit(np.random.default_rng(seed).standard_normal((len(keys), encoder.width)))
    directions = unit(unit(shares @ words - corpus_mean) + _NOISE * noise)
    vectors = corpus_mean + directions * np.linalg.norm(words - corpus_mean, axis=1).mean()

    tokenizer.add_special_tokens([entity_piece(key) for key in keys])  # no text can spell these
    network.words = nn.Parameter(devices.tensor(np.vstack([words, vectors]).astype(np.float32)))
    bias = network.head.bias[:piece_count]
    network.head.bias = nn.Parameter(torch.cat([bias, bias.min().expand(len(keys))]))
    network.config = replace(network.config, vocab_size=len(network.words))


def _occurrences(
    encoder: OagBertEncoder,
    papers: Corpus,
    entities: Entities,
    keys: list[int],
    settings: LayoutSettings,
) -> tuple[sp.csr_array, sp.csr_array]:
    """Two matrices of counts: papers by the pieces of their text, and papers by these `keys`."""
    column_of = {key: column for column, key in enumerate(keys)}
    pieces, columns = [], []
    for batch in papers.batches():
        spans = entities.spans(batch)
        texts = [paper_spans[:1] for paper_spans in spans]
        pieces += [layout.tokens for layout in encoder.layouts(texts, settings)]
        for paper_spans in spans:
            listed = [column_of[span.key] for span in paper_spans if span.key in column_of]
            columns.append(np.array(listed, np.int32))

    def counts(lists: list[np.ndarray], width: int) -> sp.csr_array:
        starts = starts_of(np.array([len(entries) for entries in lists]))
        return count_rows(starts, np.concatenate(lists), width).to_scipy()

    return counts(pieces, encoder.tokenizer.get_vocab_size()), counts(columns, len(keys))


def mask_layout(
    layout: Layout, mask_id: int, vocab_size: int, random: np.random.Generator
) -> tuple[Layout, np.ndarray]:
    """The paper with some tokens hidden, and the targets, which are `IGNORED` elsewhere."""
    text_places = np.flatnonzero(layout.types == SpanType.TEXT)
    hidden_count = max(1, round(HIDDEN_SHARE * len(text_places)))
    hidden_places = random.permutation(text_places)[:hidden_count]
    runs = _entity_runs(layout, random)
    tokens, targets = corrupt_tokens(layout.tokens, hidden_places, mask_id, vocab_size, random)
    for run in runs:
        targets[run] = layout.tokens[run]
        tokens[run] = mask_id
    return layout._replace(tokens=tokens), targets


def _entity_runs(layout: Layout, random: np.random.Generator) -> list[np.ndarray]:
    """The places to mask in the entities: at most one run of tokens in each."""
    is_entity = layout.span_types != SpanType.TEXT
    starts, lengths = layout.span_starts()[is_entity], layout.span_lengths[is_entity]
    runs = []
    for start, length in zip(starts, lengths, strict=True):
        drawn = random.geometric(_RUN_END_PROBABILITY)
        run_length = min(max(drawn, _SHORTEST_RUN), _LONGEST_RUN, length)
        # With this probability, the same share is hidden of short entities and of long ones.
        if random.random() < HIDDEN_SHARE * length / run_length:
            offset = random.integers(length - run_length + 1)
            runs.append(start + offset + np.arange(run_length))
    return runs


def _readable_layouts(
    encoder: OagBertEncoder, papers: Corpus, entities: Entities, settings: AdaptationSettings
) -> list[Layout]:
    layouts = []
    for batch in papers.batches():
        spans = entities.spans(batch)
        if settings.fields_of_study:
            for paper_spans, paper in zip(spans, batch, strict=True):
                paper_spans += _field_spans(paper)
        layouts += encoder.layouts(spans, settings)
    return [layouts[row] for row in np.flatnonzero(encoder.readable(layouts))]


def _field_spans(paper: Paper) -> list[Span]:
    """A span for each of the paper's labels: its name if the paper gives one, or else its id."""
    names = paper.extra.get("label_names")
    if not isinstance(names, dict):
        names = {}
    return [Span(SpanType.FIELD, str(names.get(label) or label)) for label in paper.labels or ()]


def _token_losses(
    encoder: OagBertEncoder, layouts: list[Layout], mask_id: int, random: np.random.Generator
) -> torch.Tensor:
    """The cross-entropy of each hidden token. The head is wide, so it sees no other tokens."""
    vocab_size = encoder.tokenizer.get_vocab_size()
    masked = [mask_layout(layout, mask_id, vocab_size, random) for layout in layouts]
    targets, _ = batching.padded([paper_targets for _, paper_targets in masked], IGNORED)
    is_hidden = targets != IGNORED
    states = encoder.network(Batch.of([layout for layout, _ in masked]))
    logits = encoder.network.logits(states[is_hidden])
    return functional.cross_entropy(logits.float(), targets[is_hidden], reduction="none")
