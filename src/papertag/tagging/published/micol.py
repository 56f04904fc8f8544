"""MICoL (Zhang et al., 2022: "Metadata-Induced Contrastive Learning for Zero-Shot Multi-Label Text
Classification"). It needs papers with metadata, and no tags.

1. Meta-paths and meta-graphs, such as "both cite one work", give positive pairs of papers.
2. Contrastive learning on these pairs fine-tunes a Bi-Encoder or a Cross-Encoder.
3. Retrieval finds a paper's candidate labels, by exact names and by BM25.
4. Re-ranking orders them by the encoder's score for the paper and each label's name and definition.

Steps 1 to 3 are in `papertag.retrieval.metapaths`, `micol_scorers` and `shortlist`.
See docs/methods/micol.md.
"""

import papertag.neural  # noqa: F401 (it names the missing extra, before torch is imported)

# isort: split

import logging
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Annotated, ClassVar, Self

import numpy as np
import polars as pl
import scipy.sparse as sp
from numpy.typing import NDArray

from papertag.data import vocabulary as vocabularies
from papertag.data.corpus import WHOLE_TEXT, Corpus, frame_of
from papertag.data.vocabulary import Vocabulary
from papertag.encoders.base import encode_in_batches
from papertag.encoders.labels import update_label_vectors
from papertag.encoders.origin import Origin
from papertag.errors import PapertagError, format_count
from papertag.neural import devices
from papertag.neural.loop import LoopSettings
from papertag.neural.text_encoder import TextEncoder
from papertag.retrieval import metapaths
from papertag.retrieval.metapaths import METAPATHS, MetapathGraph
from papertag.settings import EncoderSettings, Settings, between, one_of
from papertag.sparse.rows import Rows
from papertag.storage.state import GIVEN, Sizes, Stored, require
from papertag.tagging.base import Tagger, TagRequest, TrainingOptions
from papertag.tagging.published.micol_scorers import (
    BiEncoder,
    CrossEncoder,
    train_protected,
    train_scorer,
)
from papertag.tagging.published.shortlist import Shortlist
from papertag.text.analyzer import Analyzer, AnalyzerSettings

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class MicolSettings(AnalyzerSettings, EncoderSettings, LoopSettings):
    paper_preset: ClassVar[Mapping[str, object]] = {
        "encoder": "allenai/scibert_scivocab_uncased",
        "pairs": 55_000,
        "length": 256,
        "epochs": 3,
        "batch_size": 8,
        "learning_rate": 5e-5,
        "check_every": 1000,
        "protect_start": False,
    }

    scorer: str = one_of("bi", "cross", "untrained", "none")
    patterns: str = "PRP"  # several are joined by "+"
    pairs: int = between(2, 10**8, default=2000)
    length: int = between(4, 10**5, default=128)  # word pieces of each text
    candidates: int = between(1, 10_000, default=5)  # BM25 fills a list of names up to this
    epochs: int = between(1, 100_000, default=1)
    batch_size: int = between(2, 100_000, default=32)
    learning_rate: float = between(0, 1, default=2e-5)
    protect_start: bool = True  # if it is a sentence encoder. See `train_protected`.

    def __post_init__(self) -> None:
        super().__post_init__()
        if not set(self.pattern_codes) <= set(METAPATHS):
            raise PapertagError(
                f"the setting patterns must be one of {', '.join(METAPATHS)}, "
                f"or several joined by '+', not {self.patterns!r}"
            )

    @property
    def pattern_codes(self) -> list[str]:
        return list(dict.fromkeys(code.strip().upper() for code in self.patterns.split("+")))


