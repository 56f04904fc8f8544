"""Loading and scoring shared by the benchmarks.

A data folder holds one folder a corpus, with train.jsonl.gz, test.jsonl.gz and vocab.tsv.gz.
"""

import os
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp

import papertag
from papertag.text.analyzer import Analyzer
from papertag.text.names import NameIndex

CORPORA = ["medline", "openalex", "cora", "tibsid"]
THREADS = 2


def split(folder: Path) -> tuple[papertag.Corpus, papertag.Corpus]:
    """A corpus's training and test papers."""
    train, test = (papertag.read_papers(folder / f"{part}.jsonl.gz") for part in ("train", "test"))
    return train, test


def timed(work: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    """The shortest time of `repeats` calls, and the last result."""
    best = np.inf
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        best = min(best, time.perf_counter() - start)
    return best, result


class Cost(NamedTuple):
    seconds: float
    gigabytes: float  # the peak resident memory of its largest process, with mapped files


def run(
    command: Sequence[object], out: Path = Path(os.devnull), env: Mapping[str, str] | None = None
) -> Cost:
    """Run a program whose standard output goes to `out`. Needs Linux."""
    line = list(map(str, command))
    with out.open("wb") as output, tempfile.TemporaryFile("w+") as messages:
        start = time.perf_counter()
        process = subprocess.Popen(line, stdout=output, stderr=messages, env=env)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            messages.seek(0)
            raise SystemExit(f"{' '.join(line)} failed:\n{messages.read()}")
    return Cost(time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9)


def precision_at_5(best_labels: Iterable[list[str]], papers: papertag.Corpus) -> float:
    pairs = zip(best_labels, papers, strict=True)
    return float(np.mean([len(set(best[:5]) & set(paper.labels)) / 5 for best, paper in pairs]))


def precisions(
    tagged: papertag.Suggestions, papers: papertag.Corpus, cutoffs: Sequence[int]
) -> np.ndarray:
    """A row for each cut-off and a column for each paper."""
    results = np.zeros((len(cutoffs), len(papers)))
    for column, (suggested, paper) in enumerate(zip(tagged, papers, strict=True)):
        hits = [tag.id in paper.labels for tag in suggested.tags]
        results[:, column] = [sum(hits[:k]) / k for k in cutoffs]
    return results


def precision(scores: np.ndarray, gold: np.ndarray, k: int) -> float:
    """From two arrays of papers by labels. A label that scores 0 is not suggested."""
    best = np.argsort(-scores, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(gold & (scores > 0), best, axis=1).mean()


def label_matrix(papers: papertag.Corpus, vocabulary: papertag.Vocabulary) -> sp.csr_array:
    """Papers by labels, with 1 for each tag that is in the vocabulary."""
    positions = {label.id: position for position, label in enumerate(vocabulary)}
    pairs = [
        (number, positions[label])
        for number, paper in enumerate(papers)
        for label in paper.labels
        if label in positions
    ]
    entries = (np.ones(len(pairs)), np.transpose(pairs))
    return sp.csr_array(entries, shape=(len(papers), len(vocabulary)))


def name_shares(papers: papertag.Corpus, vocabulary: papertag.Vocabulary) -> np.ndarray:
    """How much of each name a paper has, in any order: cora's titles have lost theirs."""
    analyzer = Analyzer.of("english")
    index = NameIndex.of(vocabulary, analyzer)
    stems = index.stems_in(analyzer.paper_words(papers).paper_stems())
    return index.best_covered(stems, len(vocabulary)).to_scipy().toarray()


def row(*cells: object) -> None:
    """Print a line of a Markdown table."""
    shown = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in cells)
    print("| " + " | ".join(shown) + " |", flush=True)


def interval(differences: np.ndarray) -> str:
    """The mean of paired differences, with a 95% bootstrap interval."""
    draws = np.random.default_rng(0).choice(differences, (2000, len(differences))).mean(axis=1)
    low, high = np.quantile(draws, [0.025, 0.975])
    return f"{differences.mean():+.3f} ({low:+.3f} to {high:+.3f})"
