"""Made-up papers with the frequencies of real ones. For time and memory, never for accuracy.

Words, labels, authors and citations follow power laws. A paper belongs to an area, which shapes
its labels, venue, authors and references, and each label has a name and some words of its own.
"""

from pathlib import Path

import numpy as np
import polars as pl

LABELS, WORDS_A_PAPER, _TITLE = 36_000, 150, 11
_AREAS, _VENUES, _LEXICON, _PHRASES = 200, 300, 2_000_000, 300_000
_MEAN = {"labels": 8, "authors": 5, "references": 25}
_BATCH = 20_000
_COMMONEST = ["the", "of", "and", "in", "to", "a", "with", "for", "was", "by", "on", "that", "is"]


class Literature:
    """`size` papers. The numbers of authors and cited works grow with it."""

    def __init__(self, size: int, seed: int = 0) -> None:
        self.size, self.random = size, np.random.default_rng(seed)
        self.lexicon = self._lexicon()
        # The text is drawn in units of up to three words, so that pairs of words recur.
        self.phrases = self._units(_PHRASES, [0, 0.7, 0.3], shift=20)
        self.names = self._units(LABELS, [0.15, 0.6, 0.25], shift=3000)
        self.own_words = self._zipf(_LEXICON, (LABELS, 200), 1.8, shift=1000) + 100

    def write(self, papers: Path, vocabulary: Path) -> None:
        self._vocabulary().write_csv(vocabulary, separator="\t")
        with papers.open("wb") as file:
            for first in range(0, self.size, _BATCH):
                self._papers(np.arange(first, min(first + _BATCH, self.size))).write_ndjson(file)

    def _zipf(self, count: int, shape: object, power: float, shift: float) -> np.ndarray:
        """Ranks below `count`, with chances that fall as (rank + shift) ** -power."""
        low, high = shift ** (1 - power), (count + shift) ** (1 - power)
        drawn = self.random.uniform(min(low, high), max(low, high), shape) ** (1 / (1 - power))
        return np.clip(drawn - shift, 0, count - 1).astype(np.int64)

    def _lexicon(self) -> pl.Series:
        count = _LEXICON + 100
        syllables = pl.Series([c + v for c in "bcdfghlmnprstv" for v in "aeiou"])
        parts = [syllables.gather(self.random.integers(70, size=count)) for _ in range(5)]
        lengths = 3 + np.log10(np.arange(count) + 1) + self.random.integers(3, size=count)
        words = pl.select(pl.concat_str(parts).str.head(pl.Series(lengths).cast(int))).to_series()
        return pl.concat([pl.Series(_COMMONEST), words])

    def _units(self, count: int, length_shares: list[float], shift: float) -> np.ndarray:
        """A row of words for each, filled up with -1."""
        lengths = self.random.choice([1, 2, 3], count, p=length_shares)
        words = self._zipf(_LEXICON, (count, 3), 1.5, shift) + len(_COMMONEST)
        return np.where(np.arange(3) < lengths[:, None], words, -1)

    def _vocabulary(self) -> pl.DataFrame:
        """Label n lies in area n mod `_AREAS`, below a more frequent label of that area."""
        labels = np.arange(LABELS)
        parents = labels // _AREAS // 6 * _AREAS + labels % _AREAS
        names = self._lists(
            *np.nonzero(self.names >= 0)[:1], self.lexicon[self.names[self.names >= 0]]
        )
        return pl.DataFrame(
            {"id": labels, "name": names.list.join(" "), "parents": parents}
        ).with_columns(pl.when(pl.col("id") >= _AREAS).then("parents"))

    def _papers(self, numbers: np.ndarray) -> pl.DataFrame:
        areas = numbers % _AREAS
        labels, owners = self._items("labels", areas, LABELS, 1.05, 0.6)
        labels = np.where(
            self.random.random(len(labels)) < 0.3, self._zipf(LABELS, len(labels), 1.2, 2), labels
        )
        authors, writers = self._items("authors", areas, 2 * self.size, 0.7, 5)
        works, citers = self._items("references", areas, 10 * self.size, 0.8, 5)
        venues = np.where(
            self.random.random(len(areas)) < 0.5, areas, self._zipf(_VENUES, len(areas), 0.9, 2)
        )
        text = self._text(labels, np.searchsorted(owners, np.arange(len(numbers) + 1)))
        return pl.DataFrame(
            {
                "id": _ids(numbers),
                "title": text.list.head(_TITLE).list.join(" "),
                "abstract": text.list.slice(_TITLE, WORDS_A_PAPER - _TITLE).list.join(" "),
                "year": 1981 + (40 * np.sqrt(numbers / self.size)).astype(int),
                "venue": _ids(venues),
                "authors": self._lists(writers, _ids(authors)),
                "references": self._lists(citers, _ids(works)),  # the lowest are the papers
                "labels": self._lists(owners, pl.Series(labels).cast(str)).list.unique(
                    maintain_order=True
                ),
            }
        )

    def _items(
        self, kind: str, areas: np.ndarray, count: int, power: float, shift: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Items, of which four in five are of their paper's area, and the paper of each."""
        counts = 1 + self.random.negative_binomial(4, 4 / (3 + _MEAN[kind]), len(areas))
        owners = np.repeat(np.arange(len(areas)), counts)
        strays = self.random.integers(_AREAS, size=len(owners))
        own = np.where(self.random.random(len(owners)) < 0.8, areas[owners], strays)
        return self._zipf(max(count // _AREAS, 1), len(owners), power, shift) * _AREAS + own, owners

    def _text(self, labels: np.ndarray, starts: np.ndarray) -> pl.Series:
        shape = (len(starts) - 1, WORDS_A_PAPER)
        topic = labels[self.random.integers(starts[:-1, None], starts[1:, None], shape)]
        kind = self.random.choice(4, shape, p=[0.55, 0.22, 0.2, 0.03])
        units = np.full((*shape, 3), -1)
        units[..., 0] = self._zipf(_LEXICON, shape, 1.4, 3)
        units[kind == 1] = self.phrases[self._zipf(_PHRASES, np.sum(kind == 1), 1.05, 5)]
        own = self._zipf(200, np.sum(kind == 2), 1.1, 1)
        units[kind == 2, 0] = self.own_words[topic[kind == 2], own]
        units[kind == 3] = self.names[topic[kind == 3]]
        return self._lists(np.nonzero(units >= 0)[0], self.lexicon.gather(units[units >= 0]))

    @staticmethod
    def _lists(owners: np.ndarray, items: pl.Series) -> pl.Series:
        frame = pl.DataFrame({"owner": owners, "item": items}).set_sorted("owner")
        return frame.group_by("owner", maintain_order=True).agg("item")["item"]


def _ids(numbers: np.ndarray) -> pl.Series:
    """Ten digits, as in MAPLE."""
    return pl.Series(numbers + 2_000_000_000).cast(str)
