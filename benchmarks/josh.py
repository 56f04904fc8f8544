"""`josh`: what its tree loss does to the terms of siblings, and how well it tags.

python benchmarks/josh.py DATA terms CORPUS [--dev] [--seeds N] [VARIANT...]
python benchmarks/josh.py DATA tags CORPUS [--dev] [--seeds N] [VARIANT...]

A variant is "default", or settings such as tree_weight=0,epochs=5. Only training papers are learnt
from, without their tags. With --dev, a quarter of them is kept out and stands for the test papers.
"""

import argparse
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np
from corpora import interval, label_matrix, name_shares, precision, row, split

import papertag
from papertag.data.vocabulary import parents_of

TERMS = 10
FEWEST_PAPERS = 30  # that a child must be on, among the training papers


def families(vocabulary: papertag.Vocabulary, papers: papertag.Corpus) -> papertag.Vocabulary:
    """A tree of two levels: the parents that have several frequent children, and those children."""
    counts = label_matrix(papers, vocabulary).sum(axis=0)
    children = defaultdict(list)
    for label, count in zip(vocabulary, counts, strict=True):
        if count >= FEWEST_PAPERS and label.parents:
            children[label.parents[0]].append(label)
    parents = [parent for parent, labels in children.items() if len(labels) >= 3]
    tree = [replace(vocabulary[parent], parents=(), level=None) for parent in parents]
    for parent in parents:
        leaves = [label for label in children[parent] if label.id not in parents]
        tree += [replace(label, parents=(parent,), level=None) for label in leaves]
    return papertag.Vocabulary(tree)


class TermJudge:
    """Scores a child's terms by the test papers that indexers gave to it or to its siblings."""

    def __init__(self, tree: papertag.Vocabulary, papers: papertag.Corpus) -> None:
        self.siblings = {
            label.id: [
                other.id for other in tree if other.parents == label.parents and other != label
            ]
            for label in tree
            if label.parents
        }
        self.papers_with_label, self.papers_with_word = defaultdict(set), defaultdict(set)
        for number, paper in enumerate(papers):
            for label in paper.labels:
                self.papers_with_label[label].add(number)
            for word in re.findall(r"\w+", f"{paper.title} {paper.abstract or ''}".lower()):
                self.papers_with_word[word].add(number)

    def scores(self, topics: dict[str, list[str]]) -> np.ndarray:
        """Two rows, with a column for each child: the shares of its terms that a sibling has too,
        and that are in a larger share of its own papers than of any sibling's.
        """
        columns = []
        for child, siblings in self.siblings.items():
            if child in topics and any(sibling in topics for sibling in siblings):
                theirs = {term for sibling in siblings for term in topics.get(sibling, ())}
                shared = [term in theirs for term in topics[child]]
                its_own = [
                    self._rate(term, child) > max(self._rate(term, other) for other in siblings)
                    for term in topics[child]
                ]
                columns.append([np.mean(shared), np.mean(its_own)])
        return np.transpose(columns)

    def _rate(self, term: str, label: str) -> float:
        papers = self.papers_with_label[label]
        words = re.findall(r"\w+", term)
        with_term = papers.intersection(*(self.papers_with_word[word] for word in words))
        return len(with_term) / max(len(papers), 1)


def settings_of(variant: str) -> dict[str, str]:
    return dict(pair.split("=") for pair in variant.split(",") if pair != "default")


def terms(
    train: papertag.Corpus,
    test: papertag.Corpus,
    vocabulary: papertag.Vocabulary,
    options: argparse.Namespace,
) -> None:
    tree = families(vocabulary, train)
    judge, first = TermJudge(tree, test), None
    row("Variant", "Children", "Shared with a sibling", "Change", "Its own", "Change")
    for variant in options.variants:
        by_seed = []
        for seed in range(options.seeds):
            settings = settings_of(variant)
            topics = papertag.find_topics(train, tree, top=TERMS, settings=settings, seed=seed)
            by_seed.append(judge.scores(topics))
        shared, its_own = scores = np.mean(by_seed, axis=0)
        first = scores if first is None else first
        changes = list(map(interval, scores - first))
        row(variant, len(shared), shared.mean(), changes[0], its_own.mean(), changes[1])


def tags(
    train: papertag.Corpus,
    test: papertag.Corpus,
    vocabulary: papertag.Vocabulary,
    options: argparse.Namespace,
) -> None:
    gold = label_matrix(test, vocabulary).toarray() > 0
    parents = parents_of(vocabulary).toarray()
    leaves = ~parents.any(axis=0)

    def report(name: str, *runs: np.ndarray) -> None:
        by_run = [
            [precision(run, gold, 1), precision(run, gold, 3), precision(run * leaves, gold, 1)]
            for run in runs
        ]
        row(name, *np.mean(by_run, axis=0))

    def josh(variant: str, seed: int) -> np.ndarray:
        settings = settings_of(variant)
        model = papertag.train(train, vocabulary, method="josh", settings=settings, seed=seed)
        return model.tag(test, top=len(vocabulary)).to_sparse().toarray()

    row("System", "P@1", "P@3", "P@1 among leaves")
    frequencies = label_matrix(train, vocabulary).mean(axis=0)
    report("Most frequent labels", np.tile(frequencies, (len(test), 1)))
    ancestors = np.linalg.inv(np.eye(len(parents)) - parents)
    report("Name matching, summed up the tree", name_shares(test, vocabulary) @ ancestors)
    for variant in options.variants:
        report(variant, *(josh(variant, seed) for seed in range(options.seeds)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("job", choices=["terms", "tags"])
    parser.add_argument("corpus")
    parser.add_argument("variants", nargs="*", default=["tree_weight=0", "default"])
    parser.add_argument("--dev", action="store_true")
    parser.add_argument("--seeds", type=int, default=1)
    options = parser.parse_intermixed_args()
    train, test = split(options.data / options.corpus)
    if options.dev:
        held = np.arange(len(train)) % 4 == 0
        train, test = train[~held], train[held]
    vocabulary = papertag.read_vocabulary(options.data / options.corpus / "vocab.tsv.gz")
    (terms if options.job == "terms" else tags)(train, test, vocabulary, options)


if __name__ == "__main__":
    main()
