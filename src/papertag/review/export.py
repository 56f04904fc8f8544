"""A project's papers and decisions as a file of tags, as papers for training, or as a report."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import tee
from typing import Any

from papertag.data.corpus import Paper
from papertag.data.suggestions import Evidence, Tag, TaggedPaper
from papertag.errors import PapertagError
from papertag.io import formats
from papertag.io.source import KEPT_RECORD, PathLike
from papertag.io.writing import holds_papers, write_papers, write_tags
from papertag.reports.collection import build_report
from papertag.review import decisions, learning, queue
from papertag.review.decisions import Review, ReviewedTag
from papertag.review.project import Project
from papertag.review.queue import Filter
from papertag.review.versions import LoadedVersion, likely_score

# The formats that no extension names.
TRAINING = "training"
DSPACE = "dspace"

_TITLES = {
    "xlsx": "Excel",
    "csv": "CSV",
    "tsv": "TSV",
    "jsonl": "JSON lines",
    "parquet": "Parquet",
    "mrc": "MARC 21, for papers from MARC",
    "xml": "MARCXML, for papers from MARC",
}
_PAPERS_PER_BATCH = 250
# What a tag's evidence says of who accepted it.
_BY_PERSON = Evidence("review", 0.0, ["accepted by a person"])
_BY_MACHINE = Evidence("machine", 0.0, ["accepted in bulk, and not reviewed"])
_BY_NOBODY = Evidence("machine", 0.0, ["likely, and not reviewed"])


def list_formats() -> list[dict[str, Any]]:
    """The name and the title of each format, and whether it holds scores."""
    listed = []
    for extension, file_format in formats.writers("tags").items():
        if (name := extension.removeprefix(".")) != "ndjson":  # the same as jsonl
            listed.append((name, _TITLES.get(name, file_format.name), not file_format.holds_papers))
    listed.append((DSPACE, "DSpace's CSV, for papers from DSpace", False))
    listed.append((TRAINING, "Papers for training", False))
    return [{"format": name, "title": title, "scores": scores} for name, title, scores in listed]


def file_name(stem: str, format_name: str) -> str:
    names = [listed["format"] for listed in list_formats()]
    if format_name not in names:
        raise PapertagError(f"{format_name[:80]!r} is not a format. Use {', '.join(names)}")
    ending = {TRAINING: "-training.jsonl", DSPACE: "-dspace.csv"}.get(format_name)
    return stem + (ending or f".{format_name}")


def export_training_papers(project: Project, chosen: Filter, path: PathLike | None) -> int:
    """Write the papers with people's decisions as their labels, and return their number."""
    rows = _reviews(project, queue.paper_numbers(project, chosen))
    return write_papers((_training_paper(paper, review) for paper, review, _ in rows), path)


def _training_paper(paper: Paper, review: Review) -> Paper:
    """An undecided paper keeps the labels that it came with, if they are of this vocabulary."""
    extra = {key: value for key, value in paper.extra.items() if key != KEPT_RECORD}
    if machine_tags := review.having("accepted", "machine"):
        extra["machine_tags"] = [tag.id for tag in machine_tags]
    result = paper
    if review.state in ("started", "done"):
        result = review.apply_to(paper)
        decided = {*(result.labels or ()), *result.rejected}
        names = {tag.id: tag.name for tag in review.tags.values() if tag.id in decided}
        earlier_names = extra.get("label_names")
        extra["label_names"] = (earlier_names if isinstance(earlier_names, dict) else {}) | names
    elif _has_foreign_labels(review):
        result = replace(paper, labels=None, rejected=[], partly_reviewed=False)
    if paper.labels and list(result.labels or ()) != list(paper.labels):
        extra.setdefault("original_labels", paper.labels)
    return replace(result, extra=extra)


def _has_foreign_labels(review: Review) -> bool:
    """A few free words, or labels of another vocabulary, may match a name by chance."""
    found = {written: label[0] for written, label in review.file_labels.items() if label}
    has_an_id = any(written == label for written, label in found.items())
    return not has_an_id and 2 * len(found) < len(review.file_labels)


