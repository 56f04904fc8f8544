"""The three ways to score reviewers: blend, unipr and tpms. Each builds a `Scorer`.

Whatever is fitted is fitted on the reviewers' past papers, so no submission affects another.
"""

import logging
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl
import scipy.sparse as sp

from papertag.data.corpus import Corpus, Paper, count_with_metadata, frame_of, from_frame
from papertag.data.works import same_title_numbers, work_numbers
from papertag.encoders.base import Encoder, encode_in_batches
from papertag.errors import PapertagError
from papertag.reviewers.people import Reviewer, topic_key
from papertag.reviewers.scorer import ChainStep, Scorer, Signal, nonzero_rows
from papertag.settings import FACTORS, Settings, between, length_setting
from papertag.sparse.keys import KeyCounter, KeyLists, chain, hash_lists
from papertag.sparse.rows import Rows, starts_of, unit_rows
from papertag.text.analyzer import Analyzer, AnalyzerSettings
from papertag.text.bags import metadata_keys, work_keys
from papertag.text.weighting import smooth_idf, unit_vectors

log = logging.getLogger(__name__)

KeyFunction = Callable[[Corpus], KeyLists]  # gives each paper's terms

TOPIC_PREFIX = "topic:"  # of the id of a topic that stands among the past papers

_PAPERS_AT_ONCE = 512
_CALIBRATION_PAPERS = 500
_CALIBRATION_QUANTILE = 0.9  # high scores decide an assignment
_LARGEST_TOPIC_SCALE = 3
_UNIPR_PAPERS = 3  # of a reviewer's, the closest that count


@dataclass(frozen=True, kw_only=True)
class _EncodingSettings(Settings):
    """The encoder itself is an argument of `score_reviewers`, and not a setting."""

    length: int = length_setting(256)
    mixed_precision: bool = False


@dataclass(frozen=True, kw_only=True)
class BlendSettings(_EncodingSettings, AnalyzerSettings):
    semantic: float = between(0, 100, default=0.4)
    words: float = between(0, 100, default=0.6)
    labels: float = between(0, 100, default=0.1)
    topics: float = between(0, 100, default=0.1)
    citation: float = between(0, 100, default=0.2)
    papers: int = between(1, 1000, default=20)  # of a reviewer's, the closest that count


@dataclass(frozen=True, kw_only=True)
class UniprSettings(_EncodingSettings):
    length: int = length_setting(512)
    chain: bool = False
    floor: int = between(0, 10**9, default=100)  # the fewest papers that survive the chain


class Profiles(NamedTuple):
    """The reviewers' past papers, each held once. A topic counts as a paper with that title."""

    papers: Corpus
    papers_by_reviewer: list[np.ndarray]  # rows of `papers`
    duplicates: int  # records that were merged within a profile

    @classmethod
    def of(cls, reviewers: Sequence[Reviewer]) -> Self:
        """Reviewers who list the same work share it.

        Within one profile, papers of one title merge too, or a preprint would count twice.
        """
        profiles = [[*person.papers, *map(_topic_as_paper, person.topics)] for person in reviewers]
        listed = [paper for profile in profiles for paper in profile]
        owners = [column for column, profile in enumerate(profiles) for _ in profile]
        copies = same_title_numbers(Corpus(listed)).tolist()
        distinct, distinct_rows = _merge_groups(listed, list(zip(owners, copies, strict=True)))
        shared, shared_rows = _merge_groups(distinct, work_numbers(Corpus(distinct)).tolist())

        rows_by_reviewer: list[list[int]] = [[] for _ in reviewers]
        for owner, row in zip(owners, distinct_rows, strict=True):
            rows_by_reviewer[owner].append(shared_rows[row])
        arrays = [np.array(list(dict.fromkeys(rows)), np.int64) for rows in rows_by_reviewer]
        return cls(Corpus(shared), arrays, len(listed) - len(distinct))

    def is_topic(self) -> np.ndarray:
        """Mark the rows of `papers` that are topics."""
        return frame_of(self.papers)["id"].str.starts_with(TOPIC_PREFIX).to_numpy()

    def readable_by(self, text: Signal) -> list[np.ndarray]:
        """Each reviewer's papers that have a vector. The others would only dilute a score."""
        has_text = nonzero_rows(text.papers)
        return [papers[has_text[papers]] for papers in self.papers_by_reviewer]


