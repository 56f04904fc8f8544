"""What tagging returns: ranked tags for a batch of papers, and the evidence for them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import overload

import numpy as np
import polars as pl
import scipy.sparse as sp

from papertag.data.frames import PREVIEW_ROWS, Tabular, html_table
from papertag.data.vocabulary import Vocabulary, display_names, frame_of, ids_and_names
from papertag.errors import PapertagError, check_share, format_count
from papertag.sparse.rows import Rows, gather

_PREVIEW_TAGS = 5  # that a notebook shows for a paper
_COLUMNS = (
    "paper_id",
    "rank",
    "tag_id",
    "tag_name",
    "score",
    "reason",
    "evidence",
    "expected_precision",
    "expected_recall",
)


@dataclass(frozen=True, slots=True)
class Evidence:
    """One reason for a tag.

    Args:
        source: The kind of evidence, such as "words" or "venue".
        weight: How far this source raised the tag's score, in log-odds.
        items: The words, names or titles that counted most.
        ids: The id of each item, where they are venues, authors, papers or labels.

    >>> print(Evidence("venue", 1.5, ["Thorax"], ["0040-6376"]))
    venue (+1.50): Thorax [0040-6376]
    """

    source: str
    weight: float
    items: Sequence[str]
    ids: Sequence[str] = ()

    def __str__(self) -> str:
        items = list(self.items)
        if len(self.ids) == len(items):
            items = [
                text if text_id in (text, "") else f"{text} [{text_id}]"
                for text, text_id in zip(items, self.ids, strict=True)
            ]
        return f"{self.source} ({self.weight:+.2f}): {'; '.join(items)}".removesuffix(": ")


@dataclass(frozen=True, slots=True)
class Tag:
    """A label that is suggested for a paper.

    Args:
        id: The label's id.
        name: The label's name. Where labels share a name, the parent or the id is added.
        score: From 0 to 1. It is a probability if the model is calibrated.
        evidence: The reasons for the tag, or None if they were not asked for.

    >>> Tag("D008175", "Lung Neoplasms", 0.93).name
    'Lung Neoplasms'
    """

    id: str
    name: str
    score: float
    evidence: Sequence[Evidence] | None = None


@dataclass(frozen=True, slots=True)
class TaggedPaper:
    """One paper's tags.

    Args:
        id: The paper's id.
        tags: Its tags, best first.
        reason: Why it has no tags, if it has none.
        likely_score: Tags that score less are left out of files that have no place for a score.
        expected_precision: The share of its tags that the model expects to be right. It is None
            if the paper has no tags, or if the model's scores are not probabilities.
        expected_recall: The share of its true labels that the model expects among its tags, or
            None if the model cannot tell.

    >>> paper = TaggedPaper("1", [Tag("a", "Algae", 0.9), Tag("b", "Bogs", 0.1)], likely_score=0.5)
    >>> [tag.name for tag in paper.likely_tags]
    ['Algae']
    """

    id: str
    tags: Sequence[Tag]
    reason: str | None = None
    likely_score: float = field(default=0.0, compare=False, repr=False)
    expected_precision: float | None = None
    expected_recall: float | None = None

    @property
    def likely_tags(self) -> list[Tag]:
        """The tags that are fit to be shown without their scores."""
        return [tag for tag in self.tags if tag.score >= self.likely_score]


class Suggestions(Tabular):
    """What `Model.tag` returns: a `TaggedPaper` for every input paper, in input order.

    Iterate over it, or index it with a position, a slice, positions or a mask.

    Args:
        ids: The papers' ids.
        tags: Papers by labels, with each paper's scores best first.
        vocabulary: The labels that the columns of `tags` stand for.
        reasons: Why a paper has no tags, by its position.
        likely_score: As in `TaggedPaper`.
        evidence: A list of `Evidence` for each entry of `tags`, in an array of objects.
        expected_labels: Each paper's expected number of true labels, or NaN where it is unknown.
            It is None if the scores are not probabilities.

    >>> labels = papertag.Vocabulary([papertag.Label("a", "Algae"), papertag.Label("f", "Ferns")])
    >>> model = papertag.train([], labels, method="zeroshot", encoder="none")
    >>> suggestions = model.tag(["Algae in ponds", "Ferns of Peru"])
    >>> for paper in suggestions.top(1):
    ...     print(paper.id, [tag.name for tag in paper.tags])
    0 ['Algae']
    1 ['Ferns']
    >>> suggestions[1:].top(1).to_polars().select("paper_id", "rank", "tag_name").rows()
    [('1', 1, 'Ferns')]
    >>> suggestions.to_sparse().shape, suggestions.paper_ids, suggestions.label_ids
    ((2, 2), ['0', '1'], ['a', 'f'])
    """

    def __init__(
        self,
        ids: Sequence[str],
        tags: Rows,
        vocabulary: Vocabulary,
        reasons: Mapping[int, str] | None = None,
        likely_score: float = 0.0,
        evidence: np.ndarray | None = None,
        expected_labels: np.ndarray | None = None,
    ) -> None:
        self._ids = ids
        self._tags = tags
        self._vocabulary = vocabulary
        self._reasons = reasons or {}
        self._likely_score = likely_score
        self._evidence = evidence
        self._expected_labels = expected_labels

    def __len__(self) -> int:
        return len(self._ids)

    def __iter__(self) -> Iterator[TaggedPaper]:
        return self._tagged_papers(0, len(self))

    @overload
    def __getitem__(self, rows: int) -> TaggedPaper: ...
    @overload
    def __getitem__(self, rows: slice | list[int] | np.ndarray) -> "Suggestions": ...
    def __getitem__(
        self, rows: int | slice | list[int] | np.ndarray
    ) -> "TaggedPaper | Suggestions":
        if isinstance(rows, int | np.integer):
            row = range(len(self))[rows]
            return next(self._tagged_papers(row, row + 1))
        return self._take(np.arange(len(self))[rows])

    def __repr__(self) -> str:
        return f"<Suggestions for {len(self):,} papers>"

    def _repr_html_(self) -> str:
        rows = []
        for paper in self[:PREVIEW_ROWS]:
            shown = [f"{tag.name} ({tag.score:.2f})" for tag in paper.tags[:_PREVIEW_TAGS]]
            if len(paper.tags) > _PREVIEW_TAGS:
                shown.append(f"and {len(paper.tags) - _PREVIEW_TAGS:,} more")
            rows.append((paper.id, shown or f"none: {paper.reason}"))
        caption = f"Suggestions for {format_count(len(self), 'paper')}"
        return html_table(caption, ["paper", "tags"], rows, len(self))

    @property
    def vocabulary(self) -> Vocabulary:
        """The labels that the tags were chosen from."""
        return self._vocabulary

    @property
    def paper_ids(self) -> list[str]:
        """The id of each paper, which names the rows of `to_sparse`."""
        return list(self._ids)

    @property
    def label_ids(self) -> list[str]:
        """The id of each label of the vocabulary, which names the columns of `to_sparse`."""
        return frame_of(self._vocabulary)["id"].to_list()

    @property
    def label_names(self) -> list[str]:
        """The name of each label in `label_ids`. No two are the same."""
        return display_names(self._vocabulary).to_list()

    @property
    def expected_precision(self) -> np.ndarray | None:
        """Each paper's mean score, or NaN if it has no tags. None if the model cannot tell."""
        if self._expected_labels is None:
            return None
        return self._expectations(0, len(self))[0]

    @property
    def expected_recall(self) -> np.ndarray | None:
        """Each paper's summed scores over its expected number of true labels, and at most 1.

        It is NaN for a paper of which the model cannot tell, and None if it can tell of none.
        """
        if self._expected_labels is None:
            return None
        return self._expectations(0, len(self))[1]

    def top(self, k: int) -> "Suggestions":
        """Each paper's best tags.

        Args:
            k: The most tags to keep for a paper.
        """
        if k < 0:
            raise PapertagError(f"the number of tags must be 0 or more, not {k}")
        return self._where(self._tags.ranks < k, "no tags were asked for", self._likely_score)

    def above(self, min_score: float) -> "Suggestions":
        """The tags that score well enough.

        Args:
            min_score: The lowest score to keep, from 0 to 1.
        """
        check_share(min_score, "the minimum score")
        keep = rounded(self._tags.values) >= min_score
        return self._where(keep, f"no tag scored {min_score:g} or more", likely_score=0.0)

    def to_sparse(self) -> sp.csr_array:
        """The scores as a matrix of `paper_ids` by `label_ids`."""
        arrays = (self._tags.values, self._tags.columns.view(np.int32), self._tags.starts)
        return sp.csr_array(arrays, shape=(len(self), len(self._vocabulary)), copy=True)

    def to_polars(self) -> pl.DataFrame:
        """A row for each tag, and one for each paper that has none, as in a table file of tags.

        The columns are paper_id, rank (from 1), tag_id, tag_name, score, reason, evidence, and the
        paper's expected_precision and expected_recall.
        """
        tags = self._tags
        precision, recall = self._expectations(0, len(self))
        evidence: list[str | None] = [None] * len(tags.columns)
        if self._evidence is not None:
            evidence = [" | ".join(map(str, reasons)) or None for reasons in self._evidence]
        tag_table = pl.DataFrame(
            {
                "row": tags.rows,
                "rank": pl.Series(tags.ranks + 1, dtype=pl.Int32),
                "tag_id": frame_of(self._vocabulary)["id"].gather(tags.columns),
                "tag_name": display_names(self._vocabulary).gather(tags.columns),
                "score": rounded(tags.values),
                "evidence": pl.Series(evidence, dtype=pl.String),
            }
        )
        paper_table = pl.DataFrame(
            {
                "row": np.arange(len(self)),
                "paper_id": pl.Series(self._ids, dtype=pl.String),
                "reason": pl.Series(map(self._reasons.get, range(len(self))), dtype=pl.String),
                "expected_precision": pl.Series(precision, nan_to_null=True),
                "expected_recall": pl.Series(recall, nan_to_null=True),
            }
        )
        table = paper_table.join(tag_table, on="row", how="left", maintain_order="left_right")
        return table.select(_COLUMNS)

    def _expectations(self, start: int, stop: int) -> np.ndarray:
        """The expected precision and recall of some papers, in two rows. NaN is unknown."""
        expectations = np.full((2, stop - start), np.nan)
        if self._expected_labels is None:
            return expectations
        offsets = self._tags.starts[start : stop + 1].astype(np.int64)
        counts = np.diff(offsets)
        scores = rounded(self._tags.values[offsets[0] : offsets[-1]])
        sums = np.bincount(np.repeat(np.arange(len(counts)), counts), scores, len(counts))
        expected_labels = self._expected_labels[start:stop]
        np.divide(sums, counts, out=expectations[0], where=counts > 0)
        np.divide(sums, expected_labels, out=expectations[1], where=expected_labels > 0)
        return rounded(np.minimum(expectations, 1))

    def _take(self, positions: np.ndarray) -> "Suggestions":
        rows = positions.tolist()
        ids = [self._ids[row] for row in rows]
        reasons = {new: self._reasons[old] for new, old in enumerate(rows) if old in self._reasons}
        evidence = None
        if self._evidence is not None:
            _, entries = gather(self._tags.starts, positions)
            evidence = self._evidence[entries]
        tags = self._tags.take(positions)
        expected = None if self._expected_labels is None else self._expected_labels[positions]
        return Suggestions(
            ids, tags, self._vocabulary, reasons, self._likely_score, evidence, expected
        )

    def _where(self, keep: np.ndarray, reason: str, likely_score: float) -> "Suggestions":
        """Only the tags marked in `keep`. `reason` is for the papers that lose all of theirs."""
        tags = self._tags.where(keep)
        untagged = np.flatnonzero(tags.lengths == 0).tolist()
        reasons = {**dict.fromkeys(untagged, reason), **self._reasons}
        evidence = None if self._evidence is None else self._evidence[keep]
        return Suggestions(
            self._ids,
            tags,
            self._vocabulary,
            reasons,
            likely_score,
            evidence,
            self._expected_labels,
        )

    def _tagged_papers(self, start: int, stop: int) -> Iterator[TaggedPaper]:
        offsets = self._tags.starts[start : stop + 1]
        entries = slice(offsets[0], offsets[-1])
        ids, names = ids_and_names(self._vocabulary)[:, self._tags.columns[entries]].tolist()
        scores = rounded(self._tags.values[entries]).tolist()
        if self._evidence is None:
            tags = map(Tag, ids, names, scores)
        else:
            tags = map(Tag, ids, names, scores, self._evidence[entries].tolist())
        expectations = self._expectations(start, stop).T
        known = np.where(np.isnan(expectations), np.array(None), expectations).tolist()
        for row, count in enumerate(np.diff(offsets).tolist(), start):
            paper_tags = [next(tags) for _ in range(count)]
            reason = self._reasons.get(row)
            precision, recall = known[row - start]
            yield TaggedPaper(
                self._ids[row], paper_tags, reason, self._likely_score, precision, recall
            )


