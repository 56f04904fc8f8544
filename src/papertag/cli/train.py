"""`papertag train`."""

from pathlib import Path
from typing import Annotated

import typer

import papertag
from papertag.cli import options, paths, reports
from papertag.cli.terminal import log
from papertag.core.errors import PapertagError


def train(
    out: options.ModelOut,
    papers: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="[PAPERS...]", help="Files or folders of papers; - is standard input."
        ),
    ] = None,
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
    settings: options.Settings = None,
    seed: options.Seed = 0,
    threads: options.Threads = None,
    labels: options.Labels = None,
    columns: options.Columns = None,
    skip_bad: options.SkipBad = False,
    language: options.Language = None,
    encoding: options.Encoding = "utf-8",
) -> None:
    """Learn from labelled papers, or from a vocabulary alone, and save a model."""
    if not (papers := papers or []) and vocab is None:
        raise PapertagError("name the papers to learn from, a --vocab, or both")
    paths.check_file(out, *papers, vocab)
    reading = options.reading(encoding, labels, columns, skip_bad)
    model = papertag.train(
        paths.papers(*papers, **reading) if papers else (),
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
