"""From papers to what the sources of evidence read: words, mentions and count matrices."""

from collections.abc import Callable
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import compress
from typing import Annotated, NamedTuple, Self

import numpy as np

from papertag import progress
from papertag.data.corpus import METADATA, Corpus, entities, frame_of, metadata_ids
from papertag.data.identifiers import Entity
from papertag.data.vocabulary import Vocabulary
from papertag.runtime import thread_map
from papertag.sparse.keys import KeyCounter, KeyLists, KeyTable, count_rows
from papertag.sparse.rows import Rows, RowsBuilder, starts_of
from papertag.storage.state import Keys, Stored
from papertag.tagging.base import TrainingOptions
from papertag.text.analyzer import GRAM_COLUMNS, Analyzer, PaperWords
from papertag.text.bags import item_keys, metadata_keys, work_keys
from papertag.text.names import Mentions, NameIndex
from papertag.text.weighting import Tfidf

_TEXT_FIELDS = ("title", "abstract", "keywords")  # the body is analyzed apart
_TITLE_TWICE = ("title", *_TEXT_FIELDS)
_MIN_PAPERS_PER_PAIR = 3
_PAPERS_FOR_PAIRS = 200_000  # beyond these, a table of all pairs of stems would take gigabytes
_KEYED = ("stems", "pairs", *METADATA)  # the matrices whose columns come from the training papers
_PHRASE_MATRICES = ("title_phrases", "phrases", "body_phrases")


@dataclass(frozen=True)
class CountMatrices(Stored):
    """Papers as counts. A phrase is a label's name, as `NameIndex` numbers it."""

    stems: Annotated[Rows, "papers", "stems"]  # the title counts twice
    pairs: Annotated[Rows, "papers", "pairs"]  # of adjacent stems
    venue: Annotated[Rows, "papers", "venue"]
    authors: Annotated[Rows, "papers", "authors"]
    references: Annotated[Rows, "papers", "works"]
    works: Annotated[Rows, "papers", "works"]  # the paper itself
    title_grams: Annotated[Rows, "papers", "grams"]
    title_phrases: Annotated[Rows, "papers", "phrases"]
    phrases: Annotated[Rows, "papers", "phrases"]
    body_phrases: Annotated[Rows, "papers", "phrases"]

    def take(self, papers: np.ndarray) -> Self:
        return self._map(lambda matrix: matrix.take(papers))

    def slice_rows(self, first: int, last: int) -> Self:
        return self._map(lambda matrix: matrix.slice_rows(first, last))

    def remap(self, old: NameIndex, new: NameIndex) -> Self:
        """The counts for the names of a new release. A phrase that `old` lacks has none."""
        table, matrices = KeyTable(new.phrase_keys), dict(vars(self))
        for name in _PHRASE_MATRICES:
            matrices[name] = table.counts(_as_key_lists(matrices[name], old.phrase_keys))
        return type(self)(**matrices)

    def _map(self, change: Callable[[Rows], Rows]) -> Self:
        return type(self)(*(change(getattr(self, field.name)) for field in fields(self)))


class KnownItems(NamedTuple):
    """The venues, authors or references of a batch that training met, one entry for each."""

    papers: np.ndarray  # the row of the paper that has it
    columns: np.ndarray  # its column in the count matrix
    entities: list[Entity]


class AnalyzedText(NamedTuple):
    """Some fields of a batch of papers as words, and the names of labels among them."""

    words: PaperWords
    mentions: Mentions

    @property
    def mention_papers(self) -> np.ndarray:
        """The paper of each mention."""
        return self.words.paper_of(self.mentions.texts)

    def is_in(self, field: str) -> np.ndarray:
        """Mark the mentions in this field."""
        return self.words.is_field(self.mentions.texts, field)

    def phrase_counts(self, names: NameIndex, counted: np.ndarray | bool = True) -> Rows:
        """How often each paper has each phrase, among the `counted` mentions."""
        starts = np.searchsorted(self.mention_papers, np.arange(self.words.paper_count + 1))
        phrases = np.where(counted, self.mentions.phrases, np.int32(-1))
        return count_rows(starts, phrases, len(names.phrase_keys))


