"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

from papertag.core.errors import PapertagError

ModelFile = Annotated[Path, typer.Argument(metavar="MODEL", help="A trained model.")]
Papers = Annotated[
    list[Path],
    typer.Argument(metavar="PAPERS...", help="Files or folders of papers; - is standard input."),
]
ModelOut = Annotated[Path, typer.Option("--out", metavar="MODEL", help="Where to save the model.")]
Out = Annotated[
    Path | None,
    typer.Option("--out", metavar="FILE", help="Write to this file, not to standard output."),
]
Encoding = Annotated[
    str, typer.Option(metavar="NAME", help="The encoding of the text files that are read.")
]
Threads = Annotated[
    int | None, typer.Option(metavar="N", help="Threads to use.  [default: one a core]")
]
Precision = Annotated[
    float | None,
    typer.Option(metavar="P", help="Cut off at the score where this share of tags is right."),
]
Json = Annotated[bool, typer.Option("--json", help="Print JSON instead of a table.")]


def listed(text: str) -> list[str]:
    """The items of a comma-separated option."""
    return [item.strip() for item in text.split(",")]


def numbers(text: str, option: str) -> list[int]:
    try:
        return [int(item) for item in listed(text)]
    except ValueError:
        raise PapertagError(f"{option} takes whole numbers such as 1,5,10, not {text!r}") from None
