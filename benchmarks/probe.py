"""Probing beside the order of its own shortlist, on a random sample of a corpus's papers.

python benchmarks/probe.py DATA CORPUS [--dev] [--papers N] [--encoder NAME] [--set KEY=VALUE]...

Labels of level 0 are not suggested, since `openalex` has none among its gold labels.
"""

import argparse
from pathlib import Path

import numpy as np
from corpora import interval, precisions, row, timed

import papertag
from papertag.data.suggestions import Suggestions
from papertag.tagging.published.shortlist import Shortlist
from papertag.text.analyzer import Analyzer

CUTOFFS = (1, 3, 5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("corpus")
    parser.add_argument("--dev", action="store_true", help="score training papers, for tuning")
    parser.add_argument("--papers", type=int, help="score a random sample of this size")
    parser.add_argument("--encoder")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()
    folder = options.data / options.corpus
    vocabulary = papertag.read_vocabulary(folder / "vocab.tsv.gz")
    papers = papertag.read_papers(folder / f"{'train' if options.dev else 'test'}.jsonl.gz")
    papers = papers[np.random.default_rng(0).permutation(len(papers))[: options.papers]]
    settings = dict(setting.split("=", 1) for setting in options.set)
    model = papertag.train(
        vocabulary=vocabulary, method="probe", encoder=options.encoder, settings=settings
    )
    chosen = model.info()["settings"]
    allowed = np.array([label.level != 0 for label in vocabulary])
    excluded = [label.id for label in vocabulary if label.level == 0]

    analyzer = Analyzer.fit(papertag.Corpus(), vocabulary, chosen["language"])
    candidates = Shortlist(vocabulary, analyzer).candidates(papers, chosen["candidates"], allowed)
    shortlisted = Suggestions([paper.id for paper in papers], candidates, vocabulary)
    seconds, probed = timed(lambda: model.tag(papers, exclude=excluded))
    before, after = (precisions(tags, papers, CUTOFFS) for tags in (shortlisted, probed))
    row(f"{len(papers):,} papers", *(f"P@{k}" for k in CUTOFFS))
    row("Shortlist", *before.mean(axis=1))
    row(f"Probing, in {seconds:.0f} s", *after.mean(axis=1))
    row("Gain", *map(interval, after - before))


if __name__ == "__main__":
    main()
