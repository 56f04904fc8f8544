"""`papertag ask` on real abstracts, judged by the headings that NLM's indexers gave them.

python benchmarks/ask_medline.py DATA [--tuning] [--encoder NAME] [--model NAME] [--min-score S]

A record with "Hypertension/drug therapy" and "Propranolol/therapeutic use" says that propranolol
answers "Which drugs are used to treat hypertension?". The index holds the demo's records on the
drug treatment or the chemical cause of any disease. Every second question is for choosing settings
(`--tuning`), and the others are for reporting.
"""

import argparse
import gzip
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from corpora import row
from lxml import etree

import papertag
from papertag import Paper, Vocabulary
from papertag.qa import asking
from papertag.tagging.demo import demo_records


class Template(NamedTuple):
    text: str
    disease_qualifier: str
    drug_qualifiers: set[str]
    count: int  # of questions, on the diseases with the most records


TEMPLATES = [
    Template("Which drugs are used to treat {}?", "drug therapy", {"therapeutic use"}, 60),
    Template(
        "Which substances cause {}?", "chemically induced", {"adverse effects", "toxicity"}, 20
    ),
]


class Record(NamedTuple):
    paper: Paper
    qualifiers: dict[str, set[str]]  # by the id of a heading
    substances: set[str]  # ids


class JudgedQuestion(NamedTuple):
    text: str
    right_names: re.Pattern[str]


def records() -> Iterator[Record]:
    """Those that have an abstract."""
    with gzip.open(demo_records()) as file:
        for _, citation in etree.iterparse(file, tag="MedlineCitation"):
            if abstract := " ".join(citation.xpath(".//Abstract/AbstractText//text()")):
                title = "".join(citation.xpath(".//ArticleTitle//text()"))
                qualifiers = {
                    heading[0].get("UI"): set(
                        heading.xpath("QualifierName/text()", smart_strings=False)
                    )
                    for heading in citation.iter("MeshHeading")
                }
                substances = {name.get("UI") for name in citation.iter("NameOfSubstance")}
                paper = Paper(citation.findtext("PMID"), title, abstract)
                yield Record(paper, qualifiers, substances)
            citation.clear()


def is_on_drugs(record: Record) -> bool:
    wanted = {template.disease_qualifier for template in TEMPLATES}
    return any(wanted & qualifiers for qualifiers in record.qualifiers.values())


def judged_questions(indexed: list[Record], mesh: Vocabulary) -> Iterator[JudgedQuestion]:
    labels = {label.id: label for label in mesh}
    for template in TEMPLATES:
        record_counts, drugs_by_disease = Counter(), defaultdict(set)
        for record in indexed:
            known = {key: found for key, found in record.qualifiers.items() if key in labels}
            drugs = {
                heading
                for heading in record.substances.intersection(known)
                if known[heading] & template.drug_qualifiers
            }
            for heading, qualifiers in known.items():
                if drugs and template.disease_qualifier in qualifiers:
                    record_counts[heading] += 1
                    drugs_by_disease[heading] |= drugs
        for disease, _ in record_counts.most_common(template.count):
            # MeSH writes "Arthritis, Rheumatoid".
            name = " ".join(reversed(labels[disease].name.lower().split(", ")))
            drugs = [labels[drug] for drug in drugs_by_disease[disease]]
            names = (re.escape(name) for drug in drugs for name in (drug.name, *drug.synonyms))
            pattern = re.compile(rf"\b({'|'.join(names)})s?\b", re.IGNORECASE)
            yield JudgedQuestion(template.text.format(name), pattern)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--tuning", action="store_true")
    parser.add_argument("--encoder")
    parser.add_argument("--model")
    parser.add_argument("--min-score", type=float, default=asking.MIN_SCORE)
    options = parser.parse_args()
    indexed = list(filter(is_on_drugs, records()))
    mesh = papertag.read_vocabulary(options.data / "medline" / "vocab.tsv.gz")
    questions = list(judged_questions(indexed, mesh))[0 if options.tuning else 1 :: 2]
    index = papertag.build_index([record.paper for record in indexed], encoder=options.encoder)
    model = asking.load_quoting_model(options.model)
    verdicts = []  # for each question, whether each answer names a right drug
    for question in questions:
        answers = papertag.ask(index, question.text, model=model, min_score=options.min_score)
        verdicts.append([bool(question.right_names.search(answer.text)) for answer in answers])
    row(f"{len(questions)} questions on {len(indexed):,} abstracts", "Value")
    row("Questions that get an answer", float(np.mean([bool(found) for found in verdicts])))
    row("The first answer is right", float(np.mean([any(found[:1]) for found in verdicts])))
    row("Some answer is right", float(np.mean([any(found) for found in verdicts])))
    row("Right answers to a question", float(np.mean([sum(found) for found in verdicts])))
    row("Answers that are right", sum(map(sum, verdicts)) / sum(map(len, verdicts)))


if __name__ == "__main__":
    main()
