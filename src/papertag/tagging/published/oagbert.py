"""OAG-BERT (Liu et al., 2022: "Towards a Unified Backbone Language Model for Academic Knowledge
Services"), as the MAPLE study tags with it (Zhang et al., 2023):

1. The frozen encoder reads a paper's text, venue and authors, and its last states are averaged.
2. Parabel's label trees are trained on these vectors, and give each paper a shortlist.
3. Re-ranking moves to the front the labels whose names occur in the paper's text.

A plain BERT has never seen an entity, so it is first adapted to the papers' venues and authors.
The encoder is in `papertag.neural.oagbert`.
"""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain, pairwise
from typing import Annotated, ClassVar, Self

import numpy as np
import polars as pl
import scipy.sparse as sp

from papertag import progress
from papertag.data import vocabulary as vocabularies
from papertag.data.corpus import WHOLE_TEXT, Corpus, frame_of
from papertag.data.vocabulary import Vocabulary
from papertag.encoders.origin import Origin
from papertag.errors import PapertagError
from papertag.neural.devices import device_name
from papertag.neural.oagbert import METADATA, checkpoint
from papertag.neural.oagbert.adaptation import AdaptationSettings, adapt
from papertag.neural.oagbert.layout import Entities, LayoutSettings
from papertag.neural.oagbert.network import OagBertEncoder
from papertag.settings import EncoderSettings, Settings, between, one_of
from papertag.sparse.products import values_at
from papertag.sparse.rows import Rows, starts_of
from papertag.storage.state import GIVEN, Floats, Sizes, Stored, require
from papertag.tagging.base import Tagger, TagRequest, TrainingOptions
from papertag.text.tokens import tokenise
from papertag.xmc.forest import Forest, ParabelTreeSettings
from papertag.xmc.search import beam_search
from papertag.xmc.training import train_forest

_SHORTLIST = 100  # labels
_ADAPTATION_RATE = 2e-4
_ADAPTATION_LENGTH = 128  # tokens


@dataclass(frozen=True, kw_only=True)
class OagBertSettings(ParabelTreeSettings, LayoutSettings, EncoderSettings):
    paper_preset: ClassVar[Mapping[str, object]] = {
        "adapt_papers": 0,
        "metadata_room": 0,
        "min_papers": 5,
    }

    adapt_papers: int = between(
        0, 10**9, default=2000
    )  # that a plain encoder trains on; 0 for none
    rerank: str = one_of("shortlist", "all", "off")  # which labels a name in the text may lift
    centre: bool = False  # whether the training papers' mean vector is subtracted


@dataclass(frozen=True)
class OagBert(Stored, Tagger):
    settings_class: ClassVar[type[Settings]] = OagBertSettings
    metadata: ClassVar[tuple[str, ...]] = METADATA
    device = staticmethod(device_name)

    options: Annotated[TrainingOptions, GIVEN]
    vocabulary: Annotated[Vocabulary, GIVEN]
    encoder: Origin
    entities: Entities
    centre: Annotated[Floats, "width"]  # zeros unless the setting `centre` is on
    forest: Forest

    @classmethod
    def fit(
        cls,
        papers: Corpus,
        targets: sp.csr_array,
        vocabulary: Vocabulary,
        options: TrainingOptions,
        threads: int,
    ) -> Self:
        settings: OagBertSettings = options.settings
        origin = Origin.find(settings.encoder)
        encoder = checkpoint.load(origin)
        entities = Entities.fit(papers, options.use, settings.min_papers)
        if settings.adapt_papers and any(entities.names.values()) and not encoder.knows_entities:
            adapt(encoder, origin.name, papers, entities, _adaptation(settings), options.seed)
            origin = Origin.written_by(origin.name, partial(checkpoint.save, encoder))
        by_batch = []
        with progress.task("Encoding papers", len(papers)) as advance:
            for batch in papers.batches():
                by_batch.append(encoder.vectors(encoder.layouts(entities.spans(batch), settings)))
                advance(len(batch))
        vectors = np.concatenate(by_batch)
        is_readable = vectors.any(axis=1)
        if not is_readable.any():
            raise PapertagError("none of the papers has a word that the encoder knows")
        centre = vectors[is_readable].mean(axis=0) if settings.centre else np.zeros_like(vectors[0])
        forest = train_forest(_features(vectors, centre), targets, settings, options.seed, threads)
        return cls(options, vocabulary, origin, entities, centre, forest)

    def tag(self, papers: Corpus, request: TagRequest) -> Rows:
        settings: OagBertSettings = self.options.settings
        encoder = self._loaded_encoder
        vectors = encoder.vectors(encoder.layouts(self.entities.spans(papers), settings))
        features, depth = _features(vectors, self.centre), max(request.top, _SHORTLIST)
        tags = beam_search(self.forest, features, depth, settings.beam, request.allowed)
        tags = tags.pad_to(len(papers), len(self.vocabulary))
        tags = tags.where(tags.repeat(np.count_nonzero(vectors, axis=1) > 0))
        if settings.rerank != "off":
            named = self._name_matcher.find(papers)
            named = named.where(request.allowed[named.columns])
            tags = rerank(tags, named, shortlist_only=settings.rerank == "shortlist")
        return tags.where(tags.ranks < request.top)

    def with_vocabulary(self, vocabulary: Vocabulary) -> Self:
        return replace(self, vocabulary=vocabulary)

    def check(self, sizes: Sizes) -> None:
        require(self.forest.feature_count == len(self.centre), "the trees have other features")
        require(self.forest.label_count <= sizes["labels"], "the trees have other labels")
        if self.encoder.files:  # damage shows now, while the hub is not asked until tagging
            _ = self._loaded_encoder

    @cached_property
    def _loaded_encoder(self) -> OagBertEncoder:
        encoder = checkpoint.load(self.encoder)
        if encoder.width != len(self.centre):
            raise PapertagError(f"the encoder {self.encoder.name!r} does not fit the model's trees")
        return encoder

    @cached_property
    def _name_matcher(self) -> "NameMatcher":
        return NameMatcher(self.vocabulary)


