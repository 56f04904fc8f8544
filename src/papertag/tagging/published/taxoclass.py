"""TaxoClass (Shen et al., 2021: "Hierarchical Multi-Label Text Classification Using Only Class
Names"). It needs a taxonomy and papers, and no tags.

1. Document-class similarity: a model of textual entailment scores how well a class fits a paper.
   By default it judges only the candidates that the text encoder's cosine has found.
2. Core class mining: a top-down search finds candidates, and the confident ones become core.
3. Core class guided training: a classifier learns the core classes and their parents. It matches
   a paper's vector with a class's, which a graph encoder makes from the names around the class.
4. Multi-label self-training: the classifier learns from a sharpened form of its own output.

Steps 1 and 2 are in `taxoclass_mining`, and the others in `taxoclass_classifier`. The entailment
model only makes the targets, and is not kept. See docs/methods/taxoclass.md.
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

from papertag.data.corpus import WHOLE_TEXT, Corpus, frame_of
from papertag.data.vocabulary import Vocabulary
from papertag.encoders.base import Encoder, load_encoder
from papertag.encoders.origin import Origin
from papertag.errors import PapertagError, format_count
from papertag.neural import loop
from papertag.neural.devices import device_name, inference, tensor
from papertag.neural.pretrained import TokenizedText
from papertag.neural.text_encoder import TextEncoder
from papertag.settings import (
    ALL_LAYERS,
    EncoderSettings,
    Settings,
    between,
    length_setting,
    one_of,
)
from papertag.sparse.rows import Rows
from papertag.storage.state import GIVEN, Below, Floats, Sizes, Stored, require
from papertag.tagging.base import Tagger, TagRequest, TrainingOptions
from papertag.tagging.published import taxoclass_mining as mining
from papertag.tagging.published.taxoclass_classifier import (
    Classifier,
    ClassifierSettings,
    CoreExamples,
    EgoGraphs,
    MatchingHead,
    self_train,
    train_on_core_classes,
)
from papertag.tagging.published.taxoclass_mining import Taxonomy

log = logging.getLogger(__name__)

_MOST_HELD_OUT = 500  # papers with core classes


@dataclass(frozen=True, kw_only=True)
class TaxoClassSettings(EncoderSettings, ClassifierSettings):
    paper_preset: ClassVar[Mapping[str, object]] = {
        "encoder": "google-bert/bert-base-uncased",
        "relevance": "entailment",
        "nli_model": "FacebookAI/roberta-large-mnli",
        "length": 500,
        "nli_length": 500,
        "core_papers": 10**6,
        "self_training_papers": 10**6,
        "trained_layers": ALL_LAYERS,
        "head_learning_rate": 4e-3,
        "all_ancestors": False,
        "keep_shares": False,
        "check_self_training": False,
    }

    length: int = length_setting(64)
    relevance: str = one_of("both", "entailment", "similarity")
    nli_length: int = length_setting(40)  # of a paper and the template together
    nli_model: str = "cross-encoder/nli-MiniLM2-L6-H768"
    template: str = "this paper is about {}."
    core_papers: int = between(1, 10**6, default=2000)
    graph: bool = True
    self_training: bool = True
    self_training_papers: int = between(1, 10**6, default=3000)

    def __post_init__(self) -> None:
        super().__post_init__()
        if "{}" not in self.template:
            raise PapertagError(
                f"the setting template must have {{}} for the label's name, not {self.template!r}"
            )


@dataclass(frozen=True)
class TaxoClass(Stored, Tagger):
    settings_class: ClassVar[type[Settings]] = TaxoClassSettings
    supervised: ClassVar[bool] = False
    metadata: ClassVar[tuple[str, ...]] = ()
    device = staticmethod(device_name)

    options: Annotated[TrainingOptions, GIVEN]
    encoder: Origin  # as it was fine-tuned
    labels: Annotated[NDArray[np.int32], "classes", Below("labels")]
    class_vectors: Annotated[Floats, "classes", "width"]
    head: MatchingHead
    # As in `Taxonomy`. It is kept so that it stays unsuggested when a release adds a top label.
    root: Annotated[NDArray[np.int32], "roots", Below("labels")]

    @classmethod
    def fit(
        cls,
        papers: Corpus,
        targets: sp.csr_array,
        vocabulary: Vocabulary,
        options: TrainingOptions,
        threads: int,
    ) -> Self:
        settings: TaxoClassSettings = options.settings
        taxonomy = Taxonomy.of(vocabulary)
        taxonomy.check_size()
        if not papers:
            raise PapertagError("taxoclass needs papers, tagged or not. zeroshot needs none")
        origin = Origin.find(settings.encoder)
        encoder = TextEncoder.load(origin)
        texts, inputs = _sample_papers(papers, encoder, settings, options.seed)
        core = _mine_core_classes(texts[: settings.core_papers], taxonomy, encoder, settings)

        name_vectors = encoder.vectors(encoder.as_queries(taxonomy.names), settings.length)
        graphs = EgoGraphs.of(taxonomy, name_vectors, settings.graph)
        classifier = Classifier(encoder, graphs, settings.trained_layers)
        with_core = np.flatnonzero(np.diff(core.indptr))
        is_checked = settings.self_training and settings.check_self_training
        held_count = loop.held_out_count(len(with_core), _MOST_HELD_OUT) if is_checked else 0
        held_out, training = (
            CoreExamples(
                [inputs[row] for row in rows], core[rows], taxonomy.parents, settings.all_ancestors
            )
            for rows in np.split(with_core, [held_count])
        )
        train_on_core_classes(classifier, training, settings, options.seed)
        if settings.self_training:
            unlabelled = inputs[: settings.self_training_papers]
            self_train(classifier, unlabelled, held_out, settings, options.seed)

        with inference():
            class_vectors = classifier.class_vectors().cpu().numpy()
        trained = Origin.written_by(origin.name, encoder.save)
        return cls(options, trained, taxonomy.labels, class_vectors, classifier.head, taxonomy.root)

    def tag(self, papers: Corpus, request: TagRequest) -> Rows:
        encoder, allowed = self._loaded_encoder, request.allowed[self.labels]
        vectors = encoder.vectors(encoder.as_papers(_texts(papers)), self.options.settings.length)
        with inference():
            logits = self.head.logits(tensor(vectors), tensor(self.class_vectors))
            best = logits[:, tensor(allowed)].topk(min(request.top, int(allowed.sum())))
            labels = self.labels[allowed][best.indices.cpu().numpy()]
            scores = best.values.sigmoid().cpu().numpy()
        tags = Rows.from_padded(labels, scores, len(request.allowed))
        return tags.where(tags.repeat(np.count_nonzero(vectors, axis=1) > 0))

    def with_vocabulary(self, vocabulary: Vocabulary) -> Self:
        """A new label gets its vector from the class encoder, if its name can be read."""
        taxonomy, settings = Taxonomy.of(vocabulary), self.options.settings
        is_new = ~np.isin(taxonomy.labels, np.append(self.labels, self.root))
        if not is_new.any():
            return self
        encoder = self._loaded_encoder
        name_vectors = encoder.vectors(encoder.as_queries(taxonomy.names), settings.length)
        is_added = is_new & name_vectors.any(axis=1)
        with inference():
            graphs = EgoGraphs.of(taxonomy, name_vectors, settings.graph)
            class_vectors = self.head.class_vectors(graphs).cpu().numpy()
        return replace(
            self,
            labels=np.append(self.labels, taxonomy.labels[is_added]),
            class_vectors=np.concatenate([self.class_vectors, class_vectors[is_added]]),
        )

    def check(self, sizes: Sizes) -> None:
        require(self._loaded_encoder.width == sizes["width"], "the encoder does not fit")

    @cached_property
    def _loaded_encoder(self) -> Encoder:
        return load_encoder(self.encoder)


def _texts(papers: Corpus) -> pl.Series:
    return frame_of(papers).select(WHOLE_TEXT.str.to_lowercase()).to_series()


def _sample_papers(
    papers: Corpus, encoder: TextEncoder, settings: TaxoClassSettings, seed: int
) -> tuple[pl.Series, list[TokenizedText]]:
    """The texts and word pieces of as many readable papers as training takes, in random order."""
    wanted = settings.core_papers
    if settings.self_training:
        wanted = max(wanted, settings.self_training_papers)
    texts: list[str] = []
    inputs: list[TokenizedText] = []
    order = np.random.default_rng(seed).permutation(len(papers))
    # The first batch is enough, unless some of its papers cannot be read.
    for rows in np.split(order, range(wanted, len(order), max(wanted, TaxoClass.batch_size))):
        batch_texts = _texts(papers[rows]).to_list()
        batch_inputs = encoder.model.tokenize(encoder.as_papers(batch_texts), settings.length)
        for text, pieces in zip(batch_texts, batch_inputs, strict=True):
            if pieces.is_readable:
                texts.append(text)
                inputs.append(pieces)
        if len(texts) >= wanted:
            break
    if not texts:
        raise PapertagError("none of the papers has a word that the encoder knows")
    return pl.Series(texts), inputs


def _mine_core_classes(
    texts: pl.Series, taxonomy: Taxonomy, encoder: Encoder, settings: TaxoClassSettings
) -> sp.csr_array:
    def entailment() -> mining.Relevance:
        hypotheses = [settings.template.replace("{}", name.lower()) for name in taxonomy.names]
        model, length = settings.nli_model, settings.nli_length
        return mining.entailment_relevance(
            texts, pl.Series(hypotheses), model, length, settings.mixed_precision
        )

    if settings.relevance == "entailment":
        core = mining.core_classes(len(texts), taxonomy, entailment())
    else:
        judge = entailment() if settings.relevance == "both" else None
        cosine = mining.cosine_relevance(texts, taxonomy, encoder, settings.length)
        core = mining.core_classes(len(texts), taxonomy, cosine, judge)
    sample, with_core = format_count(len(texts), "paper"), np.count_nonzero(np.diff(core.indptr))
    if not with_core:
        raise PapertagError(f"no core class was found for {sample}: no label fits above its rivals")
    log.info("In a sample of %s, %s have core classes.", sample, f"{with_core:,}")
    return core
