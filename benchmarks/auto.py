"""The accuracy and calibration of `auto`, and what each source of evidence is worth.

python benchmarks/auto.py DATA [CORPUS...] [--sources | --one-fold | --encoder NAME]
"""

import argparse
from pathlib import Path
from unittest import mock

import polars as pl
from corpora import CORPORA, row, split

import papertag
from papertag.data.corpus import frame_of
from papertag.tagging.auto import cross_fit
from papertag.tagging.auto.sources import SOURCES
from papertag.tagging.auto.sources.base import no_evidence
from papertag.tagging.auto.sources.related import RelatedLabels

METRICS = ["P@1", "P@5", "PSP@5", "NDCG@20"]
# These read what the corpora lack, but for "name", whose features the ranker cannot do without.
UNUSED_SOURCES = {"name", "meaning", "body", "decisions", "untagged", "base model"}


def report(name: str, model: papertag.Model, test: papertag.Corpus) -> None:
    result = papertag.evaluate(model, test, precision=0.8)
    cut = result.cut_off
    scores = [result.metrics[metric] for metric in METRICS]
    row(name, *scores, result.calibration["ECE"], cut["precision"], cut["recall"])


def report_one_fold(
    name: str, train: papertag.Corpus, vocabulary: papertag.Vocabulary, test: papertag.Corpus
) -> None:
    """With and without the shortcut, and with the largest held-out share that it allows."""
    settings = {"held_out": int(len(train) * cross_fit._SMALL_HELD_OUT_SHARE) - 10}
    report(name, papertag.train(train, vocabulary, settings=settings), test)
    with mock.patch.object(cross_fit, "_LARGE_CORPUS", 0):
        report(f"{name}, one fold", papertag.train(train, vocabulary, settings=settings), test)


def with_new_titles(test: papertag.Corpus, train: papertag.Corpus) -> papertag.Corpus:
    """The test papers whose title no training paper has, as another edition of a book would."""
    title = pl.col("title").str.to_lowercase().str.replace_all(r"\W+", "")
    known = frame_of(train).select(title).to_series().drop_nulls().to_list()
    is_shared = frame_of(test).select(title.is_in(known).fill_null(False)).to_series()
    return test[~is_shared.to_numpy()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("corpora", nargs="*", default=[*CORPORA, "nber", "yso-en", "yso-sv"])
    parser.add_argument("--sources", action="store_true", help="train without each source in turn")
    parser.add_argument("--one-fold", action="store_true", help="train as on a very large corpus")
    parser.add_argument("--encoder", help="train with this as further evidence")
    options = parser.parse_args()
    row("Corpus", *METRICS, "ECE", "Precision at 0.8", "Recall there")
    for name in options.corpora:
        train, test = split(options.data / name)
        vocabulary = papertag.read_vocabulary(options.data / name / "vocab.tsv.gz")
        if options.encoder:
            report(name, papertag.train(train, vocabulary, encoder=options.encoder), test)
            continue
        if options.one_fold:
            report_one_fold(name, train, vocabulary, test)
            continue
        if options.sources:
            for source, kind in (SOURCES | {"related": RelatedLabels}).items():
                if source in UNUSED_SOURCES:
                    continue
                with mock.patch.object(kind, "propose", lambda *_: no_evidence()):
                    report(f"{name}, no {source}", papertag.train(train, vocabulary), test)
            continue
        model = papertag.train(train, vocabulary)
        report(name, model, test)
        if len(new := with_new_titles(test, train)) < 0.99 * len(test):
            report(f"{name}, the {len(new):,} of {len(test):,} with new titles", model, new)


if __name__ == "__main__":
    main()
