"""From the datasets that a user names to fields: training papers, test papers and a vocabulary."""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from papertag.data import vocabulary as vocabularies
from papertag.data import works
from papertag.data.corpus import METADATA, Corpus, count_with_metadata, frame_of, from_frame
from papertag.data.gold import gold_labels, without_partial_reviews
from papertag.data.vocabulary import Vocabulary
from papertag.errors import InputError, Option, PapertagError, format_count, format_examples
from papertag.io import folders, read_papers, read_vocabulary
from papertag.io.label_choice import fold_field_name
from papertag.io.source import PaperOptions
from papertag.study import columns

log = logging.getLogger(__name__)

MAPLE_SPLIT_YEAR = 2015
_TEST_SHARE = 0.2
# A vocabulary's columns that count towards a digest only if in use, with the test for that.
_OPTIONAL_COLUMNS = {
    "notation": pl.col("notation").is_not_null().any(),
    "replaced_by": pl.col("replaced_by").list.len().sum(),
    "former_ids": pl.col("former_ids").list.len().sum(),
    "grouping": pl.col("grouping").any(),
}


@dataclass(frozen=True, eq=False)
class Field:
    """A field of study: the papers that its runs learn from, and those they are scored on."""

    name: str
    training: Corpus
    test: Corpus
    vocabulary: Vocabulary | None
    split: str  # says in words how the test papers were chosen

    @cached_property
    def kinds(self) -> tuple[str, ...]:
        """The kinds of metadata that both training and test papers have. No other can help."""
        return tuple(
            kind
            for kind in METADATA
            if count_with_metadata(self.training, kind) and count_with_metadata(self.test, kind)
        )

    @cached_property
    def digest(self) -> str:
        """A hash of the papers and the vocabulary, which does not depend on where they lie."""
        digest = hashlib.sha256()
        # Other columns reach a model only as the names of labels that have no vocabulary.
        unused = ["rejected", "partly_reviewed", *(["extra"] if self.vocabulary else [])]
        for papers in (self.training, self.test):
            frame = frame_of(papers)
            filled = {
                "body": frame["body"].count(),
                "language": frame["language"].count(),
                "keywords": frame["keywords"].list.len().sum(),
            }
            left_out = unused + [name for name, count in filled.items() if not count]
            for batch in papers.batches():
                digest.update(frame_of(batch).drop(left_out).write_ndjson().encode())
            digest.update(b"\0")
        if self.vocabulary:
            labels = vocabularies.frame_of(self.vocabulary)
            empty = [
                name
                for name, is_used in _OPTIONAL_COLUMNS.items()
                if not labels.select(is_used).item()
            ]
            digest.update(labels.drop(empty).write_ndjson().encode())
        return digest.hexdigest()[:16]


