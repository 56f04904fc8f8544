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
import time
from itertools import combinations
from pathlib import Path

import numpy as np
from corpora import interval, row, timed

import papertag
from papertag.qa import scoring
from papertag.qa.retrieval import Retriever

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
        texts = [f"{own.text} {', '.join(own.choices)}." for own in unlabelled]
        began = time.process_time()
        papertag.pretrain_qa(texts, conceptnet(data), settings={"epochs": 1}).save(start)
        print(f"Pre-trained in {(time.process_time() - began) / 60:.1f} CPU minutes", flush=True)
    return papertag.train_qa(train, start=papertag.load_qa(start), settings=settings)


def rights(data: Path, file: Path, part: str) -> np.ndarray:
    if not (kept := file.with_suffix(f".{part}.npy")).exists():
        test = questions(data, f"csqa/{part}")
        answers = papertag.load_qa(file).answer(test, paths=False)
        np.save(kept, [a.text in q.answers for q, a in zip(test, answers, strict=True)])
    return np.load(kept).astype(float)


def compare(data: Path, folder: Path, part: str) -> None:
    test, files = questions(data, f"csqa/{part}"), (folder / f"{own}.papertag" for own in SYSTEMS)
    found = {file.stem: rights(data, file, part) for file in files if file.exists()}
    entities = Retriever(conceptnet(data), "english", 2).entity_counts(test)
    kinds = {"all": np.ones(len(test), bool), **scoring.kinds(test, entities)}
    row("", *(f"{name} ({marks.sum():,})" for name, marks in kinds.items()))
    for name, right in found.items():
        row(name, *(right[marks].mean() for marks in kinds.values()))
    for first, second in combinations(found, 2):
        gains = found[second] - found[first]
        row(f"{second} less {first}", *(interval(gains[marks]) for marks in kinds.values()))


def retrieval(data: Path) -> None:
    train, graph = questions(data, "csqa/ih_train"), conceptnet(data)
    statements = [(own.text, choice) for own in train for choice in own.choices]
    row("Nodes", "Seconds to index", "Questions a second", "From the cache")
    for nodes in (32, 200):
        indexing, retriever = timed(lambda nodes=nodes: Retriever(graph, "english", nodes))
        retriever.subgraphs([("a fox", "a den")])  # compiles
        times = [timed(lambda own=retriever: own.subgraphs(statements))[0] for _ in range(2)]
        row(nodes, f"{indexing:.1f}", *(f"{len(train) / own:,.0f}" for own in times))


def squad(data: Path, encoder: str | None, settings: dict) -> None:
    """Every fourth article is for testing. The index holds the paragraphs of all."""
    file = data / "squad_xquad_en" / "paragraphs.jsonl.gz"
    titles = {own["context"]: own["title"] for own in map(json.loads, gzip.open(file))}  # noqa: SIM115
    held_out, asked = set(sorted(set(titles.values()))[::4]), papertag.read_questions(file)
    train, test = (
        [own for own in asked if (titles[own.passage] in held_out) == side]
        for side in (False, True)
    )
    row(f"{len(train)} to train, {len(test)} to test", "Token F1", "Exact match")
    if encoder:
        model = papertag.train_qa(train, encoder=encoder, settings=settings)
        row(encoder, *list(model.evaluate(test).values())[1:])
        return
    model = papertag.load_qa(HUB_MODEL)
    row(HUB_MODEL, *list(model.evaluate(test).values())[1:])
    papers = (papertag.Paper(str(n), titles[own], own) for n, own in enumerate(titles))
    unplaced = [papertag.Question(own.id, own.text, answers=own.answers) for own in test]
    results = model.evaluate(unplaced, index=papertag.build_index(papers), top=3)
    row("The same, from an index", *list(results.values())[1:])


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
    settings, part = (
        dict(own.split("=") for own in options.set),
        "dev" if options.dev else "ih_test",
    )
    if job == "retrieval":
        retrieval(data)
    elif job == "squad":
        squad(data, options.encoder, settings)
    elif job == "compare":
        compare(data, folder, part)
    else:
        folder.mkdir(exist_ok=True)
        began = time.process_time()
        trained(data, job, folder, settings).save(file := folder / f"{job}.papertag")
        minutes = f"{(time.process_time() - began) / 60:.1f} CPU minutes"
        row(job, part, rights(data, file, part).mean(), minutes)


if __name__ == "__main__":
    main()
