"""Matching reviewers with encoders from the recipe `unipr`, with and without its instructions.

    python benchmarks/unipr.py DATA [--budget N] [--length N]

The encoders learn from reviewer_gold's papers, and from cora's training papers, which bring labels
and citations. No rating is read in training. The loss is that of the first draw of profiles.
"""

import argparse
import tempfile
from pathlib import Path

from reviewers import committee, print_losses, read_gold_papers, read_ratings

import papertag
from papertag.encoders.base import load_encoder
from papertag.encoders.origin import Origin
from papertag.reviewers.methods import METHODS, Profiles
from papertag.settings import DEFAULT_ENCODER


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--budget", type=int, default=200_000)
    parser.add_argument("--length", type=int, default=128)
    options = parser.parse_args()
    papers = read_gold_papers(options.data / "reviewer_gold")
    ratings = read_ratings(options.data / "reviewer_gold", papers)
    profiles, method = Profiles.of(committee(ratings, papers, 0)), METHODS["unipr"]
    cora = papertag.read_papers(options.data / "cora" / "train.jsonl.gz")
    vocabulary = papertag.read_vocabulary(options.data / "cora" / "vocab.tsv.gz")

    def scores_by(encoder_name: str) -> list:
        encoder = load_encoder(Origin.find(encoder_name))
        settings = method.settings().changed({"length": options.length})
        scores = method.build(ratings.submissions, profiles, encoder, settings).scores(1)
        return [scores[ratings.rows, ratings.columns]]

    scores = {}
    for instructions in (True, False):
        with tempfile.TemporaryDirectory() as scratch:
            folder = f"{scratch}/encoder"
            settings = {"budget": options.budget, "length": options.length}
            papertag.train_encoder(
                [*papers.values(), *cora],
                folder,
                recipe="unipr",
                vocabulary=vocabulary,
                settings=settings | {"instructions": instructions},
            )
            scores[f"instructions={instructions}"] = scores_by(folder)
    scores["untrained"] = scores_by(DEFAULT_ENCODER)
    print_losses(scores, ratings)


if __name__ == "__main__":
    main()