@dataclass(frozen=True, kw_only=True)
class FieldLoader:
    """The user's choices for turning datasets into fields. `run_study` describes each."""

    reading: PaperOptions
    vocabulary: Path | None = None
    language: str | None = None
    split_year: int | None = None
    by: str | None = None
    picked: Sequence[str] = ()  # the names of the fields to study; empty for all

    def load(self, paths: Sequence[Path]) -> Iterator[Field]:
        """The fields. One dataset is in memory at a time, but all the paths are checked first."""
        datasets = _named_datasets(paths)
        names = list(datasets) if self.by else _pick_fields(self.picked, list(datasets))
        for name in names:
            log.info("Reading %s.", datasets[name])
            whole = self._read(name, datasets[name])
            if self.by:
                yield from _divide_by_column(whole, self.by, self.picked, strict=len(datasets) == 1)
            else:
                yield whole

    def _read(self, name: str, path: Path) -> Field:
        vocabulary = self._vocabulary_of(path)
        if files := _split_files(path):
            if self.split_year is not None:
                log.warning("%s has training and test files, so it is not split by year.", name)
            *training_files, test_file = files
            training, took_keywords = self._read_tagged(training_files, vocabulary)
            test, _ = self._read_tagged([test_file], vocabulary, took_keywords)
            test = _without_training_papers(test, training, test_file)
            return Field(name, training, test, vocabulary, "the dataset's own files")
        papers, _ = self._read_tagged([path], vocabulary)
        year = self.split_year
        if year is None and folders.maple_papers(path):
            year = MAPLE_SPLIT_YEAR
        is_test, split = _mark_test_papers(frame_of(papers), year)
        groups = works.near_copy_numbers(papers)
        is_test = is_test & ~np.isin(groups, groups[~is_test])  # near copies train together
        if is_test.all() or not is_test.any():
            side = "training" if is_test.all() else "test"
            cause = f"the split ({split}) leaves no {side} papers. See "
            raise InputError(path, (cause, Option("split_year")))
        return Field(name, papers[~is_test], papers[is_test], vocabulary, split)

    def _vocabulary_of(self, path: Path) -> Vocabulary | None:
        file = (
            self.vocabulary or _find_file(path, "vocab", "vocabulary") or folders.maple_labels(path)
        )
        if not file:
            return None
        return read_vocabulary(file, encoding=self.reading.get("encoding"), language=self.language)

    def _read_tagged(
        self, paths: Sequence[Path], vocabulary: Vocabulary | None, keywords: bool | None = None
    ) -> tuple[Corpus, bool]:
        """The last record of each tagged work, and whether keywords were taken as labels."""
        path = paths[0]
        records = read_papers(*paths, **self.reading)
        records, took_keywords = gold_labels(records, vocabulary, keywords=keywords)
        latest, _ = works.latest_records(records)
        papers = without_partial_reviews(latest)
        labels = frame_of(papers)["labels"]
        if not labels.list.len().sum():
            cause = "none of its papers has labels. Say where they are: "
            raise InputError(path, (cause, Option("labels")))
        if untagged := labels.null_count():
            log.warning("Left out %s of %s not tagged yet.", format_count(untagged, "paper"), path)
        return papers[labels.is_not_null().to_numpy()], took_keywords


def _without_training_papers(test: Corpus, training: Corpus, file: Path) -> Corpus:
    """The test papers that are neither training papers nor near copies of any."""
    groups = works.near_copy_numbers(from_frame(pl.concat([frame_of(training), frame_of(test)])))
    is_seen = np.isin(groups[len(training) :], groups[: len(training)])
    if is_seen.all():
        raise InputError(file, "all its papers are training papers too, or near copies of them")
    if seen := int(is_seen.sum()):
        count = format_count(seen, "paper")
        log.warning("Left out %s of %s with a copy among the training papers.", count, file)
    return test[~is_seen]


def _named_datasets(paths: Sequence[Path]) -> dict[str, Path]:
    """Every dataset at or under these paths, by the name of its file or folder."""
    named: dict[str, Path] = {}
    for given in paths:
        if not given.exists():
            raise InputError(given, "there is no such file or folder")
        for path in _datasets_in(given) or [given]:
            name = path.resolve().name if path.is_dir() else _stem(path)
            if not named.setdefault(name, path).samefile(path):
                raise PapertagError(f"{named[name]} and {path} are both called {name}. Rename one")
    return named


def _datasets_in(path: Path) -> list[Path]:
    """MAPLE folders and folders with training and test files, at any depth."""
    if not path.is_dir():
        return []
    if folders.maple_papers(path) or _split_files(path):
        return [path]
    inner = sorted(child for child in path.iterdir() if not child.name.startswith("."))
    return [dataset for child in inner for dataset in _datasets_in(child)]


def _split_files(folder: Path) -> list[Path]:
    """A folder's training files and then its test file, or nothing if it lacks either.

    Validation papers are used for training, since each method holds out its own.
    """
    training, test = _find_file(folder, "train", "training"), _find_file(folder, "test")
    if not training or not test:
        return []
    validation = _find_file(folder, "valid", "validation", "dev")
    return [training, validation, test] if validation else [training, test]