@dataclass(frozen=True)
class Micol(Stored, Tagger):
    """With the scorer "none" it is retrieval alone, and has no encoder."""

    settings_class: ClassVar[type[Settings]] = MicolSettings
    supervised: ClassVar[bool] = False
    tags_by_metadata: ClassVar[bool] = False
    device = staticmethod(devices.device_name)

    options: Annotated[TrainingOptions, GIVEN]
    vocabulary: Annotated[Vocabulary, GIVEN]
    analyzer: Analyzer
    encoder: Origin | None = None
    label_vectors: Annotated[NDArray[np.float16] | None, "labels", "width"] = None  # Bi-Encoder's
    head: Annotated[NDArray[np.float16] | None, "width"] = None  # Cross-Encoder's

    @classmethod
    def fit(
        cls,
        papers: Corpus,
        targets: sp.csr_array,
        vocabulary: Vocabulary,
        options: TrainingOptions,
        threads: int,
    ) -> Self:
        settings: MicolSettings = options.settings
        analyzer = Analyzer.fit(papers, vocabulary, settings.language)
        if settings.scorer == "none":
            return cls(options, vocabulary, analyzer)
        # Papers that give no pairs are refused before an encoder is downloaded.
        examples = {} if settings.scorer == "untrained" else draw_examples(papers, options)
        origin = Origin.find(settings.encoder)
        encoder = TextEncoder.load(origin)

        if settings.scorer == "cross":
            random_head = np.random.default_rng(options.seed).normal(0, 0.02, encoder.model.width)
            scorer = CrossEncoder(encoder, random_head)
            train_scorer(scorer, examples, options)
            head = scorer.head.detach().cpu().numpy().astype(np.float16)
            origin = Origin.written_by(origin.name, encoder.save)
            return cls(options, vocabulary, analyzer, origin, head=head)
        if settings.scorer == "bi":
            if settings.protect_start and "pooling" in origin.usage:
                train_protected(encoder, examples, options)
            else:
                train_scorer(BiEncoder(encoder, encoder.model.network), examples, options)
            origin = Origin.written_by(origin.name, encoder.save)
        label_vectors = _encode_labels(encoder, settings, _label_texts(vocabulary).to_list())
        return cls(options, vocabulary, analyzer, origin, label_vectors)

    def tag(self, papers: Corpus, request: TagRequest) -> Rows:
        tags = self._shortlist.candidates(papers, self.options.settings.candidates, request.allowed)
        if self.encoder and len(tags.columns):
            scores = self._scores(_paper_texts(papers).to_list(), tags)
            order = np.lexsort((-scores, tags.rows))  # ties stay in the order of retrieval
            tags = tags._replace(columns=tags.columns[order], values=scores[order])
        return tags.where(tags.ranks < request.top)

    def with_vocabulary(self, vocabulary: Vocabulary) -> Self:
        """Only new and changed labels are encoded."""
        if self.label_vectors is None:
            return replace(self, vocabulary=vocabulary)
        label_vectors = update_label_vectors(
            self.label_vectors,
            _label_texts(self.vocabulary),
            _label_texts(vocabulary),
            lambda texts: _encode_labels(self._loaded_encoder, self.options.settings, texts),
        )
        return replace(self, vocabulary=vocabulary, label_vectors=label_vectors)

    def check(self, sizes: Sizes) -> None:
        scorer = self.options.settings.scorer
        expected = (scorer != "none", scorer in ("bi", "untrained"), scorer == "cross")
        found = tuple(part is not None for part in (self.encoder, self.label_vectors, self.head))
        require(found == expected, "its parts are those of another scorer")
        if self.encoder and self.encoder.files:  # damage shows now; the hub is not asked yet
            _ = self._loaded_encoder

    def _scores(self, paper_texts: list[str], pairs: Rows) -> np.ndarray:
        """A score in 0..1 for each entry of `pairs`, which is papers by labels."""
        encoder, length = self._loaded_encoder, self.options.settings.length
        if self.label_vectors is not None:
            paper_vectors = encoder.vectors(encoder.as_papers(paper_texts), length)
            labels_by_paper = np.split(pairs.columns, pairs.starts[1:-1])
            cosines = [
                self.label_vectors[labels] @ paper_vector
                for labels, paper_vector in zip(labels_by_paper, paper_vectors, strict=True)
            ]
            return ((1 + np.concatenate(cosines)) / 2).clip(0, 1)
        assert self.head is not None
        scorer = CrossEncoder(encoder, self.head)
        labels, label_of_pair = np.unique(pairs.columns, return_inverse=True)
        paper_inputs = scorer.tokenize(paper_texts, length)
        label_inputs = scorer.tokenize(
            _label_texts(self.vocabulary).gather(labels).to_list(), length
        )
        return scorer.scores(
            [paper_inputs[paper] for paper in pairs.rows],
            [label_inputs[label] for label in label_of_pair],
        )

    @cached_property
    def _shortlist(self) -> Shortlist:
        return Shortlist(self.vocabulary, self.analyzer)

    @cached_property
    def _loaded_encoder(self) -> TextEncoder:
        assert self.encoder
        encoder = TextEncoder.load(self.encoder)
        if self.label_vectors is not None:
            fits = self.label_vectors.shape[1] == encoder.width
        else:  # the head reads the network's own states, before any pooling or projection
            fits = self.head is not None and len(self.head) == encoder.model.width
        if not fits:
            name = self.encoder.name
            raise PapertagError(f"the encoder {name!r} does not fit the model's vectors")
        return encoder


