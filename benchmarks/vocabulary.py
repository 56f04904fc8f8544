"""CPU time to load a vocabulary as it grows, from a table and from Turtle.

python benchmarks/vocabulary.py [SIZE...]
"""

import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

from papertag import read_vocabulary


def table(size: int) -> Iterator[str]:
    yield "id\tname\tsynonyms\tparents\tdescription\n"
    for n in range(size):
        parent = f"L{n // 10}" if n else ""
        yield f"L{n}\tlabel {n}\ttopic {n}|subject {n}\t{parent}\tall about {n}\n"


def turtle(size: int) -> Iterator[str]:
    yield "@prefix : <http://example.org/> . @prefix s: <http://www.w3.org/2004/02/skos/core#> .\n"
    for n in range(size):
        parent = f"; s:broader :L{n // 10}" if n else ""
        yield (
            f':L{n} a s:Concept; s:prefLabel "label {n}"@en; s:definition "all about {n}"@en;'
            f' s:altLabel "topic {n}"@en, "subject {n}"@en {parent} .\n'
        )


def seconds(lines: Iterator[str], size: int) -> float:
    with TemporaryDirectory() as folder:
        path = Path(folder, "vocabulary")
        with path.open("w") as file:
            file.writelines(lines)
        start = time.process_time()
        assert len(read_vocabulary(path)) == size
        return time.process_time() - start


for layout in (table, turtle):
    seconds(layout(10), 10)  # the imports
    for size in map(int, sys.argv[1:] or (100_000, 1_000_000)):
        taken = seconds(layout(size), size)
        print(f"| {layout.__name__} | {size:,} | {taken:.1f} | {taken / size * 1e6:.0f} |")
