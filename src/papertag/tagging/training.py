"""`train`: from papers to a model, with the checks that come before any method's `fit`."""

import logging
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from papertag.data.corpus import Corpus, Paper, frame_of, from_frame, metadata_kinds, with_defaults
from papertag.data.gold import gold_labels, has_labels, labels_on, vocabulary_on
from papertag.data.labels import LabelResolver
from papertag.data.vocabulary import Vocabulary, parents_of, to_bytes
from papertag.data.works import latest_records, without_ambiguous_references
from papertag.encoders.origin import require_neural_extra
from papertag.errors import Option, PapertagError, format_count
from papertag.io.inputs import PapersLike, as_corpus
from papertag.runtime import limit_torch, thread_count
from papertag.settings import NO_ENCODER, Settings, check_seed
from papertag.storage.checkpoints import checkpoints_in
from papertag.tagging.auto.sources.base_model import BaseModelSource
from papertag.tagging.auto.tagger import Auto, inherited_settings
from papertag.tagging.base import Tagger, TrainingOptions, check_can_train, tagger_class
from papertag.tagging.directory import Directory
from papertag.tagging.model import Model
from papertag.tagging.training_summary import TrainingSummary, TrainingWorks
from papertag.version import __version__

log = logging.getLogger(__name__)


class _TrainingSet(NamedTuple):
    papers: Corpus  # one record for each work
    targets: sp.csr_array  # papers by labels
    vocabulary: Vocabulary
    labels_are_keywords: bool = False


def train(
    papers: PapersLike = (),
    vocabulary: Vocabulary | None = None,
    *,
    method: str = "auto",
    use: Sequence[str] | None = None,
    encoder: str | os.PathLike[str] | None = None,
    settings: Mapping[str, object] | None = None,
    seed: int = 0,
    threads: int | None = None,
    checkpoints: str | os.PathLike[str] | None = None,
    cite_papers: bool = False,
    start: Model | None = None,
) -> Model:
    """Learn from any number of papers, tagged or not, or from a `vocabulary` alone.

    Args:
        papers: Strings, dicts, `Paper` objects, a `Corpus` or a DataFrame. Of several records of
            one work, the last is learnt.
        vocabulary: The labels to learn. By default they are those on the papers, or else the
            papers' keywords.
        method: "auto", "zeroshot", or a published method such as "parabel".
        use: The metadata to learn from, out of "venue", "authors" and "references". The default
            is all that the method can use, and `()` is the text alone.
        encoder: A hub name or a folder, for a method that starts from a pretrained model.
        settings: Values that override the method's default settings, by name.
        seed: The same seed gives the same model on any number of threads, but for torch's
            rounding in the neural methods.
        threads: The most threads to use. By default there is one for each core.
        checkpoints: A folder in which a neural method keeps its progress. The same call resumes
            from it.
        cite_papers: Keep the papers' ids and titles in the model, and name them in evidence.
        start: A model of any method to adapt to these papers. The papers that it was trained on
            are not needed, and it does not change. A `vocabulary` is then a new release of its own.

    >>> model = papertag.train([
    ...     {"title": "Lung cancer in smokers", "labels": ["Oncology"]},
    ...     {"title": "Spores of tree ferns", "labels": ["Botany"]},
    ... ])
    >>> [label.name for label in model.vocabulary]
    ['Oncology', 'Botany']
    >>> new = [{"title": "Dust in quasars", "labels": ["Astronomy"]}]
    >>> adapted = papertag.train(new, start=model)
    >>> [paper.tags[0].name for paper in adapted.tag(["Quasars", "Ferns"])]
    ['Astronomy', 'Botany']
    """
    check_can_train(method)
    if start is not None and method != "auto":
        raise PapertagError(
            "only the method auto can start from a model. Leave out ", Option("method")
        )
    options = TrainingOptions(
        method,
        _chosen_settings(method, settings, encoder, start),
        metadata_kinds(use, tagger_class(method).metadata),
        check_seed(seed),
        bool(cite_papers or (start and start.options.cite_papers)),
    )
    workers = thread_count(threads)

    records = as_corpus(papers)
    if start is not None:
        start = _with_labels_of(records, start, vocabulary)
        training_set = _adaptation_set(records, start)
    elif tagger_class(method).supervised:
        training_set = _labelled_set(records, vocabulary, tagger_class(method).semi_supervised)
        if not _has_decisions(training_set.papers):
            if records:
                log.warning("No paper has labels, so only their texts are learnt from.")
            options = replace(options, method="zeroshot", use=())
    else:
        training_set = _unlabelled_set(records, vocabulary)

    with (
        checkpoints_in(checkpoints, lambda: _fingerprint(training_set, options)),
        limit_torch(threads),
    ):
        if start is None:
            tagger = tagger_class(options.method).fit(*training_set[:3], options, workers)
        else:
            tagger = _adapted_tagger(start, training_set, options, workers)

    summary = _summary(training_set, options, start)
    model = Model(training_set.vocabulary, options, tagger, summary, options.cite_papers)
    # This compiles what tagging needs, so the user waits only once.
    model.tag(records[:1] or Paper("1", next(iter(model.vocabulary)).name), threads=1)
    return model


