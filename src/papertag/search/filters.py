"""Which papers may be hits, by year, venue and tag; and the tags that an index keeps for this."""

import logging
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, repeat
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np
import polars as pl

from papertag.data import vocabulary as vocabularies
from papertag.data.corpus import Corpus, frame_of
from papertag.data.gold import names_from_readers
from papertag.data.identifiers import venue_key
from papertag.data.labels import LabelResolver, bare_label
from papertag.data.suggestions import TaggedPaper
from papertag.data.vocabulary import Label, Vocabulary
from papertag.errors import PapertagError, format_count, format_examples
from papertag.search.papers import WRITTEN_ID, Change
from papertag.storage.state import Sizes, State, array

log = logging.getLogger(__name__)

Years = tuple[int | None, int | None]  # the first and the last; None leaves an end open

_TAG_SCHEMA = pl.Schema({"id": pl.String(), "tags": pl.List(pl.String)})
_YEAR_LIMIT = 2**31  # a bound beyond this might not fit a float


@dataclass(frozen=True)
class IndexedTags:
    """The tags that a tagger gave the papers. Their labels and keywords count as tags too."""

    given: pl.DataFrame = field(default_factory=lambda: pl.DataFrame(schema=_TAG_SCHEMA))
    names: dict[str, str] = field(default_factory=dict)  # by the id of a label

    def with_added(
        self,
        papers: Corpus,
        records: Corpus,
        change: Change,
        tagged: Iterable[TaggedPaper],
        vocabulary: Vocabulary | None,
    ) -> "IndexedTags":
        """The tags after adding `records` has made `change`, and left the index with `papers`.

        A paper's latest tags replace those that it was given before, but not its labels.
        """
        names = self.names | names_from_readers(records)
        paper_ids, tag_ids = [], []
        for paper in tagged:
            # The index keeps no scores. Other tools' tags have no cut-off, and may score below 0.
            kept = paper.likely_tags if paper.likely_score else paper.tags
            paper_ids.append(paper.id)
            tag_ids.append([tag.id for tag in kept])
            names.update((bare_label(tag.id), tag.name) for tag in paper.tags if tag.name != tag.id)

        paper_ids = _ids_in_index(paper_ids, papers, change.index_ids)
        earlier = self.given.with_columns(pl.col("id").replace(change.renamed))
        given = pl.concat([earlier, pl.DataFrame([paper_ids, tag_ids], _TAG_SCHEMA, orient="col")])
        given = _of_indexed_papers(given, papers).unique("id", keep="last", maintain_order=True)
        if vocabulary is not None:
            used = IndexedTags(given).pairs(papers)["tag"].unique(maintain_order=True)
            names |= _names_from_vocabulary(used, vocabulary)
        return IndexedTags(given, names)

    def pairs(self, papers: Corpus) -> pl.DataFrame:
        """A table with a `row` and a `tag` for each label, keyword and given tag of each paper."""
        frame = frame_of(papers)["id", "labels", "keywords"].with_row_index("row")
        kinds = [
            frame.select("row", tag="labels"),
            frame.select("row", tag="keywords"),
            frame.join(self.given, "id").select("row", tag="tags"),
        ]
        return pl.concat(kinds).explode("tag").drop_nulls()

    def to_state(self) -> State:
        lines = np.frombuffer(self.given.write_ndjson().encode(), np.uint8)
        return {"given": lines, "names": list(self.names.items())}

    @classmethod
    def from_state(cls, state: State, sizes: Sizes, **given: Any) -> Self:
        names = {str(label_id): str(name) for label_id, name in state["names"]}
        lines = array(state, "given", np.uint8).tobytes()
        if not lines:
            return cls(names=names)
        return cls(pl.read_ndjson(lines, schema=_TAG_SCHEMA), names)


class _VenueLookup(NamedTuple):
    rows_by_id: dict[str, list[np.ndarray]]
    rows_by_name: dict[str, list[np.ndarray]]


class _TagLookup(NamedTuple):
    rows: list[np.ndarray]  # the papers of each distinct tag
    positions_by_name: dict[str, list[int]]  # several, since keywords come in any letter case
    resolver: LabelResolver | None  # None if there are no tags


