"""The true ("gold") labels of papers, for training and for evaluation.

A record may carry headings of several thesauri, and keywords that are or are not a vocabulary's
terms. `gold_labels` decides which of them count, and `labels_on` turns those into a matrix.
"""

import logging
import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
import orjson
import polars as pl
import scipy.sparse as sp

from papertag.data import vocabulary as vocabularies
from papertag.data.corpus import Corpus, frame_of, from_frame, replace_lists, with_defaults
from papertag.data.labels import LabelResolver, bare_label
from papertag.data.vocabulary import Label, Vocabulary
from papertag.data.works import work_numbers
from papertag.errors import Option, PapertagError, format_count, format_examples

log = logging.getLogger(__name__)

_USE_KEYWORDS = Option("labels", "keywords")
# Keywords are a vocabulary's terms if this share of them is found, with 95% confidence.
_KEYWORD_SHARE = 0.6
_MOST_NAME_PARTS = 4  # between commas

_UNSPECIFIED = "unspecified"  # the code of headings that name no thesaurus
# A thesaurus that no id ties to the vocabulary needs this share of its headings found by name,
_HEADING_SHARE = 2 / 3
# and must come this near to the thesaurus of which the most are found.
_SHARE_OF_BEST = 0.9
_PLAIN_NUMBER = re.compile(r"(?:\(.*\))?\d+")
_FINAL_NUMBER = re.compile(r"\d[\dX-]*$")


def gold_labels(
    papers: Corpus, vocabulary: Vocabulary | None, *, keywords: bool | None = None
) -> tuple[Corpus, bool]:
    """The papers with the labels that are true for `vocabulary`, and whether keywords were taken.

    Headings of other thesauri are left out, and an unknown id gives way to its name.

    `keywords` says whether a paper with no labels takes its keywords instead. By default it does
    if they plainly are the vocabulary's terms, or if there is neither a vocabulary nor any label.
    Such a paper comes back without keywords, since as evidence they would give its labels away.

    A partly reviewed paper stays so, and `is_tagged` tells it from a complete one. No label that a
    paper rejects is among its labels.
    """
    frame = frame_of(papers)
    has_only_keywords = frame["labels"].is_null() & (frame["keywords"].list.len() > 0)
    if vocabulary is not None:
        frame = _with_vocabulary_headings(frame, LabelResolver(vocabulary))
    taken = None
    if keywords is not False and has_only_keywords.any():
        candidates = frame.select(pl.when(has_only_keywords).then("keywords")).to_series()
        has_complete_labels = frame["labels"].list.len().filter(is_tagged(papers)).sum()
        takes_all = keywords or (vocabulary is None and not has_complete_labels)
        taken = _keywords_as_labels(candidates, vocabulary, takes_all)
    if taken is not None:
        frame = _with_keywords_as_labels(frame, taken)
    if frame["partly_reviewed"].any() or frame["rejected"].list.len().sum():
        frame = _with_settled_reviews(frame, vocabulary)
    if frame is not frame_of(papers):
        papers = from_frame(frame)
    return papers, taken is not None


def has_labels(papers: Corpus) -> bool:
    """Whether any paper has a label."""
    return bool(frame_of(papers)["labels"].list.len().sum())


def is_tagged(papers: Corpus) -> np.ndarray:
    """Mark the papers whose labels are all known, even if there are none.

    A partly reviewed paper is not among them.
    """
    frame = frame_of(papers)
    return (frame["labels"].is_not_null() & ~frame["partly_reviewed"]).to_numpy()


def without_partial_reviews(papers: Corpus) -> Corpus:
    """The papers, with the partly reviewed ones not tagged, for what needs complete labels."""
    frame = frame_of(papers)
    if not frame["partly_reviewed"].any():
        return papers
    return from_frame(
        frame.with_columns(
            labels=pl.when("partly_reviewed").then(None).otherwise("labels"),
            rejected=pl.when("partly_reviewed").then([]).otherwise("rejected"),
            partly_reviewed=False,
        )
    )


def vocabulary_on(papers: Corpus, named_in: Corpus) -> Vocabulary:
    """The labels on `papers`, with the names that a reader found beside them in `named_in`."""
    names = names_from_readers(named_in)
    written = frame_of(papers)["labels"].explode().drop_nulls().unique(maintain_order=True)
    ids = dict.fromkeys(filter(None, map(bare_label, written)))
    return Vocabulary(Label(label_id, names.get(label_id, "")) for label_id in ids)


