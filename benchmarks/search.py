"""Search: how good its hits are, and how fast they come.

python benchmarks/search.py DATA scifact|cora [--train] [--encoder NAME] [--set KEY=VALUE]...
python benchmarks/search.py DATA speed
"""

import argparse
import gzip
import json
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from corpora import row, timed

import papertag
from papertag import Hit, Index, Paper
from papertag.search.space import Space

TOP = 10


def scifact(data: Path, train: bool, building: dict[str, Any]) -> None:
    papers = abstracts(data)
    claims = lines(data / "scifact" / f"claims_{'train' if train else 'dev'}.jsonl.gz")
    queries = [claim["claim"] for claim in claims]
    row(f"{len(claims)} claims", "nDCG@10", "95% interval")

    def report(name: str, index: Index) -> None:
        found = zip(index.search(queries, top=TOP), claims, strict=True)
        gains = np.array([ndcg(hits, set(claim["cited"])) for hits, claim in found])
        row(name, gains.mean().item(), f"{1.96 * gains.std() / len(gains) ** 0.5:.3f}")

    report("Words", papertag.build_index(papers, encoder="none"))
    exact = papertag.build_index(papers, **building)
    if (meaning := exact._engine.meaning) is None:
        return
    report(
        "With the encoder", Index(replace(exact._engine, meaning=replace(meaning, sentences=None)))
    )
    if meaning.sentences:
        report("With its sentence vectors", exact)
    spaces = {factor: Space.of(own.vectors, 0) for factor, own in meaning.spaces.items()}
    approximate = Index(replace(exact._engine, meaning=replace(meaning, spaces=spaces)))
    report("Approximate", approximate)
    pairs = zip(exact.search(queries), approximate.search(queries), strict=True)
    kept = [len({hit.id for hit in a} & {hit.id for hit in b}) / TOP for a, b in pairs]
    print(f"Approximate search keeps {np.mean(kept):.3f} of the hits.")
    show_recall(spaces["semantic"], meaning.of_queries(queries))


def cora(data: Path, train: bool, building: dict[str, Any]) -> None:
    """The share of an example's hits that have its leaf label. Labels play no part in a search."""
    papers = papertag.read_papers(data / "cora" / "train.jsonl.gz")
    sample = np.random.default_rng(0).permutation(len(papers))[:1000]
    examples = papers[sample] if train else papertag.read_papers(data / "cora" / "test.jsonl.gz")
    leaves = {paper.id: max(paper.labels, key=len) for paper in [*papers, *examples]}

    def precision(index: Index, asked: list[Paper]) -> float:
        found = zip(index.related(asked, top=TOP), asked, strict=True)
        same = sum(leaves[hit.id] == leaves[own.id] for hits, own in found for hit in hits)
        return same / TOP / len(asked)

    row(f"P@10 on {len(examples):,} papers", "Without citations", "With citations")
    for name, options in {"Words": {"encoder": "none"}, "With the encoder": building}.items():
        index = papertag.build_index(papers, **options)
        cited = precision(index, list(examples))
        index.add(replace(paper, references=()) for paper in papers)
        row(name, precision(index, [replace(own, references=()) for own in examples]), cited)


def speed(data: Path, copies: int = 20, count: int = 200_000, width: int = 384) -> None:
    """Copies of the abstracts for the words, and made-up vectors that lie around 2,000 topics."""
    own = abstracts(data)
    papers = papertag.Corpus(replace(p, id=f"{p.id}-{n}") for n in range(copies) for p in own)
    queries = [claim["claim"] for claim in lines(data / "scifact" / "claims_train.jsonl.gz")][:100]
    papertag.build_index(own[:50], encoder="none").search(queries[:1])  # compiles
    seconds, index = timed(lambda: papertag.build_index(papers, encoder="none"))
    print(f"Indexing the words of {len(index):,} abstracts: {seconds:.1f} s")
    with tempfile.TemporaryDirectory() as folder:
        index.save(path := Path(folder, "index"))
        seconds, index = timed(lambda: papertag.load_index(path))
        seconds += timed(lambda: index.search(queries[:1]))[0]
        print(f"Opening its {path.stat().st_size / 1e6:.0f} MB and a first query: {seconds:.1f} s")
    print(f"A query by words: {10 * timed(lambda: index.search(queries))[0]:.1f} ms")

    random = np.random.default_rng(0)
    topics = random.standard_normal((2000, 24), np.float32) @ random.standard_normal(
        (24, width), "f4"
    )
    vectors = topics[random.integers(len(topics), size=count + 100)]
    vectors += 4 * random.standard_normal(vectors.shape, np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    seconds, grouped = timed(lambda: Space.of(vectors[:count], 0))
    print(f"Grouping {count:,} vectors: {seconds:.1f} s")
    everything = np.ones(count, bool)
    for name, space in {"Exact": Space(vectors[:count]), "Approximate": grouped}.items():
        nearest(space, vectors[-1:], everything)
        seconds = timed(lambda space=space: nearest(space, vectors[count:], everything))[0]
        print(f"{name} search for a vector: {10 * seconds:.1f} ms")
    show_recall(grouped, vectors[count:])


def show_recall(space: Space, queries: np.ndarray) -> None:
    count = len(space.vectors)
    print(f"A query visits {space.cells.reach / count:.1%} of the vectors.")
    half = np.random.default_rng(0).random(count) < 0.5
    for name, allowed in {"no filter": np.ones(count, bool), "half of the papers": half}.items():
        both = (nearest(own, queries, allowed) for own in (space, Space(space.vectors)))
        recall = np.mean([len(a & b) / TOP for a, b in zip(*both, strict=True)])
        print(f"Recall of the nearest {TOP} vectors, with {name}: {recall:.3f}")


def nearest(space: Space, queries: np.ndarray, allowed: np.ndarray) -> list[set[int]]:
    found = []
    for vector in queries:
        rows = space.nearest(vector, allowed, 2 * TOP)
        found.append(set(rows[np.argpartition(space.cosines(vector, rows), -TOP)[-TOP:]]))
    return found


def ndcg(hits: list[Hit], relevant: set[str]) -> float:
    discounts = 1 / np.log2(np.arange(TOP) + 2)
    gain = sum(discounts[place] for place, hit in enumerate(hits) if hit.id in relevant)
    return gain / discounts[: len(relevant)].sum()


def abstracts(data: Path) -> list[Paper]:
    records = lines(data / "scifact" / "corpus.jsonl.gz")
    return [Paper(own["id"], own["title"], " ".join(own["sentences"])) for own in records]


def lines(path: Path) -> list[dict[str, Any]]:
    with gzip.open(path) as file:
        return list(map(json.loads, file))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("task", choices=["scifact", "cora", "speed"])
    parser.add_argument("--train", action="store_true", help="ask training queries, for tuning")
    parser.add_argument("--encoder")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()
    if options.task == "speed":
        speed(options.data)
        return
    settings = dict(setting.split("=", 1) for setting in options.set)
    task = scifact if options.task == "scifact" else cora
    task(options.data, options.train, {"encoder": options.encoder, "settings": settings})


if __name__ == "__main__":
    main()
