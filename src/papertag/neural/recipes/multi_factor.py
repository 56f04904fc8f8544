"""SciMult and UniPR: one encoder for the semantic, the topic and the citation factor.

SciMult tells the factors apart by attention experts, and UniPR by an instruction for each.
"""

import logging
from dataclasses import dataclass, replace

from papertag.neural import blocks
from papertag.neural.factors import Experts, Instructions
from papertag.neural.recipes.contrastive import (
    ContrastiveSettings,
    softmax_loss,
    starting_encoder,
    train_on_triples,
)
from papertag.neural.recipes.data import RecipeData, Save
from papertag.neural.recipes.triples import (
    Triples,
    citation_triples,
    label_triples,
    search_triples,
    shared_label_triples,
)
from papertag.neural.text_encoder import TextEncoder
from papertag.settings import between

log = logging.getLogger(__name__)

_INSTRUCTIONS = {
    "semantic": "Find a paper that is relevant to the query.",
    "topic": "Find a paper on the same topics as this one.",
    "citation": "Find a paper that this one cites.",
}


@dataclass(frozen=True, kw_only=True)
class SciMultSettings(ContrastiveSettings):
    experts_every: int = between(0, 100, default=2)  # blocks; 0 shares everything


@dataclass(frozen=True, kw_only=True)
class UniPrSettings(ContrastiveSettings):
    instructions: bool = True  # false trains a plain encoder on the same triples


def train_scimult(data: RecipeData) -> Save:
    encoder = with_experts(starting_encoder(data), data.settings.experts_every)
    triples = _with_examples(
        data,
        citation=citation_triples(data),
        topic=label_triples(data),
        semantic=search_triples(data),
    )
    return train_on_triples(encoder, triples, softmax_loss(encoder), data)


def train_unipr(data: RecipeData) -> Save:
    encoder = starting_encoder(data)
    if data.settings.instructions:
        encoder = with_instructions(encoder, _INSTRUCTIONS)
    triples = _with_examples(
        data,
        citation=citation_triples(data),
        topic=shared_label_triples(data),
        semantic=search_triples(data),
    )
    return train_on_triples(encoder, triples, softmax_loss(encoder), data)


def with_experts(encoder: TextEncoder, every: int) -> TextEncoder:
    """Add experts to one block in `every`, counting down from the last, or to none for 0."""
    if not every:
        return encoder
    last_block = len(blocks.blocks_of(encoder.model)) - 1
    experts = Experts(encoder.model, range(last_block, -1, -every))
    return replace(encoder, usage=replace(encoder.usage, factors="experts"), factors=experts)


def with_instructions(encoder: TextEncoder, texts: dict[str, str]) -> TextEncoder:
    """Add an instruction for each factor."""
    usage = replace(encoder.usage, factors="instructions")
    return replace(encoder, usage=usage, factors=Instructions(encoder.model, texts))


def _with_examples(
    data: RecipeData, *, semantic: Triples, topic: Triples | None, citation: Triples
) -> list[Triples]:
    """The triples of the factors that these papers give examples of. Warn of the others."""
    if not len(citation.rows):
        log.warning("The citation factor is not trained: %s.", data.why_no_citations())
    if topic is None or not len(topic.rows):
        cause = "the papers have no labels that tell them apart"
        log.warning("The topic factor is not trained: %s.", cause)
    return [triples for triples in (semantic, topic, citation) if triples and len(triples.rows)]