def _chosen_settings(
    method: str,
    changes: Mapping[str, object] | None,
    encoder: str | os.PathLike[str] | None,
    start: Model | None,
) -> Settings:
    defaults = tagger_class(method).settings_class()
    if start is not None:
        defaults = inherited_settings(start._tagger)
    settings = defaults.changed(changes or {})
    if encoder is None:
        return settings
    if not hasattr(settings, "encoder"):
        raise PapertagError(f"the method {method} takes no encoder")
    if encoder != NO_ENCODER:
        require_neural_extra()  # before the papers are read
    return settings.changed({"encoder": os.fspath(encoder)})


def _labelled_set(
    records: Corpus, vocabulary: Vocabulary | None, semi_supervised: bool
) -> _TrainingSet:
    records, took_keywords = gold_labels(records, vocabulary)
    labels_are_keywords = took_keywords and vocabulary is None
    papers = _distinct_works(records)
    if semi_supervised and vocabulary is not None and not _has_decisions(papers):
        return _unlabelled_set(papers, vocabulary)
    if not semi_supervised:
        papers = _complete_papers(papers)
    if vocabulary is None or not semi_supervised:
        _require_labels(papers, len(records))
    if vocabulary is None:
        vocabulary = vocabulary_on(papers, named_in=records)
    return _with_targets(papers, vocabulary, labels_are_keywords)


def _unlabelled_set(records: Corpus, vocabulary: Vocabulary | None) -> _TrainingSet:
    """The labels are taken off here, so that no method can read them by mistake."""
    if vocabulary is None:
        raise PapertagError("this method reads no labels on papers, so it needs a vocabulary")
    frame = frame_of(records).drop("labels", "rejected", "partly_reviewed", "extra")
    papers = _distinct_works(from_frame(with_defaults(frame)))
    sources = "the vocabulary"
    if papers:
        sources += f" and {format_count(len(papers), 'untagged paper')}"
    log.info("Learning %s from %s.", format_count(len(vocabulary), "label"), sources)
    no_targets = sp.csr_array((len(papers), len(vocabulary)), dtype=np.float32)
    return _TrainingSet(papers, no_targets, vocabulary)


def _with_labels_of(records: Corpus, start: Model, release: Vocabulary | None) -> Model:
    """The model under the vocabulary that the adapted one is to have.

    A vocabulary that was made of the labels on the training papers grows by those on the new ones.
    """
    if release is not None:
        return start.update(release)[0]
    has_taxonomy = parents_of(start.vocabulary).nnz > 0
    if has_taxonomy or not start.training.papers_per_label.all():
        return start
    if start.training.labels_are_keywords:
        records, _ = gold_labels(records, None)
    if not has_labels(records):
        return start
    resolver = LabelResolver(start.vocabulary)
    added = [label for label in vocabulary_on(records, records) if not resolver.matches(label.id)]
    return start.update(Vocabulary([*start.vocabulary, *added]))[0] if added else start


def _adaptation_set(records: Corpus, start: Model) -> _TrainingSet:
    if not records:
        raise PapertagError("there are no papers to adapt the model to")
    records, _ = gold_labels(
        records, None if start.training.labels_are_keywords else start.vocabulary
    )
    papers = _distinct_works(records)
    for directory in start.training.directories.values():
        papers = directory.aligned(papers)
    return _with_targets(papers, start.vocabulary, start.training.labels_are_keywords)


