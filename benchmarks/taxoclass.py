"""TaxoClass after each of its stages, beside the most frequent labels and name matching.

    python benchmarks/taxoclass.py DATA CORPUS [--dev] [--papers N] [VARIANT ...]

A variant is "default", or settings such as "graph=false;epochs=5". With --dev, a fifth of the
training papers is scored and the rest is learnt from. A vocabulary with a level 0 is cut to its
top two. The ancestors of a gold label count as gold.
"""

import argparse
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch
from corpora import label_matrix, name_shares, precision, row, split, timed

import papertag
from papertag.data.vocabulary import parents_of
from papertag.tagging.published import taxoclass


def top_two_levels(vocabulary: papertag.Vocabulary) -> papertag.Vocabulary:
    if all(label.level != 0 for label in vocabulary):
        return vocabulary
    kept = {label.id for label in vocabulary if label.level in (0, 1)}
    return papertag.Vocabulary(
        replace(label, parents=[parent for parent in label.parents if parent in kept])
        for label in vocabulary
        if label.id in kept
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("corpus")
    parser.add_argument("variants", nargs="*", default=["default"])
    parser.add_argument("--dev", action="store_true")
    parser.add_argument("--papers", type=int, help="score at most this many, drawn at random")
    options = parser.parse_intermixed_args()
    folder = options.data / options.corpus
    vocabulary = top_two_levels(papertag.read_vocabulary(folder / "vocab.tsv.gz"))
    train, test = split(folder)
    if options.dev:
        held = np.arange(len(train)) % 5 == 0
        train, test = train[~held], train[held]
    test = test[np.random.default_rng(0).permutation(len(test))[: options.papers]]
    parents = parents_of(vocabulary).toarray()
    ancestors, leaves = np.linalg.inv(np.eye(len(parents)) - parents) > 0, ~parents.any(axis=0)
    gold = label_matrix(test, vocabulary).toarray() @ ancestors > 0

    def report(name: str, scores: np.ndarray) -> None:
        at_1, at_3 = precision(scores, gold, 1), precision(scores, gold, 3)
        row(name, at_1, at_3, precision(scores * leaves, gold, 1))

    def reporting_first(stage: Callable[..., None], name: str, length: int) -> Callable[..., None]:
        """The `stage` of training, after a report on the classifier that enters it."""

        def run(classifier: taxoclass.Classifier, *arguments: Any) -> None:
            inputs = classifier.encoder.model.tokenize(taxoclass._texts(test).to_list(), length)
            with torch.no_grad():
                report(name, classifier(inputs).double().sigmoid().cpu().numpy())
            stage(classifier, *arguments)

        return run

    def run(variant: str) -> None:
        settings = dict(pair.split("=", 1) for pair in variant.split(";") if pair != "default")
        length = taxoclass.TaxoClassSettings().changed(settings).length
        stages = {
            name: reporting_first(getattr(taxoclass, name), f"{variant}, {state}", length)
            for name, state in [
                ("train_on_core_classes", "untrained"),
                ("self_train", "before self-training"),
            ]
        }
        with mock.patch.multiple(taxoclass, **stages):
            seconds, model = timed(
                lambda: papertag.train(train, vocabulary, method="taxoclass", settings=settings)
            )
        scores = model.tag(test, top=len(vocabulary)).to_sparse().toarray()
        report(f"{variant}, in {seconds:.0f} s", scores)

    row(f"{len(test):,} papers", "P@1", "P@3", "P@1 among leaves")
    frequencies = (label_matrix(train, vocabulary).toarray() @ ancestors > 0).mean(axis=0)
    report("Most frequent labels", np.tile(frequencies, (len(test), 1)))
    shares = name_shares(test, vocabulary)
    report("Name matching", shares)
    report("Name matching, summed up the tree", shares @ ancestors)
    for variant in options.variants:
        run(variant)


if __name__ == "__main__":
    main()
