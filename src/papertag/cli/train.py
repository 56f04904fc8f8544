"""`papertag train`."""

from pathlib import Path
from typing import Annotated

import typer

import papertag
from papertag.cli import options, paths, reports
from papertag.cli.terminal import log
from papertag.core.errors import PapertagError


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
    settings: Annotated[
        list[str] | None,
        typer.Option("--set", metavar="KEY=VALUE", help="Change a setting. May be repeated."),
    ] = None,
    seed: Annotated[int, typer.Option(metavar="N", help="Fixes the random choices.")] = 0,
    threads: options.Threads = None,
    encoding: options.Encoding = "utf-8",
) -> None:
    """Learn from labelled papers, and save a model."""
    paths.check_file(out, *papers, vocab)
    model = papertag.train(
        paths.papers(*papers, encoding=encoding),
        paths.vocabulary(vocab, papers, encoding),
        method=method,
        use=None if use is None else _metadata(use),
        settings=dict(map(_setting, settings or ())),
        seed=seed,
        threads=threads,
    )
    model.save(out)
    log.info("Saved the model to %s.", out)
    reports.show_held_out(model.info()["held_out"])


def _metadata(text: str) -> list[str]:
    kinds = options.listed(text.lower())
    return [] if kinds == ["none"] else kinds


def _setting(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not equals:
        raise PapertagError(f"--set takes KEY=VALUE, not {text!r}")
    return key.strip(), value.strip()
