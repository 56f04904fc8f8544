"""`papertag evaluate`."""

import codecs
from pathlib import Path
from typing import Annotated, Any

import typer

import papertag
from papertag.cli import options, paths, reports, terminal
from papertag.core.atomic import replacing
from papertag.core.errors import PapertagError


def evaluate(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="[MODEL] PAPERS...", help="A model, unless --tags is given; labelled papers."
        ),
    ],
    tags: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Score this tags file, from any tool.")
    ] = None,
    train: Annotated[
        list[Path] | None,
        typer.Option(metavar="PAPERS", help="With --tags: training papers, for PSP and PSnDCG."),
    ] = None,
    vocab: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="With --tags: the vocabulary, for names and levels."),
    ] = None,
    k: Annotated[
        str, typer.Option("--k", metavar="LIST", help="How many of the best tags to score.")
    ] = "1,3,5,10,20",
    per_label: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write each label's results as CSV or TSV.")
    ] = None,
    as_json: options.Json = False,
    threads: options.Threads = None,
    encoding: options.Encoding = "utf-8",
) -> None:
    """Score a model, or a tags file, on labelled papers."""
    inputs, cutoffs = [*files, tags, vocab, *(train or ())], _cutoffs(k)
    paths.check(None, *inputs)
    if per_label:
        paths.check_file(per_label, *inputs)
    if tags:
        evaluation = papertag.evaluate_tags(
            papertag.read_tags(tags, encoding=encoding),
            paths.papers(*files, encoding=encoding),
            vocabulary=paths.vocabulary(vocab, files, encoding),
            training=paths.papers(*train, encoding=encoding) if train else None,
            k=cutoffs,
        )
    elif train or vocab:
        raise PapertagError("--train and --vocab go with --tags. A model holds what they would add")
    elif len(files) < 2:
        raise PapertagError("name a model and then the papers, or a tags file with --tags")
    else:
        papers = paths.papers(*files[1:], encoding=encoding)
        evaluation = papertag.evaluate(papertag.load(files[0]), papers, k=cutoffs, threads=threads)
    if per_label:
        _write_table(evaluation.per_label(), per_label)
    if as_json:
        reports.show_json(evaluation.to_dict())
    else:
        reports.show_evaluation(evaluation)


def _cutoffs(text: str) -> list[int]:
    try:
        return [int(item) for item in options.listed(text)]
    except ValueError:
        raise PapertagError(f"--k takes whole numbers such as 1,5,10, not {text!r}") from None


def _write_table(rows: list[dict[str, Any]], path: Path) -> None:
    from papertag.formats import tables

    cells = [list(rows[0]), *([_cell(value) for value in row.values()] for row in rows)]
    with replacing(path) as file:
        file.write(codecs.BOM_UTF8)  # Excel knows UTF-8 only by this mark
        file.writelines(tables.encode(cells, "\t" if path.suffix.lower() == ".tsv" else ","))
    terminal.wrote(len(rows), "label", path)


def _cell(value: object) -> str:
    return f"{value:.4f}" if isinstance(value, float) else "" if value is None else str(value)
