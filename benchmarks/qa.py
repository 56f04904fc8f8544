"""Question answering: GreaseLM and DRAGON on CommonsenseQA, retrieval's speed, and quoted answers.

python benchmarks/qa.py DATA text|greaselm|dragon FOLDER [--set KEY=VALUE]... [--dev]
python benchmarks/qa.py DATA compare FOLDER [--dev]
python benchmarks/qa.py DATA retrieval
python benchmarks/qa.py DATA squad [--encoder NAME] [--set KEY=VALUE]...

Models and their results are kept in FOLDER. `--dev` scores the development set and not ih_test.
"""

import argparse
import gzip
import json
import logging
import resource
import time
from dataclasses import replace
from functools import partial
from itertools import combinations
from pathlib import Path
from unittest import mock

import numpy as np
from corpora import interval, row, timed

import papertag
from papertag.qa.graph import NumberedGraph
from papertag.qa.subgraphs import SubgraphRetriever
from papertag.text.analyzer import Analyzer

SYSTEMS = ["text", "greaselm", "dragon"]
HUB_MODEL = "distilbert/distilbert-base-cased-distilled-squad"


def questions(data: Path, name: str) -> list[papertag.Question]:
    return papertag.read_questions(data / f"{name}.jsonl.gz")


def conceptnet(data: Path) -> papertag.KnowledgeGraph:
    return papertag.read_graph(data / "kg_conceptnet" / "edges.tsv.gz")


def trained(data: Path, system: str, folder: Path, settings: dict) -> papertag.Answerer:
    train = questions(data, "csqa/ih_train")
    if system != "dragon":
        graph = conceptnet(data) if system == "greaselm" else None
        return papertag.train_qa(train, graph, settings=settings)
    if not (start := folder / "pretrained.papertag").exists():
        # All the choices, so that no answer is given away.
        unlabelled = [*train, *questions(data, "obqa/train")]
        texts = [f"{question.text} {', '.join(question.choices)}." for question in unlabelled]
        began = time.process_time()
        papertag.pretrain_qa(texts, conceptnet(data)).save(start)
        print(f"Pre-trained in {(time.process_time() - began) / 60:.1f} CPU minutes", flush=True)
    return papertag.train_qa(train, start=papertag.load_qa(start), settings=settings)


def is_right(data: Path, model_file: Path, part: str) -> np.ndarray:
    """1 for each question that a model answers rightly, and else 0. It is cached by the model."""
    cache_file = model_file.with_suffix(f".{part}.npy")
    if not cache_file.exists():
        test = questions(data, f"csqa/{part}")
        pairs = zip(test, papertag.load_qa(model_file).answer(test, paths=False), strict=True)
        np.save(cache_file, [answer.text in question.answers for question, answer in pairs])
    return np.load(cache_file).astype(float)


def is_right_without_edges(model_file: Path, test: list[papertag.Question]) -> np.ndarray:
    """As `is_right`, when the subgraphs keep their entities and lose every edge."""
    retrieve = SubgraphRetriever.subgraphs

    def without_edges(retriever: SubgraphRetriever, statements: list) -> list:
        return [graph._replace(edges=graph.edges[:0]) for graph in retrieve(retriever, statements)]

    with mock.patch.object(SubgraphRetriever, "subgraphs", without_edges):
        pairs = zip(test, papertag.load_qa(model_file).answer(test, paths=False), strict=True)
        return np.array([answer.text in question.answers for question, answer in pairs], float)


def compare(data: Path, folder: Path, part: str) -> None:
    test = questions(data, f"csqa/{part}")
    files = [folder / f"{system}.papertag" for system in SYSTEMS]
    results = {file.stem: is_right(data, file, part) for file in files if file.exists()}
    results["no edges"] = is_right_without_edges(folder / "greaselm.papertag", test)
    for system, right in results.items():
        row(system, right.mean())
    for first, second in combinations(results, 2):
        row(f"{second} less {first}", interval(results[second] - results[first]))


def retrieval(data: Path) -> None:
    train, graph = questions(data, "csqa/ih_train"), NumberedGraph.of(conceptnet(data))
    statements = []
    for question in train:
        statements += [(question.text, choice) for choice in question.choices]
    row("Nodes", "Seconds to index", "Questions a second", "From the cache")
    for nodes in (32, 200):
        indexing, retriever = timed(
            partial(SubgraphRetriever, graph, Analyzer.of("english"), nodes)
        )
        retriever.subgraphs([("a fox", "a den")])  # compiles
        uncached, _ = timed(partial(retriever.subgraphs, statements))
        cached, _ = timed(partial(retriever.subgraphs, statements))
        speeds = (f"{len(train) / seconds:,.0f}" for seconds in (uncached, cached))
        row(nodes, f"{indexing:.1f}", *speeds)


def squad(data: Path, encoder: str | None, settings: dict) -> None:
    """Every fourth article is for testing. The index holds the paragraphs of all."""

    def report(name: str, metrics: dict) -> None:
        row(name, metrics["f1"], metrics["exact_match"])

    file = data / "squad_xquad_en" / "paragraphs.jsonl.gz"
    with gzip.open(file) as lines:
        titles = {record["context"]: record["title"] for record in map(json.loads, lines)}
    test_titles, asked = set(sorted(set(titles.values()))[::4]), papertag.read_questions(file)
    train = [question for question in asked if titles[question.passage] not in test_titles]
    test = [question for question in asked if titles[question.passage] in test_titles]
    row(f"{len(train)} to train, {len(test)} to test", "Token F1", "Exact match")
    if encoder:
        report(encoder, papertag.train_qa(train, encoder=encoder, settings=settings).evaluate(test))
        return
    model = papertag.load_qa(HUB_MODEL)
    report(HUB_MODEL, model.evaluate(test))
    papers = (papertag.Paper(str(number), titles[text], text) for number, text in enumerate(titles))
    index = papertag.build_index(papers)
    without_passages = [replace(question, passage=None, start=None) for question in test]
    report("The same, from an index", model.evaluate(without_passages, index=index, top=3))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("job", choices=[*SYSTEMS, "compare", "retrieval", "squad"])
    parser.add_argument("folder", type=Path, nargs="?")
    parser.add_argument("--set", action="append", default=[])
    parser.add_argument("--encoder")
    parser.add_argument("--dev", action="store_true")
    options = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s")
    logging.getLogger("papertag").setLevel(logging.DEBUG)
    data, job, folder = options.data, options.job, options.folder
    settings = dict(pair.split("=") for pair in options.set)
    part = "dev" if options.dev else "ih_test"
    if job == "retrieval":
        retrieval(data)
    elif job == "squad":
        squad(data, options.encoder, settings)
    elif job == "compare":
        compare(data, folder, part)
    else:
        folder.mkdir(exist_ok=True)
        began = time.process_time()
        file = folder / f"{job}.papertag"
        trained(data, job, folder, settings).save(file)
        minutes = f"{(time.process_time() - began) / 60:.1f} CPU minutes"
        memory = f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9:.1f} GB"
        row(job, part, is_right(data, file, part).mean(), minutes, memory)


if __name__ == "__main__":
    main()
