"""The words of a paper that answer a question best, in their sentence.

A model that learnt from SQuAD 2.0 often declines a whole abstract, and yet finds the answer when it
sees one sentence of it. A lone sentence, in turn, may seem to answer only because its context is
missing. So a paper is read in both ways, and each gives half of a sentence's score.
"""

import math
import unicodedata
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from papertag.data.corpus import Paper
from papertag.search.fit import content_stems
from papertag.search.sentences import sentence_around, sentence_spans
from papertag.text.analyzer import Analyzer
from papertag.text.languages import ENGLISH

if TYPE_CHECKING:
    from papertag.qa.extractive import Extractor, ScoredQuote

MAX_READ_LENGTH = 10_000  # characters of a title, and of an abstract
_KEY_SENTENCES = 3  # of a paper, which are also read alone


class PaperQuote(NamedTuple):
    text: str
    score: float
    sentence: str
    start: int  # of the text in the sentence


class _Span(NamedTuple):
    """Some characters of a passage, with a score."""

    start: int
    end: int
    score: float


class _KeySentence(NamedTuple):
    start: int
    end: int
    word_share: float  # of the question's words


class _Passage(NamedTuple):
    """A paper as the model reads it. The title comes first, as it often states the finding."""

    title: str
    abstract: str

    @property
    def text(self) -> str:
        if not self.title:
            return self.abstract
        separator = " " if self.title.endswith((".", "?", "!")) else ". "
        return self.title + separator + self.abstract

    @property
    def abstract_start(self) -> int:
        return len(self.text) - len(self.abstract)

    def sentences(self) -> list[tuple[int, int]]:
        """The start and the end of each in `text`."""
        offset = self.abstract_start
        spans = [(offset + start, offset + end) for start, end in sentence_spans(self.abstract)]
        return [(0, len(self.title)), *spans]


def quote_papers(
    extractor: "Extractor", question: str, papers: Sequence[Paper]
) -> list[PaperQuote | None]:
    """Each paper's best quote, or None if it has no word to quote."""
    passages = list(map(_passage_of, papers))
    key_sentences = [_key_sentences(question, passage) for passage in passages]
    texts = []
    for passage, sentences in zip(passages, key_sentences, strict=True):
        texts += [passage.text, *(passage.text[start:end] for start, end, _ in sentences)]
    readings = iter(extractor.best_quotes([(question, text) for text in texts]))
    quotes = []
    for passage, sentences in zip(passages, key_sentences, strict=True):
        whole = next(readings)
        alone = {sentence: next(readings) for sentence in sentences}
        quotes.append(_in_sentence(_best_span(whole, alone), passage) if whole else None)
    return quotes


def _passage_of(paper: Paper) -> _Passage:
    return _Passage((paper.title or "")[:MAX_READ_LENGTH], (paper.abstract or "")[:MAX_READ_LENGTH])


def _key_sentences(question: str, passage: _Passage) -> list[_KeySentence]:
    """The sentences with the most of the question's words."""
    spans, text = passage.sentences(), passage.text
    texts = [question, *(text[start:end] for start, end in spans)]
    asked, *stems_by_sentence = (stems for [stems] in content_stems(texts, Analyzer.of(ENGLISH)))
    sentences = []
    for (start, end), stems in zip(spans, stems_by_sentence, strict=True):
        if shared := len(np.intersect1d(asked, stems)):
            sentences.append(_KeySentence(start, end, shared / len(asked)))
    return sorted(sentences, key=lambda sentence: -sentence.word_share)[:_KEY_SENTENCES]


def _best_span(whole: "ScoredQuote", alone: dict[_KeySentence, "ScoredQuote | None"]) -> _Span:
    """Choose among the quote from the whole passage and those from its key sentences."""
    start = whole.quote.start
    from_whole = _Span(start, start + len(whole.quote.text), whole.score / 2)
    spans = [from_whole]
    for sentence, scored in alone.items():
        if scored is None:
            continue
        # A sentence that lacks words of the question may answer another question.
        score = scored.score * math.sqrt(sentence.word_share) / 2
        start = sentence.start + scored.quote.start
        span = _Span(start, start + len(scored.quote.text), score)
        if sentence.start <= from_whole.start < sentence.end:
            surer = from_whole if whole.score >= scored.score else span
            span = surer._replace(score=from_whole.score + score)
        spans.append(span)
    return max(spans, key=lambda span: span.score)


def _in_sentence(span: _Span, passage: _Passage) -> PaperQuote | None:
    """The span as whole words, with the title or the sentence around it. None if it has no word."""
    start, end = span.start, span.end
    if start < len(passage.title):
        sentence = passage.title
    else:
        start, end = max(start - passage.abstract_start, 0), max(end - passage.abstract_start, 0)
        first, last = sentence_around(passage.abstract, start, end)
        sentence, start, end = passage.abstract[first:last], start - first, end - first
    end = min(end, len(sentence))  # a quote that runs on from the title ends with it
    if not any(character.isalnum() for character in sentence[start:end]):
        return None
    # The model quotes word pieces, and "FGF" is not what a paper on FGF21 says.
    while _is_inside_word(sentence, start):
        start -= 1
    while _is_inside_word(sentence, end):
        end += 1
    return PaperQuote(sentence[start:end], round(span.score, 4), sentence, start)


def _is_inside_word(text: str, position: int) -> bool:
    """Only digits and letters with a case count, as other scripts may not put spaces at all."""
    if not 0 < position < len(text):
        return False
    neighbours = text[position - 1 : position + 1]
    return all(unicodedata.category(character) in ("Ll", "Lu", "Nd") for character in neighbours)