def _paper_texts(papers: Corpus) -> pl.Series:
    text = WHOLE_TEXT.str.replace_all("_", " ", literal=True).str.strip_chars()
    return frame_of(papers).select(text).to_series()


def _label_texts(vocabulary: Vocabulary) -> pl.Series:
    text = pl.concat_str("name", "description", separator=". ", ignore_nulls=True)
    return vocabularies.frame_of(vocabulary).select(text).to_series()


def _encode_labels(encoder: TextEncoder, settings: MicolSettings, texts: list[str]) -> np.ndarray:
    inputs, mixed_precision = encoder.as_queries(texts), settings.mixed_precision
    return encode_in_batches(
        encoder, inputs, settings.length, what="labels", mixed_precision=mixed_precision
    )


def draw_examples(papers: Corpus, options: TrainingOptions) -> dict[str, list[str]]:
    """The texts to learn from, under the names of the arguments of the scorer's `loss`.

    These are "anchors", "positives" and, for a Cross-Encoder, "negatives": lists of one length.
    """
    settings: MicolSettings = options.settings
    texts = _paper_texts(papers)
    has_text = (texts != "").to_numpy()
    if has_text.sum() < 3:
        raise PapertagError(
            "micol learns from at least 3 papers with a title or an abstract, and there are "
            f"{has_text.sum()}. The method zeroshot needs none"
        )
    if left_out := np.sum(~has_text):
        log.warning("Left out %s without title or abstract.", format_count(left_out, "paper"))
    random = np.random.default_rng(options.seed)
    pairs = metapaths.sample_pairs(
        _pattern_links(papers, has_text, options), settings.pairs, random
    )
    log.info("Drew %s of papers by %s.", format_count(len(pairs), "pair"), settings.patterns)
    papers_by_role = {"anchors": pairs[:, 0], "positives": pairs[:, 1]}
    if settings.scorer == "cross":
        papers_by_role["negatives"] = metapaths.sample_negatives(pairs, has_text, random)
    return {role: texts.gather(rows).to_list() for role, rows in papers_by_role.items()}


def _pattern_links(
    papers: Corpus, has_text: np.ndarray, options: TrainingOptions
) -> list[MetapathGraph]:
    """The links of each chosen pattern. One without pairs is refused, naming those with some."""
    permitted = [
        code for code, pattern in METAPATHS.items() if set(pattern.kinds) <= set(options.use)
    ]

    def refusal(cause: str) -> PapertagError:
        with_pairs = [
            code for code in permitted if MetapathGraph.of(papers, code, has_text).has_pairs()
        ]
        if not with_pairs:
            advice = "The method zeroshot needs no metadata"
            return PapertagError(f"{cause}, and no other has any. {advice}")
        advice = f"Set patterns to one that has pairs: {', '.join(with_pairs)}"
        return PapertagError(f"{cause}. {advice}")

    all_links = []
    for code in options.settings.pattern_codes:
        kinds = " and ".join(METAPATHS[code].kinds)
        if code not in permitted:
            raise refusal(
                f"the pattern {code} needs {kinds}, which the choice of metadata leaves out"
            )
        links = MetapathGraph.of(papers, code, has_text)
        if not links.has_pairs():
            raise refusal(f"the papers' {kinds} give no pairs for the pattern {code}")
        all_links.append(links)
    return all_links
