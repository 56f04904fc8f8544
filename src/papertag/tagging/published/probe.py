"""Zero-shot probing, from OAG-BERT (Liu et al., 2022: "Towards a Unified Backbone Language Model
for Academic Knowledge Services"). A label scores by how readily a masked language model fills in
its name:

1. After the paper's text and a prompt, put a [MASK] for each word piece of the name.
2. Reveal the piece that the model is surest of, note its log-probability, and repeat.
3. Rank the labels by the sum of these log-probabilities.

That sum favours short and common names, whatever the paper says. So by default the model's own
prior, which is the sum after a neutral text, is taken out, and the shortlist's is put in.

Each piece of each name costs a pass, so only a shortlist of a large vocabulary is scored. Steps 1
and 2 are in `papertag.neural.oagbert.probing`.
"""

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, ClassVar, Self

import numpy as np
import polars as pl
import scipy.sparse as sp
from scipy.special import expit

from papertag.data import vocabulary as vocabularies
from papertag.data.corpus import Corpus, frame_of
from papertag.data.vocabulary import Vocabulary
from papertag.encoders.origin import Origin
from papertag.errors import format_count, format_examples
from papertag.neural.devices import device_name
from papertag.neural.oagbert import checkpoint
from papertag.neural.oagbert.probing import Prober, ProbingSettings, row_lengths
from papertag.settings import Settings, between, one_of
from papertag.sparse.products import top_k
from papertag.sparse.rows import Rows
from papertag.storage.state import GIVEN, Sizes, Stored
from papertag.tagging.base import Tagger, TagRequest, TrainingOptions
from papertag.tagging.published.shortlist import NAMED_SCORE, Shortlist
from papertag.text.analyzer import Analyzer, AnalyzerSettings

log = logging.getLogger(__name__)

_SCORE_SCALE = 10  # log-probabilities are divided by this, or most scores would print as 0 or 1
_NEUTRAL_TEXT = "A study"
_RANK_WEIGHT = 3  # a label's log prior falls by this times the log of its rank in the shortlist


@dataclass(frozen=True, kw_only=True)
class ProbeSettings(AnalyzerSettings, ProbingSettings):
    paper_preset: ClassVar[Mapping[str, object]] = {
        "candidates": 1000,
        "prompt": "",
        "prior": "model",
    }

    encoder: str = "google-bert/bert-base-uncased"  # it needs a masked-LM head
    candidates: int = between(1, 1000, default=10)  # for a paper; so few labels are all scored
    abstract: bool = False  # whether the encoder reads it after the title
    prior: str = one_of("shortlist", "model")
    length_power: float = between(0, 2, default=0.0)  # of the name's length, to divide a total by


@dataclass(frozen=True)
class Probe(Stored, Tagger):
    settings_class: ClassVar[type[Settings]] = ProbeSettings
    supervised: ClassVar[bool] = False
    metadata: ClassVar[tuple[str, ...]] = ()
    batch_size: ClassVar[int] = 128  # each paper makes dozens of sequences
    device = staticmethod(device_name)

    options: Annotated[TrainingOptions, GIVEN]
    vocabulary: Annotated[Vocabulary, GIVEN]
    analyzer: Analyzer
    encoder: Origin
    # What each label was first called, so that renaming it moves no score.
    names: Annotated[list[str], "labels"]

    @classmethod
    def fit(
        cls,
        papers: Corpus,
        targets: sp.csr_array,
        vocabulary: Vocabulary,
        options: TrainingOptions,
        threads: int,
    ) -> Self:
        analyzer = Analyzer.fit(papers, vocabulary, options.settings.language)
        encoder = Origin.find(options.settings.encoder)
        tagger = cls(options, vocabulary, analyzer, encoder, _names(vocabulary))
        _ = tagger._name_pieces  # an unfit encoder, or a name that it cannot spell, shows now
        return tagger

    def tag(self, papers: Corpus, request: TagRequest) -> Rows:
        settings: ProbeSettings = self.options.settings
        contexts = self._prober.contexts(self._texts(papers))
        name_lengths = row_lengths(self._name_pieces)
        allowed = request.allowed & (name_lengths > 0)
        is_shortlisted = allowed.sum() > settings.candidates
        if is_shortlisted:
            pairs = self._shortlist.candidates(papers, settings.candidates, allowed)
            pairs = top_k(pairs, settings.candidates)
        else:
            pairs = _all_pairs(len(papers), allowed)
        pairs = pairs.where(pairs.repeat(row_lengths(contexts) > 0))
        totals = self._prober.totals(contexts, pairs.rows, self._name_pieces[pairs.columns])
        divisors = _SCORE_SCALE * name_lengths[pairs.columns] ** settings.length_power
        if settings.prior == "model":
            return top_k(pairs.with_values(1 / (1 - totals / divisors)), request.top)
        gains = totals - self._neutral_totals(pairs.columns)
        if not is_shortlisted:
            return top_k(pairs.with_values(expit(gains / divisors)), request.top)
        scores = expit((gains - _RANK_WEIGHT * np.log1p(pairs.ranks)) / divisors)
        is_named = pairs.values >= NAMED_SCORE
        return top_k(pairs.with_values((is_named + scores) / 2), request.top)

    def with_vocabulary(self, vocabulary: Vocabulary) -> Self:
        names = self.names + _names(vocabulary)[len(self.names) :]
        return replace(self, vocabulary=vocabulary, names=names)

    def check(self, sizes: Sizes) -> None:
        if self.encoder.files:  # damage shows now, while the hub is not asked until tagging
            _ = self._prober

    def _texts(self, papers: Corpus) -> list[str]:
        """Each title. The abstract follows it on request, and stands in for a missing one."""
        title, abstract = pl.col("title").replace("", None), pl.col("abstract")
        if self.options.settings.abstract:
            text = pl.concat_str(title, abstract, separator=" ", ignore_nulls=True)
        else:
            text = pl.coalesce(title, abstract, pl.lit(""))
        return frame_of(papers).select(text).to_series().to_list()

    def _neutral_totals(self, labels: np.ndarray) -> np.ndarray:
        """The total of each label's name after a text that says nothing of its subject."""
        distinct, places = np.unique_inverse(labels)
        context = self._prober.context(_NEUTRAL_TEXT)
        first_text = np.zeros(len(distinct), int)
        return self._prober.totals(context, first_text, self._name_pieces[distinct])[places]

    @cached_property
    def _prober(self) -> Prober:
        return Prober(checkpoint.load(self.encoder), self.options.settings)

    @cached_property
    def _name_pieces(self) -> np.ndarray:
        """A padded row of word pieces for each label. It is empty if the name cannot be spelt."""
        pieces = self._prober.names(self.names)
        if unspellable := [self.names[label] for label in np.flatnonzero(row_lengths(pieces) == 0)]:
            log.warning(
                "The encoder cannot spell %s, so never suggests: %s",
                format_count(len(unspellable), "name"),
                format_examples(unspellable),
            )
        return pieces

    @cached_property
    def _shortlist(self) -> Shortlist:
        return Shortlist(self.vocabulary, self.analyzer)


def _all_pairs(paper_count: int, allowed: np.ndarray) -> Rows:
    labels = np.flatnonzero(allowed)
    rows = np.repeat(np.arange(paper_count), len(labels))
    return Rows.of_entries(rows, np.tile(labels, paper_count), 1, (paper_count, len(allowed)))


def _names(vocabulary: Vocabulary) -> list[str]:
    return vocabularies.frame_of(vocabulary)["name"].to_list()
