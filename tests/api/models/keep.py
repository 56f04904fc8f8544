"""Add the tiny model of a method in the current format, with the tags that it must go on giving.

python -m tests.api.models.keep METHOD [KEY=VALUE]...
"""

import lzma
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import papertag
from papertag.core.modelfile import FORMAT_VERSION
from tests import planted, quick

# Spellings on which a change of tokeniser, stemmer or hash would show.
ENDINGS = [
    "Größe naïve ﬁbre",
    "肺癌 研究",
    "Écologie des forêts",
    "β-blocker H₂O",
    "studies of botany",
    "Dentistry (DENT)",
]
PAPERS = [
    replace(paper, title=f"{paper.title} {ENDINGS[number % 6]}", doi=f"10.1/{paper.id}")
    for number, paper in enumerate(planted.corpus(240))
]


def keep(model):
    stem = Path(__file__).with_name(f"{model.info()['method']}-{FORMAT_VERSION}")
    with tempfile.TemporaryDirectory() as folder, lzma.open(f"{stem}.papertag.xz", "xb") as file:
        model.save(Path(folder, "model"))
        file.write(Path(folder, "model").read_bytes())
    tagged = model.tag(papertag.read_papers(stem.with_name("papers.jsonl")))
    papertag.write_tags(tagged, f"{stem}.jsonl")


if __name__ == "__main__":
    settings = dict(pair.split("=") for pair in sys.argv[2:])
    keep(quick.train(PAPERS, planted.vocabulary(), method=sys.argv[1], settings=settings))
