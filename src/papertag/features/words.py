"""Texts as stems, pairs of stems and character n-grams. Each distinct word is worked on once."""

import re
import unicodedata
from functools import cache, cached_property
from itertools import chain

import numpy as np
import polars as pl
import Stemmer

from papertag.core.corpus import Corpus, frame_of
from papertag.core.rows import Rows, starts_of
from papertag.features.keys import KeyLists, KeyTable, count_rows, hash_strings, joined
from papertag.features.tokens import tokenise

LANGUAGES = ("english", *sorted(set(Stemmer.algorithms()) - {"english"}))
GRAM_COLUMNS = 2**18
_GRAM_LENGTH = 4
_ACCENTS = re.compile("[\u0300-\u036f]")

# Dropped so that "cancer of the lung" meets "lung cancer". "A" stays, for "vitamin A".
ENGLISH_FILLERS = "of the and in for with to on by"
FILLERS = f"{ENGLISH_FILLERS} der die das des dem den und von für im zur zum"


class Words:
    """The words of some texts, without fillers. Every `KeyLists` here has a list for each text."""

    def __init__(self, texts: pl.Series, language: str, fillers: str = FILLERS) -> None:
        self._tokens = tokens = tokenise(texts)
        kept = _table_of(fillers).find(tokens.words.keys) < 0
        self._positions = np.flatnonzero(kept)
        self.exact = tokens.words.where(kept)
        table = KeyTable()
        self._numbers = table.add(self.exact.keys)
        examples = np.empty(len(table), np.int64)
        examples[self._numbers] = self._positions
        spellings = tokens.spellings(examples)
        self._spellings = _unaccented(spellings)
        stems = _unaccented(Stemmer.Stemmer(language, 0).stemWords(spellings))
        self.stems = KeyLists(self.exact.starts, hash_strings(stems).take(self._numbers))

    @classmethod
    def of_papers(cls, papers: Corpus, language: str) -> "Words":
        """Two texts a paper: its title, then its abstract."""
        both = zip(
            *(frame_of(papers)[name].to_list() for name in ("title", "abstract")), strict=True
        )
        return cls(pl.Series(list(chain.from_iterable(both)), dtype=pl.String), language)

    @cached_property
    def pairs(self) -> KeyLists:
        """A key for every two stems that follow each other."""
        starts, keys = self.stems
        return KeyLists(starts, joined(keys, np.roll(keys, -1))).where(self.stems.room() > 1)

    def grams(self, texts: np.ndarray) -> Rows:
        """Counts of the character n-grams in these texts, hashed to `GRAM_COLUMNS`."""
        words = KeyLists(self.exact.starts, self._numbers).take(texts)
        starts, columns = self._grams_by_word.take(words.keys)
        return count_rows(starts[words.starts], columns, GRAM_COLUMNS)

    def grams_by_place(self) -> Rows:
        """The character n-grams of each word of `stems.keys`."""
        return count_rows(*self._grams_by_word, GRAM_COLUMNS).valued(1).take(self._numbers)

    def quote(self, firsts: np.ndarray, lengths: np.ndarray | int = 1) -> list[str]:
        """The text, in lower case, of runs of words that start at these places of `stems.keys`."""
        positions = self._positions
        return self._tokens.spellings(positions[firsts], positions[firsts + lengths - 1])

    @cached_property
    def _grams_by_word(self) -> KeyLists:
        padded = [f" {word} " for word in self._spellings]
        codes = np.frombuffer("".join(padded).encode("utf-32-le"), "<u4")
        starts = starts_of(np.fromiter(map(len, padded), np.int64))
        keys = np.zeros(len(codes), np.uint64)
        for shift in range(_GRAM_LENGTH):
            keys = joined(keys, np.roll(codes, -shift))
        grams = KeyLists(starts, (keys % GRAM_COLUMNS).astype(np.int32))
        return grams.where(grams.room() >= _GRAM_LENGTH)


@cache
def _table_of(words: str) -> KeyTable:
    return KeyTable(hash_strings(words.split()))


def _unaccented(words: list[str]) -> list[str]:
    return [w if w.isascii() else _ACCENTS.sub("", unicodedata.normalize("NFD", w)) for w in words]