def names_from_readers(papers: Corpus) -> dict[str, str]:
    """The names that a reader found beside the papers' labels, by their `bare_label`."""
    extras = frame_of(papers)["extra"]
    names: dict[str, Any] = {}
    for extra in extras.filter(extras.str.contains("label_names")):
        names.update(_as_dict(orjson.loads(extra).get("label_names")))
    return {bare_label(label): str(name) for label, name in names.items() if name}


def labels_on(papers: Corpus, vocabulary: Vocabulary | None) -> tuple[Vocabulary, sp.csr_array]:
    """The vocabulary, given or else found on the papers, and a papers-by-labels matrix of ones.

    Labels outside the vocabulary are reported, and refused if they are the majority.
    """
    if vocabulary is None:
        vocabulary = vocabulary_on(papers, named_in=papers)
    resolver = LabelResolver(vocabulary)
    targets = resolver.matrix(frame_of(papers)["labels"])
    if missed := resolver.unknown.total():
        examples = format_examples(label for label, _ in resolver.unknown.most_common(4))
        finding = f"{missed:,} of {missed + targets.nnz:,} tags are not in the vocabulary"
        if missed > targets.nnz:
            ids = format_examples(label.id for label in vocabulary)
            raise PapertagError(
                f"{finding}: the papers have {examples}, and its ids are {ids}\n"
                "To learn from the vocabulary and not from labels, choose the method zeroshot"
            )
        log.warning("%s, and are left out: %s", finding, examples)
    return vocabulary, targets


def _with_settled_reviews(frame: pl.DataFrame, vocabulary: Vocabulary | None) -> pl.DataFrame:
    """The papers with one spelling for each label, and without the labels that they reject.

    A reviewer may reject by its id a label that a record of the same work gives by its name.
    """
    frame = with_defaults(frame)
    if vocabulary is not None:
        resolver, ids = LabelResolver(vocabulary), vocabularies.frame_of(vocabulary)["id"]
        written = pl.concat([frame["labels"], frame["rejected"]]).explode().drop_nulls().unique()
        matches = {label: resolver.matches(label) for label in written}
        id_by_spelling = {
            label: ids[found[0]] for label, found in matches.items() if len(found) == 1
        }
        as_ids = pl.element().replace(id_by_spelling).unique(maintain_order=True)
        frame = frame.with_columns(pl.col("labels", "rejected").list.eval(as_ids))
    contradicts = pl.col("labels").list.set_intersection("rejected").list.len() > 0
    remaining = pl.col("labels").list.set_difference("rejected")
    return frame.with_columns(labels=pl.when(contradicts).then(remaining).otherwise("labels"))


# Keywords as labels. A series of keywords has a list for each paper, or null if it takes no part.


def _keywords_as_labels(
    keywords: pl.Series, vocabulary: Vocabulary | None, takes_all: bool
) -> pl.Series | None:
    """The keywords that serve as labels, or None if none do. The user is told either way."""
    papers = format_count(keywords.count(), "paper")
    if vocabulary is not None:
        keywords = _with_rejoined_names(keywords, LabelResolver(vocabulary))
    if takes_all:
        log.info("Took the keywords of %s as labels, as %s does.", papers, _USE_KEYWORDS)
        return keywords
    if vocabulary is not None:
        return _vocabulary_terms(keywords, LabelResolver(vocabulary))
    log.info(
        "The keywords of %s are not taken as labels, since other papers have labels. "
        "To use keywords instead, add %s.",
        papers,
        _USE_KEYWORDS,
    )
    return None


def _with_keywords_as_labels(frame: pl.DataFrame, taken: pl.Series) -> pl.DataFrame:
    """The papers with these labels. No record of a work that got some keeps its keywords."""
    is_taken = taken.is_not_null().to_numpy()
    if frame["keywords"].list.len().filter(~is_taken).sum():
        works = work_numbers(from_frame(frame))
        is_taken = np.isin(works, works[is_taken])
    keywords = pl.when(pl.Series(is_taken)).then([]).otherwise("keywords")
    return frame.with_columns(labels=pl.coalesce("labels", taken), keywords=keywords)


def _with_rejoined_names(keywords: pl.Series, resolver: LabelResolver) -> pl.Series:
    """Join the parts of names such as "Carcinoma, Basal Cell", which some exports split."""
    names = vocabularies.frame_of(resolver.vocabulary)["name"]
    names_with_commas = names.filter(names.str.contains(", ", literal=True))
    first_parts = names_with_commas.str.to_uppercase().str.split(", ").list.first().unique()
    if first_parts.is_empty():
        return keywords
    keyword = pl.element().str.strip_chars_start("*").str.to_uppercase()
    rows = keywords.list.eval(keyword.is_in(first_parts.implode())).list.any().arg_true()
    is_label = cache(lambda text: bool(resolver.matches(text)))
    rejoined = [list(_rejoin(words, is_label)) for words in keywords.gather(rows).to_list()]
    return replace_lists(keywords, rows.to_list(), rejoined)


