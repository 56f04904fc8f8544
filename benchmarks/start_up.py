"""The wait before any work: `papertag --help`, and the first run's compilation.

python benchmarks/start_up.py
"""

import os
import subprocess
import sys
import tempfile

from corpora import row, timed

TRAIN_AND_TAG = """
import papertag
papers = [papertag.Paper("1", f"a{n % 9} b{n % 250}", labels=[str(n % 250)]) for n in range(999)]
papertag.train(papers).tag(papers)
"""


def run(*arguments: str, **environment: str) -> None:
    command = [sys.executable, *arguments]
    subprocess.run(command, env=os.environ | environment, check=True, capture_output=True)


row("papertag --help", timed(lambda: run("-m", "papertag", "--help"), 5)[0])
with tempfile.TemporaryDirectory() as cache:
    first, second = (
        timed(lambda: run("-c", TRAIN_AND_TAG, NUMBA_CACHE_DIR=cache))[0] for _ in "12"
    )
row("compilation", first - second)