def _topic_as_paper(topic: str) -> Paper:
    return Paper(TOPIC_PREFIX + topic_key(topic), topic, keywords=[topic])


def blend(
    submissions: Corpus, profiles: Profiles, encoder: Encoder | None, settings: BlendSettings
) -> Scorer:
    """Several weighted cosines, averaged over a reviewer's closest papers by 1 / rank."""
    past = profiles.papers
    text_weight = settings.words + (settings.semantic if encoder else 0)
    if not text_weight:
        raise PapertagError("the setting words must be above 0, unless an encoder reads the text")

    analyzer = Analyzer.fit(past, None, settings.language)

    def stems(papers: Corpus) -> KeyLists:
        return analyzer.paper_words(papers).paper_stems("title", "abstract", "title")

    signals = [Signal("topic", settings.words / text_weight, *_tfidf(submissions, past, stems))]
    if encoder and settings.semantic:
        weight = settings.semantic / text_weight
        signals += _encoder_signals(submissions, past, encoder, weight, settings)
    text_signals, is_topic = list(signals), profiles.is_topic()
    if settings.topics and is_topic.any():
        signals.append(_shared_topics(submissions, past, is_topic, settings.topics / text_weight))
    if settings.labels and _has_labels(past):
        vectors = _tfidf(submissions, past, _label_keys)
        signals.append(Signal("topic", settings.labels / text_weight, *vectors))
    if settings.citation and count_with_metadata(submissions, "references"):
        vectors = _tfidf(submissions, _without_shared_ids(past), _references, _references_and_self)
        # Even close papers share few of their references, and the first one says the most.
        signals.append(Signal("citation", settings.citation / text_weight, *vectors, True))

    papers_by_reviewer = profiles.readable_by(signals[0])
    rank_weights = 1 / np.arange(1, settings.papers + 1)
    scales = [1 / (rank_weights[: len(papers)].sum() or 1) for papers in papers_by_reviewer]
    by_text = Scorer(text_signals, papers_by_reviewer, rank_weights, np.array(scales))
    return replace(
        by_text, signals=signals, scales=by_text.scales * _topic_scales(by_text, is_topic)
    )


def _shared_topics(
    submissions: Corpus, past: Corpus, is_topic: np.ndarray, weight: float
) -> Signal:
    """1 for a reviewer's topic that the submission has too, however many others it has."""
    counts = _count_terms(submissions, past, _label_keys, _label_keys)
    topics = counts.papers.to_scipy().multiply(is_topic[:, None]).tocsr()
    return Signal("topic", weight, counts.submissions.to_scipy().sign(), topics)