def _rejoin(keywords: list[str], is_label: Callable[[str], bool]) -> Iterator[str]:
    """One paper's keywords, with the longest runs joined that spell a label."""
    start = 0
    while start < len(keywords):
        size = 1
        for count in range(2, _MOST_NAME_PARTS + 1):
            parts = keywords[start : start + count]
            # Parts that are all labels themselves were listed one by one.
            if is_label(", ".join(parts)) and not all(map(is_label, parts)):
                size = len(parts)
        yield ", ".join(keywords[start : start + size])
        start += size


def _vocabulary_terms(keywords: pl.Series, resolver: LabelResolver) -> pl.Series | None:
    """Each paper's keywords that are labels, or None if on the whole they are free words."""
    mentions = keywords.explode().drop_nulls()
    matches = {word: resolver.matches(word) for word in mentions.unique(maintain_order=True)}
    known = pl.Series([word for word, found in matches.items() if found], dtype=pl.String)
    known_count = int(mentions.is_in(known.implode()).sum())
    share = f"{known_count:,} of {format_count(len(mentions), 'keyword')}"
    if _lowest_likely_share(known_count, len(mentions)) < _KEYWORD_SHARE:
        log.warning(
            "The keywords of %s are not taken as labels: with %s in the vocabulary, they are not "
            "plainly its terms. To take them all the same, add %s.",
            format_count(keywords.count(), "paper"),
            share,
            _USE_KEYWORDS,
        )
        return None

    ambiguous = [word for word, found in matches.items() if resolver.is_ambiguous(found)]
    if ambiguous:
        count = format_count(len(ambiguous), "keyword")
        log.warning("Left out %s that several labels share: %s", count, format_examples(ambiguous))
        known = known.filter(~known.is_in(ambiguous))
    terms = keywords.list.eval(pl.element().filter(pl.element().is_in(known.implode())))
    # A library mixes indexed papers with others, whose few lucky matches are not their subjects.
    is_indexed = 2 * terms.list.len() >= keywords.list.len()
    taken = pl.select(pl.when(is_indexed).then(terms)).to_series()
    log.info(
        "Found %s in the vocabulary, so they are the labels of %s, as with %s.",
        share,
        format_count(taken.count(), "paper"),
        _USE_KEYWORDS,
    )
    if others := keywords.count() - taken.count():
        log.info(
            "Counted %s with mostly other keywords as not tagged.", format_count(others, "paper")
        )
    return taken


def _lowest_likely_share(found: int, total: int) -> float:
    """The lower end of Wilson's 95% interval, which a few lucky matches cannot raise far."""
    z = 1.96
    spread = z * math.sqrt(found * (total - found) / total + z * z / 4)
    return (found + z * z / 2 - spread) / (total + z * z)


# Headings of several thesauri, as catalogues have them.


class _Record(NamedTuple):
    """A labelled paper, and what its reader noted in `extra` about its headings."""

    row: int
    labels: list[str]
    names: dict[str, str]  # by label
    thesauri: dict[str, list[str]]  # the labels, by the code of their thesaurus

    @classmethod
    def parse(cls, row: int, labels: list[str], extra: str) -> "_Record":
        """Notes of another shape than a reader's are passed over."""
        notes = orjson.loads(extra)
        names = _as_dict(notes.get("label_names"))
        names = {label: name for label, name in names.items() if isinstance(name, str)}
        thesauri = {}
        for code, headings in _as_dict(notes.get("thesauri")).items():
            if isinstance(headings, list):
                thesauri[code] = [heading for heading in headings if isinstance(heading, str)]
        # Labels that are not the record's headings any more were chosen or corrected by someone.
        if set().union(*thesauri.values()) != set(labels):
            thesauri = {}
        return cls(row, labels, names, thesauri)


class _HeadingMatcher:
    """Looks up headings in a vocabulary, each only once."""

    def __init__(self, resolver: LabelResolver) -> None:
        self.ids = vocabularies.frame_of(resolver.vocabulary)["id"]
        self._resolver = resolver
        self._matches: dict[str, list[int]] = {}

    def matches(self, text: str | None) -> list[int]:
        if text is None:
            return []
        if text not in self._matches:
            self._matches[text] = self._resolver.matches(text)
        return self._matches[text]

    def findable_spelling(self, label: str, name: str | None) -> str:
        """The label as it is, or its name if only that is found, and means one label."""
        if self.matches(label) or name is None:
            return label
        named = self.matches(name)
        return name if named and not self._resolver.is_ambiguous(named) else label

    def is_found_by_id(self, label: str, name: str | None) -> bool:
        """A plain number could be any file's, so its name must agree."""
        if name is None or name == label or not self.matches(label):
            return False
        return not _PLAIN_NUMBER.fullmatch(label) or self.matches(label) == self.matches(name)

    def id_prefix(self, position: int) -> str:
        """A label's id without its number, which the labels of one thesaurus have in common."""
        return _FINAL_NUMBER.sub("", self.ids[position])


