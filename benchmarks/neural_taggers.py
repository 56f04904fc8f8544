"""`transformer` and `match`, and what MATCH's three parts do for rare labels and the taxonomy.

    python benchmarks/neural_taggers.py DATA CORPUS RUN... [--dev]

A run is a method with any settings, such as `match,output_penalty=0`. With --dev, a tenth of the
training papers is scored and the rest is learnt from.
"""

import argparse
import time
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from corpora import interval, label_matrix, row, split

import papertag
from papertag.data.vocabulary import parents_of

RARE = 5  # a label is rare if it is on at least one training paper, and at most this many
DEPTH = 100  # of the lists in which rare labels and parents are looked for


def share_above_parent(best: sp.csr_array, scores: sp.csr_array, parents: sp.csr_array) -> float:
    """Of the links from a paper's `best` labels to their parents, those where the child leads."""
    papers, children = best.nonzero()
    entries, parent_labels = parents[children].nonzero()
    papers, children = papers[entries], children[entries]
    return float(np.mean(scores[papers, children] > scores[papers, parent_labels]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("corpus")
    parser.add_argument("runs", nargs="+")
    parser.add_argument("--dev", action="store_true")
    options = parser.parse_args()
    train, test = split(options.data / options.corpus)
    vocabulary = papertag.read_vocabulary(options.data / options.corpus / "vocab.tsv.gz")
    if options.dev:
        is_dev = np.arange(len(train)) % 10 == 0
        train, test = train[~is_dev], train[is_dev]
    gold, counts = label_matrix(test, vocabulary), label_matrix(train, vocabulary).sum(axis=0)
    rare_gold = gold.multiply((counts > 0) & (counts <= RARE)).tocsr()
    trained_parents = parents_of(vocabulary).multiply(counts > 0).tocsr()

    row("Run", "P@5", "Change", "Rare labels found", "Above a parent", "CPU minutes")
    first_precisions = None
    for run in options.runs:
        method, *changes = run.split(",")
        settings = dict(change.split("=") for change in changes)
        began = time.process_time()
        model = papertag.train(train, vocabulary, method=method, use=[], settings=settings)
        minutes = (time.process_time() - began) / 60
        scores = sp.csr_array(model.tag(test, top=DEPTH).to_sparse())
        best = sp.csr_array(model.tag(test, top=5).to_sparse())
        precisions = gold.multiply(best > 0).sum(axis=1) / 5
        if first_precisions is None:
            first_precisions = precisions
        row(
            run,
            precisions.mean(),
            interval(precisions - first_precisions),
            rare_gold.multiply(scores > 0).sum() / max(rare_gold.sum(), 1),
            share_above_parent(best, scores, trained_parents),
            f"{minutes:.1f}",
        )


if __name__ == "__main__":
    main()