@dataclass(frozen=True)
class NameMatcher(Stored):
    """An analyzer, with the index of the vocabulary's names as that analyzer reads them."""

    analyzer: Analyzer
    names: NameIndex

    @classmethod
    def of(cls, vocabulary: Vocabulary, analyzer: Analyzer) -> Self:
        return cls(analyzer, NameIndex.of(vocabulary, analyzer))

    def analyze(self, papers: Corpus) -> tuple[AnalyzedText, AnalyzedText | None]:
        """The short texts of a batch, and its bodies if it has any."""

        def analyzed(text_fields: tuple[str, ...]) -> AnalyzedText:
            words = self.analyzer.paper_words(papers, text_fields)
            return AnalyzedText(words, self.names.mentions(words))

        has_bodies = frame_of(papers)["body"].null_count() < len(papers)
        return analyzed(_TEXT_FIELDS), analyzed(("body",)) if has_bodies else None


class AnalyzedBatch(NamedTuple):
    """A batch of papers, ready for the sources of evidence."""

    papers: Corpus
    text: AnalyzedText  # the title, the abstract and the keywords
    body: AnalyzedText | None  # None if no paper has one
    counts: CountMatrices
    vectorizer: "Vectorizer"

    def known_items(self, kind: str) -> KnownItems:
        """The batch's metadata of one kind, for naming it in a reason."""
        if kind == "references":
            by_paper = [[Entity(work) for work in row] for row in metadata_ids(self.papers, kind)]
        else:
            by_paper = [[Entity(**given) for given in row] for row in entities(self.papers, kind)]
        found = [entity for row in by_paper for entity in row]
        papers = np.arange(len(by_paper)).repeat([len(row) for row in by_paper])
        keys = item_keys([entity.id or "" for entity in found], kind)
        columns = self.vectorizer.key_tables[kind].find(keys)
        is_known = columns >= 0
        return KnownItems(papers[is_known], columns[is_known], list(compress(found, is_known)))


@dataclass(frozen=True)
class Vectorizer(Stored):
    """The matcher, and the key that each column of the count matrices stands for."""

    matcher: NameMatcher
    stems: Annotated[Keys, "stems"]
    pairs: Annotated[Keys, "pairs"]
    venue: Annotated[Keys, "venue"]
    authors: Annotated[Keys, "authors"]
    references: Annotated[Keys, "works"]

    @classmethod
    def fit(
        cls,
        papers: Corpus,
        matcher: NameMatcher,
        options: TrainingOptions,
        threads: int,
        earlier: tuple["Vectorizer", CountMatrices] | None = None,
    ) -> tuple[Self, CountMatrices]:
        """Give a column to everything that the papers hold. Also returns their counts.

        `earlier` has the counts of further papers, with the same `matcher`. Their rows come first.
        """
        names = matcher.names

        def analyze(batch: Corpus) -> tuple[dict[str, KeyLists], dict[str, Rows]]:
            text, body = matcher.analyze(batch)
            return _key_lists(batch, text.words, options), _fixed_counts(text, body, names)

        counters = {name: KeyCounter() for name in _KEYED}
        if len(papers) > _PAPERS_FOR_PAIRS:
            counters["pairs"] = KeyCounter(only=_common_pairs(papers, matcher.analyzer, threads))
        builders = {name: RowsBuilder() for name in ("title_grams", *_PHRASE_MATRICES)}
        for name, builder in builders.items():
            width = GRAM_COLUMNS if name == "title_grams" else len(names.phrase_keys)
            builder.add(getattr(earlier[1], name) if earlier else Rows.empty(0, width))
        work_lists = [_work_keys(papers, options)]
        if earlier:
            vectorizer, earlier_counts = earlier
            for name, counter in counters.items():
                counter.add(_as_key_lists(getattr(earlier_counts, name), getattr(vectorizer, name)))
            work_lists.insert(0, _as_key_lists(earlier_counts.works, vectorizer.references))

        with progress.task("Reading words and names", len(papers)) as advance:
            for key_lists, fixed_counts in thread_map(analyze, papers.batches(), threads):
                for name, counter in counters.items():
                    counter.add(key_lists[name])
                for name, builder in builders.items():
                    builder.add(fixed_counts[name])
                advance(fixed_counts["phrases"].height)

        # The papers' own ids share the columns of the references, so they are counted below them.
        for works in work_lists:
            counters["references"].add(works)
        keys, counts = {}, {name: builder.rows() for name, builder in builders.items()}
        for name, counter in counters.items():
            min_papers = _MIN_PAPERS_PER_PAIR if name == "pairs" else 1
            keys[name], counts[name] = counter.finish(min_papers)
        total = counts["phrases"].height
        counts["works"] = counts["references"].slice_rows(total, 2 * total)
        counts["references"] = counts["references"].slice_rows(0, total)
        return cls(matcher, **keys), CountMatrices(**counts)

    def analyze(self, papers: Corpus, options: TrainingOptions) -> AnalyzedBatch:
        """Analyze one batch. Keys that training did not meet are left out of its counts."""
        text, body = self.matcher.analyze(papers)
        counts = _fixed_counts(text, body, self.names)
        for name, key_lists in _key_lists(papers, text.words, options).items():
            counts[name] = self.key_tables[name].counts(key_lists)
        counts["works"] = self.key_tables["references"].counts(_work_keys(papers, options))
        return AnalyzedBatch(papers, text, body, CountMatrices(**counts), self)

    @property
    def names(self) -> NameIndex:
        return self.matcher.names

    @cached_property
    def key_tables(self) -> dict[str, KeyTable]:
        """The table from keys to columns, by the name of the count matrix."""
        return {name: KeyTable(getattr(self, name)) for name in _KEYED}