def _with_vocabulary_headings(frame: pl.DataFrame, resolver: LabelResolver) -> pl.DataFrame:
    """Without the headings of other thesauri, and with names in place of unknown ids."""
    records = _records_to_review(frame, resolver)
    if not records:
        return frame
    matcher = _HeadingMatcher(resolver)
    foreign = _foreign_thesauri(records, matcher)
    labels = [_kept_labels(record, foreign, matcher) for record in records]
    if foreign:
        log.warning(
            "Left out the headings of other thesauri: %s. To choose one, add %s.",
            format_examples(sorted(foreign), 10),
            Option("labels", "CODE"),
        )
    if untagged := labels.count(None):
        log.warning(
            "Counted %s with no other headings as not tagged.", format_count(untagged, "paper")
        )
    rows = [record.row for record in records]
    return frame.with_columns(replace_lists(frame["labels"], rows, labels))


def _records_to_review(frame: pl.DataFrame, resolver: LabelResolver) -> list[_Record]:
    """The papers whose labels may change. The JSON of no other paper is parsed."""
    if frame["extra"].null_count() == frame.height:
        return []
    labelled = frame.select(pl.row_index("row"), "labels", "extra").drop_nulls()
    may_change = labelled["extra"].str.contains('"thesauri"', literal=True)
    has_names = labelled["extra"].str.contains('"label_names"', literal=True)
    if has_names.any():
        written = labelled["labels"].explode().drop_nulls().unique()
        unknown = [label for label in written.to_list() if not resolver.matches(label)]
        if unknown:
            has_unknown = labelled["labels"].list.eval(pl.element().is_in(unknown)).list.any()
            may_change |= has_names & has_unknown
    return [_Record.parse(*row) for row in labelled.filter(may_change).iter_rows()]


def _foreign_thesauri(records: list[_Record], matcher: _HeadingMatcher) -> set[str]:
    """The codes of the thesauri that are not the vocabulary's.

    Ids are the best evidence. Names are weaker, since thesauri have many of them in common.
    """
    # For each thesaurus, how often each pair of a label and its name occurs.
    uses: dict[str, Counter[tuple[str, str | None]]] = defaultdict(Counter)
    for record in records:
        for code, labels in record.thesauri.items():
            for label in labels:
                uses[code][label, record.names.get(label)] += 1

    identified: set[str] = set()  # the thesauri that ids tie to the vocabulary
    claimed_prefixes: set[str] = set()  # of their ids
    for code in uses.keys() - {_UNSPECIFIED}:
        positions = [
            matcher.matches(label)[0]
            for label, name in uses[code]
            if matcher.is_found_by_id(label, name)
        ]
        has_code_in_id = matcher.ids.str.contains(f"/{code}/", literal=True)
        positions += has_code_in_id.arg_true().head(1).to_list()
        if positions:
            identified.add(code)
            claimed_prefixes.update(map(matcher.id_prefix, positions))

    found_shares = {}
    for code in uses.keys() - identified:
        found = 0
        for (label, name), count in uses[code].items():
            matches = matcher.matches(label) or matcher.matches(name)
            if not matches:
                continue
            # A label whose id is of one thesaurus is only a namesake of another's heading.
            if code == _UNSPECIFIED or matcher.id_prefix(matches[0]) not in claimed_prefixes:
                found += count
        found_shares[code] = found / uses[code].total()
    best = max((share for code, share in found_shares.items() if code != _UNSPECIFIED), default=0)
    return {
        code
        for code, share in found_shares.items()
        if share < _HEADING_SHARE or (code != _UNSPECIFIED and share < _SHARE_OF_BEST * best)
    }


def _kept_labels(record: _Record, foreign: set[str], matcher: _HeadingMatcher) -> list[str] | None:
    """A record's labels without the foreign ones. None, for "not tagged", if all are foreign."""
    labels = record.labels
    if labels and foreign.intersection(record.thesauri):
        kept: set[str] = set()
        for code in record.thesauri.keys() - foreign:
            kept.update(record.thesauri[code])
        labels = [label for label in labels if label in kept]
        if not labels:
            return None
    spellings = (matcher.findable_spelling(label, record.names.get(label)) for label in labels)
    return list(dict.fromkeys(spellings))


def _as_dict(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
