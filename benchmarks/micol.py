"""What training gives `micol` over the untrained encoder. Level-0 labels are not suggested.

python benchmarks/micol.py DATA [VARIANT...] [--dev] [--papers N]
python benchmarks/micol.py DATA --oracle

A variant is a list of settings, such as scorer=cross,patterns=PRP+PAP, or the word "default".
Gains are over the untrained encoder with the same candidates, with a paired 95% interval.
"""

import argparse
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from corpora import interval, label_matrix, precision, precisions, row, split, timed

import papertag
from papertag.encoders.base import load_encoder
from papertag.encoders.origin import Origin
from papertag.retrieval.metapaths import MetapathGraph, sample_pairs
from papertag.retrieval.vectors import unit
from papertag.settings import DEFAULT_ENCODER
from papertag.tagging.published import micol

CUTOFFS = (1, 3, 5)
DEV_SHARE = 0.3
ORACLE_WEIGHTS = (0, 0.25, 0.5, 1)
SHARED = ("encoder", "length")  # what an untrained run reads too


def encode_only(label_ids: set[str], vocabulary: papertag.Vocabulary) -> None:
    """Leave the other labels' vectors at zero. They are no paper's candidates, and take minutes."""
    rows = [position for position, label in enumerate(vocabulary) if label.id in label_ids]
    encode = micol._encode_labels

    def encode_some(encoder: Any, settings: Any, texts: list[str]) -> np.ndarray:
        vectors = np.zeros((len(texts), encoder.width), np.float16)
        vectors[rows] = encode(encoder, settings, [texts[position] for position in rows])
        return vectors

    micol._encode_labels = encode_some


def oracle(papers: papertag.Corpus, vocabulary: papertag.Vocabulary, levels: list[int]) -> None:
    """Rank the candidates by each paper's vector plus the mean of five of its true partners'."""
    model = papertag.train(papers, vocabulary, method="micol", settings={"scorer": "none"})
    candidates = model.tag(papers, top=1000, levels=levels).to_sparse().toarray() > 0
    used = np.flatnonzero(candidates.any(axis=0))
    encoder, gold = load_encoder(Origin.find(DEFAULT_ENCODER)), label_matrix(papers, vocabulary)
    label_vectors = encoder.vectors(micol._label_texts(vocabulary).gather(used).to_list(), 128)
    vectors = encoder.vectors(micol._paper_texts(papers).to_list(), 128)
    candidates, gold = candidates[:, used], gold[:, used].toarray() > 0
    row("Pattern", *(f"P@1, partners weigh {weight}" for weight in ORACLE_WEIGHTS))
    for code in ("PRP", "PR", "PAP", "PVP"):
        graph, partners = MetapathGraph.of(papers, code, np.ones(len(papers), bool)), 0 * vectors
        for seed in range(5):
            pairs = sample_pairs([graph], len(papers), np.random.default_rng(seed))
            np.add.at(partners, pairs[:, 0], vectors[pairs[:, 1]])
        mixed = (unit(vectors + weight * unit(partners)) for weight in ORACLE_WEIGHTS)
        row(code, *(precision((2 + one @ label_vectors.T) * candidates, gold, 1) for one in mixed))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("variants", nargs="*", default=["scorer=none", "default"])
    parser.add_argument("--corpus", default="openalex")
    parser.add_argument("--encoder")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--dev", action="store_true", help="score a part of train, not test")
    parser.add_argument("--papers", type=int, help="score at most this many, drawn at random")
    parser.add_argument("--oracle", action="store_true", help="score the training papers")
    options = parser.parse_intermixed_args()
    train, test = split(options.data / options.corpus)
    vocabulary = papertag.read_vocabulary(options.data / options.corpus / "vocab.tsv.gz")
    levels = sorted({label.level for label in vocabulary} - {0})
    if options.oracle:
        oracle(train, vocabulary, levels)
        return
    random = np.random.default_rng(0)
    if options.dev:
        held_out = random.random(len(train)) < DEV_SHARE
        train, test = train[~held_out], train[held_out]
    test = test[random.permutation(len(test))[: options.papers]]
    learn = partial(papertag.train, train, vocabulary, method="micol", seed=options.seed)
    retrieved = learn(settings={"scorer": "none"}).tag(test, top=1000, levels=levels)
    encode_only({tag.id for paper in retrieved for tag in paper.tags}, vocabulary)

    def run(name: str, settings: dict[str, str], base: np.ndarray | None = None) -> np.ndarray:
        training, model = timed(lambda: learn(encoder=options.encoder, settings=settings))
        tagging, tagged = timed(lambda: model.tag(test, top=max(CUTOFFS), levels=levels))
        by_paper = precisions(tagged, test, CUTOFFS)
        gains = [""] * len(CUTOFFS) if base is None else map(interval, by_paper - base)
        row(name, *by_paper.mean(axis=1), *gains, f"{training:.0f}", f"{tagging:.0f}")
        return by_paper

    @cache
    def untrained(*shared: tuple[str, str]) -> np.ndarray:
        settings = {"scorer": "untrained", **dict(shared)}
        return run(",".join(map("=".join, settings.items())), settings)

    metrics = [f"P@{k}" for k in CUTOFFS]
    row("Variant", *metrics, *(f"Gain in {metric}" for metric in metrics), "Train, s", "Tag, s")
    for variant in options.variants:
        settings = dict(pair.split("=", 1) for pair in variant.split(",") if pair != "default")
        base = untrained(*((name, settings[name]) for name in SHARED if name in settings))
        if settings.get("scorer") != "untrained":
            run(variant, settings, base)


if __name__ == "__main__":
    main()
