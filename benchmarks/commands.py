"""Whole `train` and `tag` commands, from gzipped files, beside Omikuji on ready-made matrices.

    python benchmarks/commands.py DATA [CORPUS...]

Tagging is the median of three runs.
Needs omikuji and scikit-learn, and a system that has `os.wait4`.
"""

import argparse
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from corpora import THREADS, row, timed
from trees import matrices, run_omikuji


def command(*words: object) -> tuple[float, float]:
    """Its seconds, and its peak memory in GB."""
    line = [sys.executable, "-m", "papertag", *map(str, words), f"--threads={THREADS}"]
    process = subprocess.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    seconds, (_, status, usage) = timed(lambda: os.wait4(process.pid, 0))
    if status:
        raise SystemExit(f"failed: {' '.join(line)}")
    return seconds, usage.ru_maxrss / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("corpora", nargs="*", default=["medline", "tibsid"])
    options = parser.parse_args()
    row("Corpus", "Training, s", "GB", "Model, MB", "Papers a second", "On 5 times the papers")
    with tempfile.TemporaryDirectory() as scratch:
        model = Path(scratch, "model")
        for folder in (options.data / name for name in options.corpora):
            train, test = folder / "train.jsonl.gz", folder / "test.jsonl.gz"
            seconds, memory = command(
                "train", train, "--vocab", folder / "vocab.tsv.gz", "--out", model
            )
            tagging = {
                n: sorted(command("tag", model, *[test] * n)[0] for _ in range(3))[1]
                for n in (1, 5)
            }
            *data, gold = matrices(folder)
            rates = (f"{copies * len(gold) / own:,.0f}" for copies, own in tagging.items())
            size = model.stat().st_size // 10**6
            row(folder.name, f"{seconds:.0f}", f"{memory:.1f}", size, *rates)
            seconds, predicting, _ = run_omikuji(*data, Path(scratch))
            row("Omikuji", f"{seconds:.0f}", "", "", f"{len(gold) / predicting:,.0f}", "")


if __name__ == "__main__":
    main()
