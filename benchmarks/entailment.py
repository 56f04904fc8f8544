"""Which picks a paper's top label better, the cosine or entailment. `taxoclass` searches by one.

    python benchmarks/entailment.py DATA CORPUS [--papers N] [--among K] [--models NAME...]

Each NLI model reads a training paper's title, and chooses among the K top labels that are nearest
by the cosine.
"""

import argparse
from pathlib import Path

import numpy as np
from corpora import row, split, timed

import papertag
from papertag.encoders.base import load_encoder
from papertag.encoders.origin import Origin
from papertag.neural.entailment import Entailment
from papertag.settings import DEFAULT_ENCODER

MODELS = ["cross-encoder/nli-MiniLM2-L6-H768", "facebook/bart-large-mnli"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("corpus")
    parser.add_argument("--papers", type=int, default=50)
    parser.add_argument("--among", type=int, default=10)
    parser.add_argument("--models", nargs="+", default=MODELS)
    options = parser.parse_args()
    train, _ = split(options.data / options.corpus)
    papers = list(train[np.random.default_rng(0).permutation(len(train))[: options.papers]])
    vocabulary = papertag.read_vocabulary(options.data / options.corpus / "vocab.tsv.gz")
    labels = [label for label in vocabulary if label.level == 1]

    encoder = load_encoder(Origin.find(DEFAULT_ENCODER))
    texts = [f"{paper.title} {paper.abstract or ''}" for paper in papers]
    cosines = encoder.vectors(texts, 128) @ encoder.vectors([label.name for label in labels], 32).T
    nearest = np.argsort(-cosines, axis=1)[:, : options.among]
    pairs, is_gold = [], []
    for paper, positions in zip(papers, nearest, strict=True):
        for label in (labels[position] for position in positions):
            pairs.append((paper.title.lower(), f"this paper is about {label.name.lower()}."))
            is_gold.append(label.id in paper.labels)
    gold = np.reshape(is_gold, nearest.shape)

    row("Chosen by", "Right", "Seconds")
    row("The cosine", gold[:, 0].mean().item())
    for name in options.models:
        model = Entailment.load(Origin.find(name))
        seconds, probabilities = timed(lambda model=model: model.probabilities(pairs, 64))
        chosen = probabilities.reshape(nearest.shape).argmax(axis=1)
        row(name, gold[np.arange(len(papers)), chosen].mean().item(), seconds)


if __name__ == "__main__":
    main()
