"""The time of `papertag reviewers assign`, as a whole command, on a made-up conference.

python benchmarks/reviewers_assign.py [--submissions 5000] [--reviewers 3000] [--max-load 6]
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from corpora import row, timed

from papertag.core.reviewer import PairScores

TOPICS, FIELDS, WIDTH = 100, 10, 64


def conference(submissions: int, reviewers: int) -> PairScores:
    """Topics within fields. Some are short of reviewers, and some reviewers suit every paper."""
    random = np.random.default_rng(0)
    centres = random.normal(size=(TOPICS, WIDTH))
    centres += random.normal(size=(FIELDS, WIDTH))[np.arange(TOPICS) % FIELDS]

    def vectors(count: int, skew: float) -> np.ndarray:
        shares = np.arange(1, TOPICS + 1) ** -skew
        topics = random.choice(TOPICS, (2, count), p=shares / shares.sum())
        own = centres[topics[0]] + 0.5 * centres[topics[1]] + random.normal(size=(count, WIDTH))
        return own / np.linalg.norm(own, axis=1, keepdims=True)

    values = 0.6 * vectors(submissions, 1.0) @ vectors(reviewers, 0.6).T
    values += 0.08 * random.lognormal(0, 0.5, reviewers)
    values *= random.uniform(0.6, 1, (submissions, 1))
    names = [f"paper{n:05}" for n in range(submissions)], [f"~Name{n}" for n in range(reviewers)]
    return PairScores(*names, values.round(6))


def main() -> None:
    from papertag.formats.reviewers.scores import write_scores

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--submissions", type=int, default=5000)
    parser.add_argument("--reviewers", type=int, default=3000)
    parser.add_argument("--max-load", default="6")
    given = parser.parse_args()
    scores = conference(given.submissions, given.reviewers)
    with tempfile.TemporaryDirectory() as folder:
        small, large, out = (Path(folder, f"{name}.csv") for name in ("small", "large", "out"))

        def assign(file: Path, objective: str) -> None:
            options = ["--objective", objective, "--max-load", given.max_load, "--out", out]
            command = [sys.executable, "-m", "papertag", "reviewers", "assign", file, *options]
            subprocess.run(command, check=True)

        write_scores(conference(10, 30), small)
        assign(small, "fair")  # compiles the kernels
        row("write the scores", timed(lambda: write_scores(scores, large))[0])
        for objective in ("total", "fair"):
            row(objective, timed(lambda objective=objective: assign(large, objective))[0])


if __name__ == "__main__":
    main()