def years(papers: Corpus) -> np.ndarray:
    """Each paper's year, or NaN."""
    return frame_of(papers)["year"].to_numpy().astype(np.float32)


def _common_pairs(papers: Corpus, analyzer: Analyzer, threads: int) -> np.ndarray:
    """The keys of the pairs of stems that recur in an evenly spaced sample."""

    def pairs_of(batch: Corpus) -> KeyLists:
        words = analyzer.paper_words(batch, _TEXT_FIELDS)
        return words.by_paper(words.pairs)

    sample = papers[np.arange(_PAPERS_FOR_PAIRS) * len(papers) // _PAPERS_FOR_PAIRS]
    with progress.task("Choosing pairs of words"):
        tfidf, _ = Tfidf.fit(thread_map(pairs_of, sample.batches(), threads), _MIN_PAPERS_PER_PAIR)
    return tfidf.keys


def _key_lists(papers: Corpus, words: PaperWords, options: TrainingOptions) -> dict[str, KeyLists]:
    """Each paper's keys for the `_KEYED` matrices. Metadata that is not in use has none."""
    key_lists = {
        "stems": words.by_paper(words.stems, *_TITLE_TWICE),
        "pairs": words.by_paper(words.pairs, *_TITLE_TWICE),
    }
    for kind in METADATA:
        is_used = kind in options.use
        key_lists[kind] = metadata_keys(papers, kind) if is_used else KeyLists.empty(len(papers))
    return key_lists


def _work_keys(papers: Corpus, options: TrainingOptions) -> KeyLists:
    return work_keys(papers) if "references" in options.use else KeyLists.empty(len(papers))


def _as_key_lists(counts: Rows, keys: np.ndarray) -> KeyLists:
    """The lists that `counts` would be made from, given the key of each column."""
    repeats = counts.values.astype(np.int64)
    return KeyLists(starts_of(repeats)[counts.starts], keys[counts.columns].repeat(repeats))


def _fixed_counts(
    text: AnalyzedText, body: AnalyzedText | None, names: NameIndex
) -> dict[str, Rows]:
    """The count matrices whose columns do not depend on the training papers."""
    phrases = text.phrase_counts(names)
    return {
        "title_grams": text.words.grams(text.words.texts_of("title")),
        "title_phrases": text.phrase_counts(names, text.is_in("title")),
        "phrases": phrases,
        "body_phrases": body.phrase_counts(names) if body else Rows.empty(*phrases.shape),
    }
