"""A number for each pair of a submission and a reviewer, as CSV. There may be many millions."""

import csv
import io
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain

import numpy as np
import polars as pl

from papertag.core import progress
from papertag.core.errors import PapertagError
from papertag.core.reviewer import PairScores, check_size
from papertag.formats import records, tables, writing
from papertag.formats.options import Options
from papertag.formats.reviewers import columns
from papertag.formats.reviewers.names import target_of
from papertag.formats.source import MAX_RECORD_SIZE, TOO_LARGE, PathLike, Source, located, opened

DECIMALS = 6
_HEADER = b"submission,reviewer,score\n"
_BLOCK_SIZE = 8_000_000  # characters
_PAIRS_AT_ONCE = 500_000


def write_scores(
    scores: PairScores, path: PathLike | None, top: int | None = None, bare: bool = False
) -> int:
    """Each submission's reviewers, best first. `bare` is for programs: no header, and no guard."""
    names = [_cells(own, bare) for own in (scores.submissions, scores.reviewers)]
    step = max(_PAIRS_AT_ONCE // len(scores.reviewers), 1)

    def pieces() -> Iterator[bytes]:
        yield b"" if bare else _HEADER
        with progress.task("Writing scores", len(scores.values)) as advance:
            for first in range(0, len(scores.values), step):
                part = scores.values[first : first + step]
                yield _encoded(names[0][first:], names[1], part, top)
                advance(len(part))

    writing.save(pieces(), target_of(path))
    return int(np.isfinite(scores.values).sum(axis=1).clip(max=top).sum())


def write_pairs(chosen: Mapping[str, Mapping[str, float]], path: PathLike | None) -> int:
    """Some reviewers and their scores for each submission, in the same layout."""
    submissions = _cells([key for key, own in chosen.items() for _ in own], False)
    reviewers = _cells([key for own in chosen.values() for key in own], False)
    values = [value for own in chosen.values() for value in own.values()]
    rows = (
        f"{a},{b},{c!r}\n".encode() for a, b, c in zip(submissions, reviewers, values, strict=True)
    )
    writing.save(chain([_HEADER], rows), target_of(path))
    return len(values)


def read_scores(path: PathLike, encoding: str = "utf-8", name: str = "score") -> PairScores:
    """`name` is the heading of the numbers."""
    file = located(path, encoding)
    with (
        records.task(f"{name}s", [file]) as advance,
        opened(file, Options(encoding=encoding), advance) as source,
    ):
        blocks = _blocks(source)
        _, text = next(blocks)
        layout = columns.layout(source, text, ("submission", "reviewer", name))
        start = (layout.above, "".join(text.split("\n", layout.above)[layout.above :]))
        table = _Table(source, layout, name)
        for above, text in chain([start], blocks):
            table.add(above, text)
        return table.finished()


def _cells(ids: Sequence[str], bare: bool) -> pl.Series:
    buffer, cells = io.StringIO(), []
    writer = csv.writer(buffer, lineterminator="\n")
    for own in ids:
        writer.writerow([own if bare else tables.protected(own)])
        cells.append(buffer.getvalue()[:-1])
        buffer.seek(0)
        buffer.truncate()
    return pl.Series(cells, dtype=pl.String)


def _encoded(
    submissions: pl.Series, reviewers: pl.Series, part: np.ndarray, top: int | None
) -> bytes:
    order = np.argsort(-part, axis=1, kind="stable")[:, :top]
    values = np.take_along_axis(part, order, axis=1)
    kept = np.isfinite(values)
    cells = [submissions.gather(kept.nonzero()[0]), reviewers.gather(order[kept]), values[kept]]
    buffer = io.BytesIO()
    pl.DataFrame(dict(zip("abc", cells, strict=True))).write_csv(
        buffer, include_header=False, quote_style="never", float_precision=DECIMALS
    )
    return buffer.getvalue()


def _blocks(source: Source) -> Iterator[tuple[int, str]]:
    """Whole lines, each block after the number of lines above it. There is at least one."""
    above, size, pieces = 0, 0, []
    for chunk in source.chunks():
        pieces.append(chunk)
        size += len(chunk)
        if size >= _BLOCK_SIZE and "\n" in chunk:
            last, _, rest = chunk.rpartition("\n")
            yield above, (text := "".join([*pieces[:-1], last, "\n"]))
            above, size, pieces = above + text.count("\n"), len(rest), [rest]
        elif size > _BLOCK_SIZE + MAX_RECORD_SIZE:
            raise source.error(TOO_LARGE, above + sum(own.count("\n") for own in pieces) + 1)
    yield above, "".join(pieces)


class _Table:
    """polars parses a clean block. Any other goes line by line, to be understood or refused."""

    def __init__(self, source: Source, layout: columns.Layout, name: str) -> None:
        self.source, self.layout, self.name = source, layout, name
        self.ids: dict[str, dict[str, int]] = {"submission": {}, "reviewer": {}}
        self.parts: list[tuple[Sequence[int], np.ndarray, np.ndarray, np.ndarray]] = []

    def add(self, above: int, text: str) -> None:
        lines, frame = self._quickly(above, text) or self._slowly(above, text)
        rows, places = (self._numbered(frame[kind], ids) for kind, ids in self.ids.items())
        check_size(*map(len, self.ids.values()))
        self.parts.append((lines, rows, places, frame[self.name].to_numpy()))

    def finished(self) -> PairScores:
        submissions, reviewers = map(list, self.ids.values())
        if not submissions:
            raise self.source.error(f"there are no {self.name}s in it")
        values = np.full(len(submissions) * len(reviewers), np.nan)
        for lines, rows, places, numbers in self.parts:
            pairs = rows * len(reviewers) + places
            earlier = values[pairs]
            values[pairs] = numbers
            if (differs := (values[pairs] != numbers) | (abs(earlier - numbers) > 0)).any():
                at = int(differs.argmax())
                pair = f"{submissions[rows[at]]!r} and {reviewers[places[at]]!r}"
                raise self.source.error(f"another row gives {pair} another {self.name}", lines[at])
        return PairScores(submissions, reviewers, values.reshape(len(submissions), -1))

    def _quickly(self, above: int, text: str) -> tuple[Sequence[int], pl.DataFrame] | None:
        names = {place: name for name, place in self.layout.places.items()}
        kinds = {own: pl.Categorical(pl.Categories.random()) for own in self.ids}
        types = {**kinds, self.name: pl.Float64()}
        headings = [names.get(place, str(place)) for place in range(len(self.layout.header))]
        schema = {own: types.get(own, pl.String()) for own in headings}
        with suppress(pl.exceptions.PolarsError):
            frame = pl.read_csv(
                text.encode(), has_header=False, separator=self.layout.separator, schema=schema
            )
            numbers = frame[self.name]
            if numbers.null_count() or not numbers.is_finite().all():
                return None
            for kind in self.ids:
                ids = frame[kind].unique().to_list()
                if not all(
                    own and own == own.strip(" \t\xa0\ufeff") and '"' not in own for own in ids
                ):
                    return None
            return range(above + 1, above + 1 + len(frame)), frame
        return None

    def _slowly(self, above: int, text: str) -> tuple[Sequence[int], pl.DataFrame]:
        lines, found = [], []
        numbered = enumerate((own.removeprefix("\ufeff") for own in text.split("\n")), above + 1)
        places = [self.layout.places[own] for own in (*self.ids, self.name)]
        for line, cells in self.layout.rows(self.source, numbered, above):
            submission, reviewer, cell = (cells[place] for place in places)
            try:
                if not (submission and reviewer):
                    raise PapertagError("the submission or the reviewer is missing")
                value = columns.number(cell, self.name)
            except PapertagError as error:
                raise self.source.error(str(error), line) from error
            lines.append(line)
            found.append((tables.protected(submission), tables.protected(reviewer), value))
        schema = {**dict.fromkeys(self.ids, pl.String()), self.name: pl.Float64()}
        frame = pl.DataFrame(found, schema, orient="row")
        return lines, frame.cast({own: pl.Categorical(pl.Categories.random()) for own in self.ids})

    @staticmethod
    def _numbered(column: pl.Series, ids: dict[str, int]) -> np.ndarray:
        """Numbers in the order of first appearance, whichever thread of polars came first."""
        distinct = column.unique(maintain_order=True)
        codes = distinct.to_physical().to_numpy()
        numbers = np.zeros(codes.max(initial=0) + 1, np.int32)
        numbers[codes] = [ids.setdefault(tables.unprotected(own), len(ids)) for own in distinct]
        return numbers[column.to_physical().to_numpy()]