@dataclass(frozen=True)
class Filters:
    """Turns the filters of a search into a mask over the papers."""

    papers: Corpus
    tags: IndexedTags

    def allowed(
        self, years: Years | None, venues: Sequence[str], tags: Sequence[str]
    ) -> np.ndarray:
        """Mark the papers in these years, in any of these venues and with any of these tags."""
        allowed = np.ones(len(self.papers), bool)
        if years is not None:
            allowed &= self._in_years(years)
        if venues := checked_strings(venues, "venues"):
            allowed &= self._any_of(venues, self._rows_in_venue)
        if tags := checked_strings(tags, "tags"):
            allowed &= self._any_of(tags, self._rows_with_tag)
        return allowed

    def _any_of(self, names: Sequence[str], rows_of: Callable[[str], np.ndarray]) -> np.ndarray:
        mask = np.zeros(len(self.papers), bool)
        for name in names:
            mask[rows_of(name)] = True
        return mask

    def _in_years(self, years: Years) -> np.ndarray:
        is_pair = isinstance(years, Sequence) and len(years) == 2
        if not is_pair or not all(year is None or isinstance(year, Integral) for year in years):
            raise PapertagError(f"years must be a first and a last year, or None, not {years!r}")
        first, last = years
        if first is not None and last is not None and first > last:
            raise PapertagError(f"the first year, {first}, is after the last, {last}")
        # A missing year is NaN, and fails both comparisons.
        mask = np.ones(len(self.papers), bool)
        if first is not None:
            mask &= self._years >= _clipped_year(first)
        if last is not None:
            mask &= self._years <= _clipped_year(last)
        return mask

    def _rows_in_venue(self, venue: str) -> np.ndarray:
        by_id, by_name = self._venue_lookup
        rows = [*by_id.get(venue.strip(), ()), *by_name.get(venue_key(venue), ())]
        if not rows:
            raise PapertagError(f"no paper in the index has the venue {venue!r}")
        return np.concatenate(rows)

    def _rows_with_tag(self, tag: str) -> np.ndarray:
        rows, positions_by_name, resolver = self._tag_lookup
        if resolver is None:
            raise PapertagError("the index has no tags. Give it labelled papers, or their tags")
        if positions := positions_by_name.get(_tag_key(tag)):
            return np.concatenate([rows[position] for position in positions])
        position = resolver.find(tag)
        if position is None:
            raise PapertagError(f"no paper in the index has the tag {tag!r}")
        return rows[position]

    @cached_property
    def _years(self) -> np.ndarray:
        return frame_of(self.papers)["year"].cast(pl.Float64).to_numpy()

    @cached_property
    def _venue_lookup(self) -> _VenueLookup:
        """A name stands for every id that it comes with, and so for papers that give only that."""
        venues = frame_of(self.papers)["venue"].struct.unnest().with_row_index("row")
        groups = venues.drop_nulls("id").group_by("id").agg("row", pl.col("name").unique())
        by_id: dict[str, list[np.ndarray]] = {}
        by_name: dict[str, list[np.ndarray]] = defaultdict(list)
        for venue_id, rows, names in groups.iter_rows():
            by_id[venue_id] = [np.array(rows)]
            for key in {venue_key(name or "") for name in (venue_id, *names)} - {""}:
                by_name[key] += by_id[venue_id]
        return _VenueLookup(by_id, dict(by_name))

    @cached_property
    def _tag_lookup(self) -> _TagLookup:
        groups = self.tags.pairs(self.papers).group_by("tag").agg("row").sort("tag")
        rows_by_id = defaultdict(list)
        for tag, rows in zip(groups["tag"], groups["row"], strict=True):
            rows_by_id[bare_label(tag)].append(rows.to_numpy())
        rows_by_id.pop("", None)

        names = self.tags.names
        positions_by_name = defaultdict(list)
        for position, label_id in enumerate(rows_by_id):
            for key in {_tag_key(label_id), _tag_key(names.get(label_id, label_id))}:
                positions_by_name[key].append(position)
        labels = [Label(label_id, names.get(label_id, "")) for label_id in rows_by_id]
        return _TagLookup(
            rows=[np.concatenate(parts) for parts in rows_by_id.values()],
            positions_by_name=dict(positions_by_name),
            resolver=LabelResolver(Vocabulary(labels)) if labels else None,
        )


def checked_strings(values: Iterable[str], what: str) -> list[str]:
    """`values` as a list. A lone string is refused, since it would be taken for its letters."""
    if isinstance(values, Iterable) and not isinstance(values, str):
        strings = list(values)
        if all(isinstance(value, str) for value in strings):
            return strings
    raise PapertagError(f"{what} must be given as a list of strings")


def _clipped_year(year: int) -> int:
    return min(max(year, -_YEAR_LIMIT), _YEAR_LIMIT)


def _tag_key(tag: str) -> str:
    return unicodedata.normalize("NFC", bare_label(tag)).casefold()


def _ids_in_index(ids: list[str], papers: Corpus, index_ids: dict[str, list[str]]) -> list[str]:
    """The papers of the index that are meant by the ids in a file of tags.

    Where several papers came with one id, its entries go to them in order, and the last entries
    to those that were just added.
    """
    if not ids:
        return []
    numbered_ids = defaultdict(list)
    for paper_id, written in frame_of(papers).select("id", WRITTEN_ID).drop_nulls().iter_rows():
        numbered_ids[written].append(paper_id)
    targets_by_id = {}
    for written, entries in Counter(ids).items():
        added = index_ids.get(written, [])
        namesakes = [written, *numbered_ids.get(written, ())]
        older = [paper_id for paper_id in namesakes if paper_id not in added]
        targets = older[: max(entries - len(added), 0)] + added
        # Any further entries are repeats, of which the last one counts.
        targets_by_id[written] = chain(targets, repeat(targets[-1]))
    return [next(targets_by_id[written]) for written in ids]


def _of_indexed_papers(given: pl.DataFrame, papers: Corpus) -> pl.DataFrame:
    is_indexed = given["id"].is_in(frame_of(papers)["id"].implode())
    unknown = given["id"].filter(~is_indexed)
    if len(unknown):
        count = format_count(len(unknown), "paper")
        log.warning("Left out the tags of %s not in the index: %s", count, format_examples(unknown))
    return given.filter(is_indexed)


def _names_from_vocabulary(tags: Iterable[str], vocabulary: Vocabulary) -> dict[str, str]:
    resolver, all_names = LabelResolver(vocabulary), vocabularies.frame_of(vocabulary)["name"]
    names = {}
    for tag in tags:
        position = resolver.find(tag)
        if position is not None:
            names[bare_label(tag)] = all_names[position]
    return names
