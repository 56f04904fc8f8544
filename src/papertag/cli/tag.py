"""`papertag tag`."""

from itertools import chain, tee
from typing import Annotated

import typer

import papertag
from papertag.cli import options, paths, terminal
from papertag.core.errors import PapertagError


def tag(
    model: options.ModelFile,
    papers: options.Papers,
    top: Annotated[int, typer.Option(metavar="K", help="The most tags for one paper.")] = 10,
    min_score: Annotated[
        float, typer.Option(metavar="S", help="Leave out tags that score less, from 0 to 1.")
    ] = 0.0,
    precision: options.Precision = None,
    branch: Annotated[
        list[str] | None,
        typer.Option(metavar="LABEL", help="Only this label and those below it. May be repeated."),
    ] = None,
    level: Annotated[
        list[str] | None, typer.Option(metavar="LIST", help="Only labels on these levels.")
    ] = None,
    exclude: Annotated[
        list[str] | None, typer.Option(metavar="LABEL", help="Never this label. May be repeated.")
    ] = None,
    exclude_branch: Annotated[
        list[str] | None,
        typer.Option(metavar="LABEL", help="Never this label or those below it. May be repeated."),
    ] = None,
    ancestors: Annotated[
        bool, typer.Option("--ancestors", help="Add the labels above each tag.")
    ] = False,
    explain: Annotated[
        bool, typer.Option("--explain", help="Add the evidence for each tag.")
    ] = False,
    out: options.Out = None,
    threads: options.Threads = None,
    columns: options.Columns = None,
    skip_bad: options.SkipBad = False,
    encoding: options.Encoding = "utf-8",
) -> None:
    """Suggest tags for papers.

    They go out as JSON lines, as a table, or as keywords in RIS or BibTeX, as --out ends.
    """
    from papertag.formats.writing import holds_papers

    paths.check(out, model, *papers)
    as_keywords = holds_papers(out)
    if explain and as_keywords:
        raise PapertagError(f"--explain: {out} has no place for evidence. Write a .jsonl file")
    reading = options.reading(encoding, None, columns, skip_bad)
    stream = papertag.stream_papers(*papers, **reading, keep_records=as_keywords)
    # The writer is only a few batches behind the model, and no more papers than that are held.
    stream, records = tee(stream) if as_keywords else (stream, None)
    batches = papertag.load(model).stream(
        stream,
        top=top,
        min_score=min_score,
        precision=precision,
        branches=branch or (),
        levels=[number for text in level or () for number in options.numbers(text, "--level")],
        exclude=exclude or (),
        exclude_branches=exclude_branch or (),
        ancestors=ancestors,
        explain=explain,
        threads=threads,
    )
    with terminal.streaming_to(out):
        count = papertag.write_tags(chain.from_iterable(batches), out, papers=records)
    terminal.wrote(count, "tagged paper", out)