def _find_file(folder: Path, *stems: str) -> Path | None:
    """The one file that has any of these names, with any extension."""
    files = sorted(folder.iterdir()) if folder.is_dir() else []
    found = [file for file in files if file.is_file() and _stem(file).lower() in stems]
    if len(found) > 1:
        raise InputError(folder, f"keep only one of {format_examples(file.name for file in found)}")
    return found[0] if found else None


def _stem(file: Path) -> str:
    return Path(file.name.removesuffix(".gz")).stem


def _mark_test_papers(papers: pl.DataFrame, last_year: int | None) -> tuple[np.ndarray, str]:
    """A mask of the test papers, and the split in words. Training ends with `last_year`.

    If the years allow it, the newest papers are tested, since a model is used on papers to come.
    """
    years = papers["year"]
    if last_year is None:
        last_year = _best_split_year(years)
    if last_year is None:
        digests = (hashlib.sha256(paper_id.encode()).digest() for paper_id in papers["id"])
        draws = np.array([int.from_bytes(digest[:4]) / 2**32 for digest in digests])
        return draws < _TEST_SHARE, "one in five tested, by a hash of the id"
    split = f"trained on papers up to {last_year}"
    if years.null_count():
        split += f", and {years.null_count():,} without a year"
    return (years > last_year).fill_null(False).to_numpy(), split


def _best_split_year(years: pl.Series) -> int | None:
    """The year after which come about a fifth of the papers, if any leaves 5% to 50%."""
    distinct, counts = np.unique(years.drop_nulls().to_numpy(), return_counts=True)
    share_later = (counts.sum() - counts.cumsum()) / len(years)
    is_usable = (share_later >= 0.05) & (share_later <= 0.5)
    if not is_usable.any():
        return None
    closest = np.abs(share_later[is_usable] - _TEST_SHARE).argmin()
    return int(distinct[is_usable][closest])


def _divide_by_column(
    whole: Field, column: str, picked: Sequence[str], strict: bool
) -> Iterator[Field]:
    """A field for each value of a column that is on both training and test papers."""
    training_rows = _rows_by_value(whole.training, column)
    test_rows = _rows_by_value(whole.test, column)
    with_value = len(set().union(*training_rows.values())) + len(set().union(*test_rows.values()))
    if without_value := len(whole.training) + len(whole.test) - with_value:
        log.warning("Left out %s with no %r.", format_count(without_value, "paper"), column)
    for value in _pick_fields(picked, sorted({*training_rows, *test_rows}), strict):
        name = f"{whole.name}: {value}"
        if value not in training_rows:
            log.warning("Skipped %s: it has no training papers.", name)
        elif value not in test_rows:
            log.warning("Skipped %s: it has no test papers.", name)
        else:
            training, test = whole.training[training_rows[value]], whole.test[test_rows[value]]
            yield replace(whole, name=name, training=training, test=test)


def _rows_by_value(papers: Corpus, column: str) -> dict[str, list[int]]:
    rows = defaultdict(list)
    for row, values in enumerate(columns.values(frame_of(papers), column).to_list()):
        for value in set(values or ()):
            rows[value].append(row)
    return dict(rows)


def _pick_fields(picked: Sequence[str], names: list[str], strict: bool = True) -> list[str]:
    """The `names` that were picked, in the order of picking, or all if none was.

    A pick that matches no name is an error if `strict`, and otherwise a warning.
    """
    if not picked:
        return names
    chosen, missing = [], []
    for pick in dict.fromkeys(picked):
        matches = [name for name in names if fold_field_name(name) == fold_field_name(pick)]
        chosen += matches
        if not matches:
            missing.append(pick)
    if missing:
        known = format_examples(names, 40)
        message = f"there is no field {format_examples(missing)}. Choose from: {known}"
        if strict:
            raise PapertagError(message)
        log.warning("In this dataset %s", message)
    return list(dict.fromkeys(chosen))