def _adaptation(settings: OagBertSettings) -> AdaptationSettings:
    """The blocks stay frozen, since learning to fill gaps would spoil them for comparing papers."""
    return AdaptationSettings(
        tables_only=True,
        papers=settings.adapt_papers,
        epochs=1,
        learning_rate=_ADAPTATION_RATE,
        length=min(settings.length, _ADAPTATION_LENGTH),
        metadata_room=settings.metadata_room,
    )


def _features(vectors: np.ndarray, centre: np.ndarray) -> Rows:
    """The centred vectors. The zeros of a paper that could not be read stay zeros."""
    is_readable = vectors.any(axis=1, keepdims=True)
    return Rows.of(sp.csr_array(np.where(is_readable, vectors - centre, vectors)))


class NameMatcher:
    """MAPLE's lexical matching of names and synonyms.

    A name matches if each of its words is a word of the text, and the whole of it is a substring.
    Names are indexed by their rarest word, so that a text is compared with few of them.
    """

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._label_count = len(vocabulary)
        name = pl.coalesce(pl.col("name").replace("", None), "id")  # keywords are their own ids
        spellings = pl.concat_list(name, vocabularies.TRANSLATIONS, "synonyms")
        frame = vocabularies.frame_of(vocabulary).select(name=spellings).with_row_index("label")
        frame = frame.explode("name").drop_nulls()
        names = _word_lists(frame["name"])
        word_counts = Counter(chain.from_iterable(names))
        self._names_by_word: dict[str, list[tuple[str, int]]] = defaultdict(list)
        for words, label in zip(names, frame["label"].to_list(), strict=True):
            if words:
                phrase = " ".join(words) if len(set(words)) > 1 else words[0]
                rarest = min(words, key=word_counts.__getitem__)
                self._names_by_word[rarest].append((phrase, label))

    def find(self, papers: Corpus) -> Rows:
        """Papers by labels, with 1 where a paper's title or abstract has one of a label's names."""
        texts = frame_of(papers).select(WHOLE_TEXT).to_series()
        by_paper = [self._labels_named_in(words) for words in _word_lists(texts)]
        starts = starts_of(np.array([len(labels) for labels in by_paper], np.int64))
        labels = np.fromiter(chain.from_iterable(by_paper), np.uint32)
        return Rows(starts, labels, np.ones(len(labels), np.float32), self._label_count)

    def _labels_named_in(self, words: list[str]) -> list[int]:
        text, distinct_words = " ".join(words), set(words)
        labels = set()
        for word in distinct_words:
            for phrase, label in self._names_by_word.get(word, ()):
                if phrase in text and distinct_words.issuperset(phrase.split()):
                    labels.add(label)
        return sorted(labels)


def _word_lists(texts: pl.Series) -> list[list[str]]:
    tokens = tokenise(texts)
    words = tokens.spellings(np.arange(len(tokens.ends)))
    return [words[first:last] for first, last in pairwise(tokens.words.starts.tolist())]


def rerank(tags: Rows, named: Rows, *, shortlist_only: bool) -> Rows:
    """Add 1 to the scores of the `named` labels, and halve all scores to keep them within 0..1.

    With `shortlist_only`, as in MAPLE's code, only a paper's best 100 tags can be lifted. Without
    it, as in MAPLE's paper, a named label that the trees did not find is added too.
    """
    is_lifted = values_at(named, tags) > 0
    if shortlist_only:
        is_lifted &= tags.ranks < _SHORTLIST
        is_added = np.zeros(len(named.columns), bool)
    else:
        is_added = values_at(tags.with_values(1), named) == 0
    added = named.where(is_added).with_values(0)
    papers, labels = np.append(tags.rows, added.rows), np.append(tags.columns, added.columns)
    scores = np.append(tags.values, added.values)
    is_lifted = np.append(is_lifted, np.ones(len(added.columns), bool))
    order = np.lexsort((-scores, ~is_lifted, papers))
    scores = np.where(is_lifted, scores + 1, scores) / 2
    return Rows(tags.starts + added.starts, labels[order], scores[order], tags.width)