# The functions below are for papertag's own code. As methods they would be public API.


def concat(batches: Sequence[Suggestions], vocabulary: Vocabulary) -> Suggestions:
    """The batches that one call of `Model.stream` gave, as one."""
    if len(batches) == 1:
        return batches[0]
    ids: list[str] = []
    reasons: dict[int, str] = {}
    for batch in batches:
        reasons.update({len(ids) + row: reason for row, reason in batch._reasons.items()})
        ids += batch._ids
    tags = Rows.stack(batch._tags for batch in batches)
    likely_score = batches[0]._likely_score if batches else 0.0
    evidence_parts = [batch._evidence for batch in batches if batch._evidence is not None]
    evidence = np.hstack(evidence_parts) if evidence_parts else None
    expected_parts = [part for batch in batches if (part := batch._expected_labels) is not None]
    expected_labels = np.hstack(expected_parts) if expected_parts else None
    return Suggestions(ids, tags, vocabulary, reasons, likely_score, evidence, expected_labels)


def rows_of(suggestions: Suggestions) -> Rows:
    """The scores, papers by labels, with each paper's best first."""
    return suggestions._tags


def rounded(scores: np.ndarray) -> np.ndarray:
    """Scores as users see them. Cut-offs apply to these: as a float32, 0.7 lies below 0.7."""
    return scores.astype(np.float64).round(6)