def _topic_scales(scorer: Scorer, is_topic: np.ndarray) -> np.ndarray:
    """For each reviewer, 1, or if they have only topics, a factor that evens out their scores.

    A few words are less like a submission than a whole paper is, so such reviewers would rank last
    everywhere. The factor is found with past papers in the place of submissions.
    """
    profiles = scorer.papers_by_reviewer
    has_papers = np.array([not is_topic[rows].all() for rows in profiles])
    has_only_topics = np.array([len(rows) > 0 for rows in profiles]) & ~has_papers
    if not has_papers.any() or not has_only_topics.any():
        return np.ones(len(profiles))
    sample = np.flatnonzero(~is_topic & nonzero_rows(scorer.signals[0].papers))
    sample = sample[:: max(len(sample) // _CALIBRATION_PAPERS, 1)]
    signals = [signal._replace(submissions=signal.papers[sample]) for signal in scorer.signals]
    scores = replace(scorer, signals=signals).scores(threads=1)
    is_own = np.column_stack([np.isin(sample, rows) for rows in profiles])
    by_papers, by_topics = scores[has_papers & ~is_own], scores[:, has_only_topics]
    if not by_papers.size:
        return np.ones(len(profiles))
    high, low = (np.quantile(part, _CALIBRATION_QUANTILE) for part in (by_papers, by_topics))
    factor = np.clip(high / low, 1, _LARGEST_TOPIC_SCALE) if low > 0 else 1
    return np.where(has_only_topics, factor, 1)


def unipr(
    submissions: Corpus, profiles: Profiles, encoder: Encoder, settings: UniprSettings
) -> Scorer:
    """Zhang et al. (arXiv 2310.14483): the three best sums of the factors, divided by 3."""
    if not encoder.has_factors:
        log.warning("This encoder has one vector for all three factors, so they are the same.")
    past, unit = profiles.papers, encoder.usage.measure != "dot"
    signals = _encoder_signals(submissions, past, encoder, len(FACTORS), settings, unit)
    steps = []
    if settings.chain:
        survivors = max(len(past) // 100, settings.floor)
        if not survivors:
            raise PapertagError(
                f"the chain would keep none of {len(past)} papers: raise the setting floor"
            )
        steps = [
            ChainStep("semantic", max(len(past) // 50, 2 * settings.floor)),
            ChainStep("citation", survivors),
        ]
    papers_by_reviewer = profiles.readable_by(signals[0])
    scales = np.full(len(papers_by_reviewer), 1 / _UNIPR_PAPERS)
    return Scorer(signals, papers_by_reviewer, np.ones(_UNIPR_PAPERS), scales, steps)


def tpms(
    submissions: Corpus, profiles: Profiles, encoder: None, settings: AnalyzerSettings
) -> Scorer:
    """The tf-idf cosine of a submission and all of a reviewer's papers as one text."""
    analyzer = Analyzer.fit(profiles.papers, None, settings.language)

    def stems(papers: Corpus) -> KeyLists:
        return analyzer.paper_words(papers).paper_stems()

    counts = _count_terms(submissions, profiles.papers, stems, stems)
    submission_vectors = unit_rows(counts.submissions.multiply_columns(counts.idf)).to_scipy()
    paper_vectors = counts.papers.multiply_columns(counts.idf).to_scipy()
    signal = Signal("topic", 1, submission_vectors, paper_vectors)

    # That cosine is the sum of the products with each paper, over the length of the papers' sum.
    papers_by_reviewer = profiles.readable_by(signal)
    sizes = np.array([len(papers) for papers in papers_by_reviewer])
    authorship = sp.csr_array(
        (np.ones(sizes.sum()), np.concatenate(papers_by_reviewer), starts_of(sizes)),
        shape=(len(sizes), counts.papers.height),
    )
    texts = authorship @ paper_vectors
    lengths = np.sqrt(texts.multiply(texts).sum(axis=1))
    scales = 1 / np.where(sizes > 0, lengths, 1)
    return Scorer([signal], papers_by_reviewer, np.ones(max(sizes.max(), 1)), scales)


class Method(NamedTuple):
    build: Callable[[Corpus, Profiles, Any, Any], Scorer]
    settings: type[Settings]


METHODS = {
    "blend": Method(blend, BlendSettings),
    "unipr": Method(unipr, UniprSettings),
    "tpms": Method(tpms, AnalyzerSettings),
}


# Vectors


class _TermCounts(NamedTuple):
    submissions: Rows  # (submissions, terms)
    papers: Rows  # (past papers, terms)
    idf: np.ndarray  # among the past papers


def _count_terms(
    submissions: Corpus, past: Corpus, submission_keys: KeyFunction, past_keys: KeyFunction
) -> _TermCounts:
    counter = KeyCounter()
    for batch in past.batches():
        counter.add(past_keys(batch))
    for batch in submissions.batches():
        counter.add(submission_keys(batch))
    _, counts = counter.finish(1)
    past_counts = counts.slice_rows(0, len(past))
    submission_counts = counts.slice_rows(len(past), counts.height)
    return _TermCounts(submission_counts, past_counts, smooth_idf(past_counts, 0))


def _tfidf(
    submissions: Corpus, past: Corpus, keys: KeyFunction, past_keys: KeyFunction | None = None
) -> tuple[sp.csr_array, sp.csr_array]:
    """The unit tf-idf vectors of the submissions and of the past papers."""
    counts = _count_terms(submissions, past, keys, past_keys or keys)
    return (
        unit_vectors(counts.submissions, counts.idf).to_scipy(),
        unit_vectors(counts.papers, counts.idf).to_scipy(),
    )


def _encoder_signals(
    submissions: Corpus,
    past: Corpus,
    encoder: Encoder,
    weight: float,
    settings: _EncodingSettings,
    unit: bool = True,
) -> list[Signal]:
    """A signal for each factor that the encoder tells apart. Together they have `weight`."""

    def encode(papers: Corpus, factor: str, what: str) -> np.ndarray:
        return encode_in_batches(
            encoder.for_factor(factor),
            papers,
            settings.length,
            what=what,
            mixed_precision=settings.mixed_precision,
            unit=unit,
            dtype=np.float32,
            batch_size=_PAPERS_AT_ONCE,
        )

    factors = FACTORS if encoder.has_factors else FACTORS[:1]
    return [
        Signal(
            factor,
            weight / len(factors),
            encode(submissions, factor, "submissions"),
            encode(past, factor, "reviewers' papers"),
        )
        for factor in factors
    ]


def _has_labels(papers: Corpus) -> bool:
    return any(column.list.len().sum() for column in frame_of(papers)["labels", "keywords"])


def _label_keys(papers: Corpus) -> KeyLists:
    """Labels and authors' keywords together, in any letter case."""
    terms = pl.concat_list(pl.col("labels").fill_null([]), "keywords")
    terms_by_paper = frame_of(papers).select(terms).to_series().to_list()
    return hash_lists([list(map(topic_key, terms)) for terms in terms_by_paper])


def _references(papers: Corpus) -> KeyLists:
    return metadata_keys(papers, "references")


def _references_and_self(papers: Corpus) -> KeyLists:
    """With a paper among its own references, to cite it counts as to share a reference does."""
    return chain([_references(papers), work_keys(papers)])


def _without_shared_ids(works: Corpus) -> Corpus:
    """Blank the ids that several of these different works have: a reference to one names none."""
    unshared = pl.when(pl.col("id").is_unique()).then("id")
    return from_frame(frame_of(works).with_columns(unshared))


# Duplicate records


def _merge_groups(
    papers: Sequence[Paper], groups: Sequence[Hashable]
) -> tuple[list[Paper], list[int]]:
    """One record for each group, and for each paper the row of its group's record."""
    row_by_group: dict[Hashable, int] = {}
    merged: list[Paper] = []
    for paper, group in zip(papers, groups, strict=True):
        row = row_by_group.setdefault(group, len(merged))
        if row == len(merged):
            merged.append(paper)
        else:
            merged[row] = _merge_records(merged[row], paper)
    return merged, [row_by_group[group] for group in groups]


def _merge_records(first: Paper, second: Paper) -> Paper:
    """The record with the longer abstract, with its gaps filled from the other."""
    kept, other = first, second
    if len(second.abstract or "") > len(first.abstract or ""):
        kept, other = second, first
    gaps = [field.name for field in fields(Paper) if not getattr(kept, field.name)]
    return replace(kept, **{name: getattr(other, name) for name in gaps})
