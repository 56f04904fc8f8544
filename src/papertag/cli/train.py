"""`papertag train`."""

from pathlib import Path
from typing import Annotated

import typer

import papertag
from papertag.cli import options, paths, reports
from papertag.cli.terminal import log


def train(
    papers: options.Papers,
    out: options.ModelOut,
    vocab: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="The vocabulary.  [default: the papers' own labels]"),
    ] = None,
    method: Annotated[str, typer.Option(metavar="NAME", help="How to learn.")] = "auto",
    use: Annotated[
        str | None,
        typer.Option(
            metavar="LIST",
            help="Metadata to use beside the text, or none.  [default: venue,authors,references]",
        ),
    ] = None,
    encoder: options.Encoder = None,
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Change a setting. May be repeated."),
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Fixes the random choices.")] = 0,
    threads: options.Threads = None,
    labels: options.Labels = None,
    columns: options.Columns = None,
    skip_bad: options.SkipBad = False,
    language: options.Language = None,
    encoding: options.Encoding = "utf-8",
) -> None:
    """Learn from labelled papers, and save a model."""
    paths.check_file(out, *papers, vocab)
    model = papertag.train(
        paths.papers(*papers, **options.reading(encoding, labels, columns, skip_bad)),
        paths.vocabulary(vocab, papers, encoding, language),
        method=method,
        use=options.metadata(use),
        encoder=encoder,
        settings=options.pairs(settings, "--set"),
        seed=seed,
        threads=threads,
        checkpoints=paths.checkpoints(out),
    )
    model.save(out)
    log.info("Saved the model to %s.", out)
    reports.show_held_out(model.info()["held_out"])