def export_tags(
    project: Project,
    chosen: Filter,
    path: PathLike | None,
    version: LoadedVersion | None,
    *,
    fill: bool = False,
    **write_options: Any,
) -> int:
    """Write the accepted tags in the format that `path` names, and return the number of papers.

    `fill` adds the likely suggestions of `version` that are undecided on unfinished papers.
    """
    writes_records = holds_papers(path) or bool(write_options.get("dspace"))
    numbers = queue.paper_numbers(project, chosen)
    rows = _reviews(project, numbers)
    if fill:
        if version is None:
            raise PapertagError("suggestions can be added only with a model that fits the project")
        if writes_records and likely_score(version.model) is None:
            raise PapertagError("this format has no scores, and the model cannot tell likely tags")
        rows = _reviews(project, numbers, version)

    def pairs() -> Iterator[tuple[Paper, TaggedPaper]]:
        for paper, review, likely in rows:
            if writes_records:
                paper = _without_rejected(paper, review)
            else:  # a table knows a paper only by its id
                paper = replace(paper, id=review.distinct_id)
            yield paper, _tagged_paper(paper.id, review, likely)

    for_papers, for_tags = tee(pairs())
    return write_tags(
        (tagged for _, tagged in for_tags),
        path,
        papers=(paper for paper, _ in for_papers),
        vocabulary=version.model.vocabulary if version else None,
        **write_options,
    )


def _reviews(
    project: Project, numbers: Sequence[int], version: LoadedVersion | None = None
) -> Iterator[tuple[Paper, Review, list[Tag]]]:
    """Each paper with its review, and with the version's likely tags if it is unfinished."""
    lowest = (likely_score(version.model) or 0.5) if version else 1.0
    for start in range(0, len(numbers), _PAPERS_PER_BATCH):
        batch = numbers[start : start + _PAPERS_PER_BATCH]
        with project.reading() as db:
            papers = [decisions.load_paper(db, number) for number in batch]
            reviews = [decisions.load_review(db, number) for number in batch]
        unfinished = [review.number for review in reviews if not review.finish]
        suggestions = learning.suggestions_for(project, unfinished, version) if version else {}
        for paper, review in zip(papers, reviews, strict=True):
            likely = [
                Tag(label, name, score, [_BY_NOBODY])
                for label, name, score in suggestions.get(review.number, ())
                if score >= lowest and not (label in review.tags and review.tags[label].decision)
            ]
            yield paper, review, likely


def _tagged_paper(paper_id: str, review: Review, likely: Iterable[Tag]) -> TaggedPaper:
    tags = [*map(_accepted_tag, review.having("accepted")), *likely]
    if not tags:
        return TaggedPaper(
            paper_id, [], "no tag was accepted" if review.finish else "not reviewed yet"
        )
    return TaggedPaper(paper_id, sorted(tags, key=lambda tag: -tag.score))


def _accepted_tag(tag: ReviewedTag) -> Tag:
    """A tag that was added, or that the paper came with, scores 1."""
    if tag.origin == "file":
        return Tag(tag.id, tag.name, 1.0)
    mark = _BY_MACHINE if tag.origin == "machine" else _BY_PERSON
    return Tag(tag.id, tag.name, 1.0 if tag.score is None else tag.score, [mark, *tag.evidence])


def _without_rejected(paper: Paper, review: Review) -> Paper:
    """The paper for a writer of records, which drops from a kept record what `rejected` spells.

    The labels that the vocabulary has are written as tags, by name. Of the others, only those with
    a name stay, since an id is no use as a keyword.
    """
    rejected = {tag.id: tag.name for tag in review.having("rejected")}
    spellings = [
        written for written, label in review.file_labels.items() if label and label[0] in rejected
    ]
    unwanted = [*rejected, *rejected.values(), *spellings]
    folded = {text.casefold() for text in unwanted}
    names = paper.extra.get("label_names")
    names = names if isinstance(names, dict) else {}
    labels = [
        label
        for label in paper.labels or ()
        if not review.file_labels.get(label)
        and str(names.get(label, label)).casefold() not in folded
        and (label in names or not _looks_like_id(label))
    ]
    keywords = [keyword for keyword in paper.keywords if keyword.casefold() not in folded]
    return replace(paper, labels=labels, keywords=keywords, rejected=unwanted)


def _looks_like_id(label: str) -> bool:
    """An address, or one word that is mostly digits, such as "D008175"."""
    return "://" in label or (" " not in label and 2 * sum(map(str.isdigit, label)) > len(label))


def report_html(project: Project, version: LoadedVersion | None) -> str:
    """The report on the collection. Unfinished papers count with their likely suggestions."""
    numbers = queue.paper_numbers(project, Filter())
    if not numbers:
        raise PapertagError("the project has no papers to report on")
    papers, tagged = [], []
    for paper, review, likely in _reviews(project, numbers, version):
        # The report matches tags to papers by id. Without labels, it takes the tags as they are.
        paper_id = review.distinct_id
        papers.append(replace(paper, id=paper_id, labels=None, rejected=[], partly_reviewed=False))
        tagged.append(_tagged_paper(paper_id, review, likely))
    vocabulary = version.model.vocabulary if version else None
    return build_report(papers, vocabulary=vocabulary, tags=tagged, title=project.name).to_html()