def _with_targets(
    papers: Corpus, vocabulary: Vocabulary, labels_are_keywords: bool
) -> _TrainingSet:
    _, targets = labels_on(papers, vocabulary)
    frame = frame_of(papers)
    untagged, partial = frame["labels"].null_count(), int(frame["partly_reviewed"].sum())
    sources = format_count(len(papers) - untagged, "paper")
    if partial:
        sources += f" ({partial:,} partly reviewed)"
    if untagged:
        sources += f" and {format_count(untagged, 'untagged paper')}"
    log.info(
        "Learning %s from %s.", format_count(len(np.unique(targets.indices)), "label"), sources
    )
    return _TrainingSet(papers, targets, vocabulary, labels_are_keywords)


def _adapted_tagger(
    start: Model, training_set: _TrainingSet, options: TrainingOptions, threads: int
) -> Tagger:
    label_counts = start.training.papers_per_label.astype(np.float32)
    base = BaseModelSource(start.options, start._tagger, start.training.works, label_counts)
    return Auto.fit(*training_set[:3], options, threads, base)


def _summary(
    training_set: _TrainingSet, options: TrainingOptions, start: Model | None
) -> TrainingSummary:
    papers, targets, vocabulary, labels_are_keywords = training_set
    tagger_type = tagger_class(options.method)
    is_counted = np.ones(len(papers), bool)
    if tagger_type.supervised:
        is_counted = frame_of(papers)["labels"].is_not_null().to_numpy()
    learnt = papers[is_counted]
    if start is not None:
        is_counted = is_counted & ~start.training.works.contains(papers)
    tagging_metadata = options.use if tagger_type.tags_by_metadata else ()
    summary = TrainingSummary(
        papers=int(is_counted.sum()),
        papers_per_label=np.bincount(targets[is_counted].indices, minlength=len(vocabulary)),
        works=TrainingWorks.of(learnt if tagger_type.supervised else Corpus()),
        directories={kind: Directory.fit(learnt, kind) for kind in tagging_metadata},
        labels_are_keywords=labels_are_keywords,
        papertag_version=__version__,
    )
    return summary if start is None else start.training.merged(summary)


def _has_decisions(papers: Corpus) -> bool:
    """Whether any paper has a label that is known to be right or wrong."""
    return has_labels(papers) or bool(frame_of(papers)["rejected"].list.len().sum())


def _distinct_works(records: Corpus) -> Corpus:
    """One record for each work, with references that each mean one work."""
    latest, _ = latest_records(records)
    if replaced := len(records) - len(latest):
        log.info(
            "Replaced %s by a later record of the same work.", format_count(replaced, "record")
        )
    return without_ambiguous_references(latest)


def _complete_papers(papers: Corpus) -> Corpus:
    """For a method that takes every label which a paper lacks for a wrong one."""
    frame = frame_of(papers)
    is_untagged, is_partial = frame["labels"].is_null(), frame["partly_reviewed"]
    if has_labels(papers) and is_untagged.any():
        log.warning("Left out %s not tagged yet.", format_count(int(is_untagged.sum()), "paper"))
    if is_partial.any():
        partial = format_count(int(is_partial.sum()), "partly reviewed paper")
        log.warning("Left out %s, which only the method auto can learn from.", partial)
    return papers[~(is_untagged | is_partial).to_numpy()]


def _require_labels(papers: Corpus, records_read: int) -> None:
    if not records_read:
        raise PapertagError("there are no papers to train on")
    if not has_labels(papers):
        raise PapertagError(
            f"no labels to learn: none on the {format_count(records_read, 'paper')} read. "
            "With a vocabulary, the method auto needs none"
        )


def _fingerprint(training_set: _TrainingSet, options: TrainingOptions) -> Iterator[bytes]:
    """All that decides the model, so that a checkpoint of other training is not resumed."""
    yield repr(options).encode()
    yield to_bytes(training_set.vocabulary).tobytes()
    for batch in training_set.papers.batches():
        yield frame_of(batch).write_ndjson().encode()
